import assert from 'node:assert/strict';
import { eventsOf, hostAt, MINUTES, nodeOf, slotHolders, succeed, untilIdle, untilReason } from '../support/engine.js';
import {
  casement,
  eventually,
  isServing,
  judge,
  kubectl,
  listHosts,
  patchFleet,
  RELEASES,
  temporal,
  untilServing,
  useLab,
} from '../support/lab.js';

const REQUEST = 'windowsmachineconfig.openshift.io/reboot-required';

describe('restarting', function () {
  this.timeout(3 * MINUTES);
  const lab = useLab({ hosts: [1, 2].map(() => ({ containersInstalled: true })) });
  const boots = (since: number) => lab.hosts.map((host) => eventsOf(host, 'boot', since).length);
  const isAsked = async (host) => REQUEST in ((await nodeOf(lab, host)).metadata.annotations ?? {});

  before(async () => {
    await patchFleet(lab, { node: { settleFor: '1s' } });
    await listHosts(lab, lab.hosts);
    await untilServing(lab, lab.hosts);
  });

  it('restarts the fleet one node at a time, each once', async () => {
    const [watch, since] = [await judge(lab), Date.now()];
    assert.match((await casement(lab, 'rollout', 'reboot')).stdout, /2 nodes will restart/);
    for (const host of lab.hosts) await eventually('its request is cleared', async () => !(await isAsked(host)));
    await untilServing(lab, lab.hosts);
    await untilIdle(lab);
    const { breaches, outages } = watch.verdict();
    assert.deepEqual([boots(since), breaches, outages.sort()], [[1, 1], [], ['win-1', 'win-2']]);
  });

  it("obeys WMCO's annotation, and restarts once although its run is terminated as the host goes down", async () => {
    const [host, since] = [hostAt(lab, 0), Date.now()];
    const unhook = host.onExec(async (_, script) => {
      if (!Buffer.from(/Invoke-Module '(.*)'/.exec(script)?.[1] ?? '', 'base64').includes('"reboot"')) return;
      unhook();
      await temporal(lab, 'workflow', 'terminate', '-w', `lab/${host.address}/reboot`);
    });
    await kubectl(lab, 'annotate', 'node', host.nodeName, `${REQUEST}=`);
    await eventually('its request is cleared', async () => !(await isAsked(host)));
    await untilServing(lab, [host]);
    await untilIdle(lab);
    const runs = await temporal(lab, 'workflow', 'list', '-o', 'json', '-q', 'ExecutionStatus="Terminated"');
    assert.deepEqual([boots(since), await slotHolders(lab), JSON.parse(runs.stdout).length], [[1, 0], [], 1]);
  });

  it("bears Windows Update's extra restarts, and keeps an administrator's cordon", async () => {
    const [host, since] = [hostAt(lab, 1), Date.now()];
    await patchFleet(lab, { node: { settleFor: '4s' } });
    await kubectl(lab, 'cordon', host.nodeName);
    host.restartAgain(2, 2000);
    assert.equal((await succeed(lab, 'reboot', host.nodeName)).outcome, 'rebooted');
    assert.deepEqual([boots(since), (await nodeOf(lab, host)).spec?.unschedulable], [[0, 3], true]);
    await kubectl(lab, 'uncordon', host.nodeName);
  });

  it('leaves a held node and its slot to the operator, and verifies it at uncordon', async () => {
    const [host, other] = [hostAt(lab, 0), hostAt(lab, 1)];
    await patchFleet(lab, { node: { settleFor: '1s' } });
    await succeed(lab, 'drain', host.nodeName, '--hold');
    const since = Date.now();
    await host.reboot();
    await eventually('its kubelet is back', () =>
      eventsOf(host, 'service', since).some(({ name, state }) => `${name} ${state}` === 'kubelet Running'),
    );
    await host.stopService('containerd');
    await patchFleet(lab, { release: RELEASES.next.name });
    await untilReason(lab, other, 'WaitingForSlot');
    assert.deepEqual([eventsOf(host, 'exec', since), await slotHolders(lab)], [[], [host.address]]);
    assert.ok(isServing(await nodeOf(lab, other)));

    const watch = await judge(lab);
    await succeed(lab, 'uncordon', host.nodeName);
    await untilServing(lab, lab.hosts, RELEASES.next.kubernetes);
    assert.deepEqual(watch.verdict().breaches, []);
  });
});
