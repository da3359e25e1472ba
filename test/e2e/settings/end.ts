import assert from 'node:assert/strict';
import { createAuthority } from '../../../lab/util/pki.js';
import { hostAt, untilGone } from '../../support/engine.js';
import { leftovers, listHosts } from '../../support/lab.js';
import { placesWith } from '../../support/secrets.js';
import { trusts, type Fleet } from './fleet.js';

export function endTests({ lab, hosts, first, changing, secrets, readPlaces }: Fleet) {
  it('the task, roots and variables go with the host, while those of the owner stay', async () => {
    await lab.startWorker();
    const ca = await createAuthority('last');
    first().setMachineVariable('NO_PROXY', 'owners.test');
    const proxy = { httpProxy: 'http://127.0.0.1:1', noProxy: '127.0.0.0/8', machineWide: true };
    await changing({ trustedCA: { pem: ca.cert }, proxy }, (host) => host.machineVariables().HTTP_PROXY);
    await listHosts(lab, []);
    await untilGone(lab, first());
    const { HTTP_PROXY, NO_PROXY } = first().machineVariables();
    assert.deepEqual([HTTP_PROXY, NO_PROXY, trusts(first(), ca)], [undefined, 'owners.test', false]);
    assert.deepEqual(
      first()
        .tasks()
        .filter(({ name }) => /Casement/.test(name)),
      [],
    );
    assert.deepEqual(
      hosts.concat(hostAt(lab, 1)).flatMap((host) => leftovers(host)),
      [],
    );
  });

  it('no password or key has shown in a history, log, Event, status or command line', async () => {
    const found = await readPlaces();
    assert.deepEqual(placesWith(found, secrets), []);
    assert.deepEqual(placesWith(found, ['proxy.invalid:2']), ['statuses']);
    assert.ok(placesWith(found, ['set machine variable HTTP_PROXY']).includes('histories'));
  });

  it("no service's command line has passed through Temporal", async () => {
    assert.ok(!placesWith(await readPlaces(), ['--run-service']).includes('histories'));
  });
}
