import assert from 'node:assert/strict';
import { casement } from '../support/commands.js';

describe('casement lab demo', function () {
  this.timeout(660_000);

  it('joins three hosts, takes a bad release back from one, upgrades them one at a time and cleans one, within the disruption budget', async () => {
    const { code, stderr } = await casement(undefined, 'lab', 'demo', '--once');

    assert.equal(code, 0, stderr);
    assert.match(stderr, /Temporal UI +http:\/\/127\.0\.0\.1:\d+/);
    assert.match(stderr, /start-workflow\?.*taskQueue=casement-lab&workflowType=drainNode/);
    assert.match(stderr, /kubectl get nodes/);
    assert.match(stderr, /✔ Only win-\d got it\. That node is back on v1\.33\.7, and the rollout is halted/);
    assert.match(stderr, /✔ 3 nodes run kubelet v1\.34\.3 and containerd 2\.1\.\d+/);
    assert.match(stderr, /✔ Node win-3 is gone/);
    assert.match(stderr, /✔ At most 1 node was out of service at a time/);
    assert.match(stderr, /✔ At least [23] pods were ready throughout/);
  });
});
