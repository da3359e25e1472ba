import assert from 'node:assert/strict';
import { createAuthority } from '../../../lab/util/pki.js';
import { costOf, FREE, putConfigMap } from '../../support/costs.js';
import { eventsOf, fleetStatus, onDrive, readDrive, recordOf, untilIdle, untilReason } from '../../support/engine.js';
import { eventually, patchFleet, RELEASES } from '../../support/lab.js';
import { trusts, type Fleet } from './fleet.js';

export function trustTests({ lab, hosts, first, changing }: Fleet) {
  const setBundle = (...cas) => putConfigMap(lab, 'cas', { 'ca-bundle.crt': cas.map(({ cert }) => cert).join('') });
  let [one, two, owners] = [] as { cert: string }[];
  before(async () => {
    [one, two, owners] = await Promise.all(['one', 'two', 'owners'].map(createAuthority));
    for (const host of hosts) host.addRoot(owners?.cert ?? '');
  });

  it('tries a bundle on one host, and spares the others while that one fails', async () => {
    await setBundle(one, owners);
    const fail = first().onUpload(({ path }) => {
      if (path.endsWith('.part')) first().fillDisk();
    });
    await patchFleet(lab, { trustedCA: { configMap: 'cas' } });
    await eventually('it fails', async () => /again/.test((await recordOf(lab, first()))?.status.message ?? ''));
    assert.deepEqual(
      hosts.map((host) => trusts(host, one)),
      [false, false],
    );
    fail();
    assert.deepEqual(
      await costOf(
        lab,
        hosts,
        () => first().freeDisk(),
        (host) => trusts(host, one),
      ),
      FREE,
    );
  });

  it('replaces a certificate with no restart, although the rollout is paused on another release', async () => {
    await patchFleet(lab, { release: RELEASES.next.name, rollout: { paused: true } });
    for (const host of hosts) await untilReason(lab, host, 'RolloutPaused');
    const since = Date.now();
    await setBundle(two, owners);
    await eventually('it is replaced', () => hosts.every((host) => trusts(host, two) && !trusts(host, one)));
    assert.deepEqual(
      hosts.flatMap((host) => eventsOf(host, 'service', since)),
      [],
    );
    await patchFleet(lab, { release: RELEASES.current.name, rollout: { paused: null } });
    await untilIdle(lab);
  });

  it('names a damaged bundle, and keeps what the hosts have', async () => {
    await setBundle(one, { cert: two?.cert.replace(/\n.{20}/, '\n') });
    const { message } = await eventually('it is named', async () => (await fleetStatus(lab)).problems?.[0]);
    assert.match(message, /spec\.trustedCA: in ConfigMap cas, key ca-bundle\.crt, block 2 is damaged/);
    assert.ok(hosts.every((host) => trusts(host, two) && !trusts(host, one)));
  });

  it('takes out only what it imported, and warns of a damaged record', async () => {
    const record = 'C:\\k\\imported-certs.pem';
    first().machine.writeFile(record, `${readDrive(first(), record)}-----BEGIN CERT`);
    assert.deepEqual(await changing({ trustedCA: null }, (host) => !trusts(host, two)), FREE);
    assert.ok(hosts.every((host) => trusts(host, owners) && !onDrive(host, record)));
    const warning = await eventually('it warns', async () => (await fleetStatus(lab)).warnings?.[0]);
    assert.match(warning.message, /win-1: .*imported-certs\.pem was damaged/);
  });
}
