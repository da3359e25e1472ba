import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigMaps, Nodes, Secrets, WindowsFleets, WindowsReleases } from '../../clients/kube/resources.js';
import { newSshKey } from '../../lab/host/ssh-key.js';
import { writeRelease } from '../../lab/releases/releases.js';
import { FleetStatusSchema } from '../../model/api/fleet.js';
import {
  driveContents,
  eventsOf,
  executeByHand,
  findNode,
  hostAt,
  MINUTES,
  nodeOf,
  recordOf,
  refuse,
  succeed,
  untilGone,
  untilIdle,
  untilReason,
} from '../support/engine.js';
import {
  casement,
  eventually,
  isServing,
  listHosts,
  patchFleet,
  RELEASES,
  untilServing,
  useLab,
  type LabHost,
} from '../support/lab.js';

describe('bad input', function () {
  this.timeout(3 * MINUTES);
  const lab = useLab({ hosts: [{ containersInstalled: true }] });
  const entry = ({ address, username }: LabHost, more = '') => ({ [address]: `username=${username}${more}` });
  const list = (...more: Record<string, string>[]) => listHosts(lab, Object.assign(entry(hostAt(lab, 0)), ...more));
  const problems = async () => (await succeed(lab, 'status')).problems.map(({ message }) => message).join('\n');

  before(() => patchFleet(lab, { ssh: { retryFor: '2s' } }));

  it('names what is wrong with each entry and host, changes none of them, and lets the good one join', async () => {
    const expectations = [
      [{ administrator: false }, 'NotAdministrator', /not an administrator/],
      [
        { build: 14393, freeDiskBytes: 2 ** 30, clockSkewMs: 3_600_000 },
        'PreflightFailed',
        /build 14393.*1\.0 GiB is free.*off by 60 minutes/,
      ],
      [{ hostname: 'linux-1' }, 'NodeNameTaken', /another machine's Node has that name/],
      [{ hostname: 'foreign' }, 'PreflightFailed', /containerd service that Casement did not install/],
      [
        { hostname: 'refusing' },
        'KeyRefused',
        /refused the key SHA256:\S+ for user Administrator.*administrators_authorized_keys/,
      ],
      [{ hostname: 'off' }, 'HostUnreachable', /Cannot reach 127\S+ on port \d+/],
      [{ hostname: 'other-key' }, 'HostKeyMismatch', /nothing was sent/],
    ] as const;
    const hosts: LabHost[] = [];
    for (const [profile] of expectations) hosts.push(await lab.addHost(profile));
    const named = (name: string) => hosts.find(({ nodeName }) => nodeName === name) as LabHost;
    await lab.kube.of(Nodes).create({ metadata: { name: 'linux-1' } });
    named('foreign').createService({ name: 'containerd', commandLine: 'C:\\docker\\containerd.exe' });
    named('refusing').setAuthorizedKeys([newSshKey().publicKey]);
    await named('off').powerOff();
    const before = hosts.map(driveContents);

    await list(...hosts.map((host) => entry(host)), entry(named('other-key'), `\nhostKey=${hostAt(lab, 0).hostKey}`), {
      '127.0.0.250': 'username',
      '127.0.0.999': 'username=a',
    });
    await untilServing(lab, [hostAt(lab, 0)]);
    for (const [index, [, reason, message]] of expectations.entries()) {
      assert.match((await untilReason(lab, hosts[index] as LabHost, reason)).message, message);
    }
    assert.match(
      await problems(),
      /Entry 127\.0\.0\.250 .*has no "=".*\nEntry 127\.0\.0\.999 .*IPv4 address or a DNS name/,
    );
    assert.deepEqual(hosts.map(driveContents), before);
    assert.deepEqual(eventsOf(named('other-key'), 'exec'), []);

    await list();
    for (const host of hosts) await eventually('the record goes', async () => !(await recordOf(lab, host)));
    assert.ok(await findNode(lab, { nodeName: 'linux-1' }));
  });

  it('lets only one of two hosts with one name join', async () => {
    const twins: LabHost[] = [];
    for (const hostname of ['twin', 'TWIN']) twins.push(await lab.addHost({ hostname, containersInstalled: true }));
    await list(...twins.map((host) => entry(host)));
    await eventually('one joins and one is refused', async () => {
      const reasons = await Promise.all(twins.map(async (host) => (await recordOf(lab, host))?.status.reason));
      assert.deepEqual(reasons.sort(), ['NodeNameTaken', 'Serving']);
      return true;
    });
    assert.deepEqual(twins.map((host) => eventsOf(host, 'upload').length > 0).sort(), [false, true]);
    await list();
    for (const host of twins) await untilGone(lab, host);
  });

  it('bears a key that is authorised late', async () => {
    const host = await lab.addHost({ containersInstalled: true });
    host.setAuthorizedKeys([]);
    await patchFleet(lab, { ssh: { retryFor: '2m' } });
    await list(entry(host));
    await untilReason(lab, host, 'Inspecting');
    await sleep(2500);
    host.setAuthorizedKeys([lab.publicKey]);
    await untilServing(lab, [host]);
    assert.equal((await recordOf(lab, host))?.status.lastFailure, undefined);
    await list();
    await untilGone(lab, host);
  });

  it('never takes a broken entry, a mistyped key or a ConfigMap that is gone for a moment for a removal', async () => {
    const host = hostAt(lab, 0);
    const fleetSays = (pattern: RegExp) =>
      eventually('the fleet reports it', async () => {
        const fleet = await lab.kube.of(WindowsFleets, 'casement').get('default');
        return pattern.test(FleetStatusSchema.parse(fleet?.status).message ?? '');
      });
    await listHosts(lab, { [host.address]: 'user=Administrator' });
    await fleetSays(/unknown field user/);
    await listHosts(lab, { [host.address.replace(/1$/, '01')]: 'username=Administrator' });
    await fleetSays(/Removal waits until that entry is corrected/);
    await list();
    await untilReason(lab, host, 'Serving');
    await lab.kube.of(ConfigMaps, 'casement').delete('windows-instances');
    await fleetSays(/windows-instances is missing/);
    await untilIdle(lab);
    assert.ok(isServing(await nodeOf(lab, host)));
    await list();
  });

  it('refuses a wrong release name, checksum or key, touches no node, and joins a new host on the last good release', async () => {
    const [host, fresh] = [hostAt(lab, 0), await lab.addHost({ containersInstalled: true })];
    const before = driveContents(host);
    await patchFleet(lab, { release: 'typo' });
    await list(entry(fresh));
    assert.match((await untilReason(lab, fresh, 'ReleaseMissing')).message, /WindowsRelease typo.*windows-1\.33\.7/);
    assert.deepEqual(eventsOf(fresh, 'exec'), []);
    assert.match(await refuse(lab, 'upgrade', host.nodeName), /WindowsRelease typo, which does not exist/);

    const spec = writeRelease(`${lab.dir}/more`, RELEASES.next);
    spec.artifacts = spec.artifacts.map((artifact) =>
      artifact.name === 'kubelet' ? { ...artifact, sha256: 'f'.repeat(64) } : artifact,
    );
    await lab.kube.of(WindowsReleases, 'casement').create({ metadata: { name: 'typo' }, spec });
    assert.match(
      (await untilReason(lab, host, 'ChecksumMismatch')).message,
      /Artifact kubelet: .* but the release says f{64}/,
    );
    await untilServing(lab, [fresh], RELEASES.current.kubernetes);

    const setKey = (text: string) =>
      lab.kube.of(Secrets, 'casement').patch('cloud-private-key', { stringData: { 'private-key.pem': text } });
    await setKey(lab.publicKey);
    assert.match(await problems(), /private-key\.pem in Secret cloud-private-key is a public key/);
    assert.deepEqual(driveContents(host), before);
    assert.ok(isServing(await nodeOf(lab, host)));

    await list();
    await patchFleet(lab, { release: RELEASES.current.name });
    await setKey(lab.privateKey);
    await untilReason(lab, host, 'Serving');
    await untilGone(lab, fresh);
  });

  it('has the API server refuse bad values and a changed release', async () => {
    await assert.rejects(patchFleet(lab, { rollout: { maxUnavailable: 0 } }), /maxUnavailable/);
    await assert.rejects(patchFleet(lab, { drain: { timeout: 'soon' } }), /drain\.timeout/);
    const releases = lab.kube.of(WindowsReleases, 'casement');
    await assert.rejects(releases.patch(RELEASES.next.name, { spec: { kubernetesVersion: 'v1.35.0' } }), /immutable/);
  });

  it('fails a workflow at once and readably when its argument is wrong', async () => {
    const cases = [
      ['drainNode', undefined, /drainNode takes one JSON object, such as/],
      ['uncordonNode', '{"host": "win-99"}', /No host is called \W+win-99\W+ Name one of win-1/],
      ['provisionNode', '{"host": "not a host"}', /neither a known host/],
    ] as const;
    for (const [type, input, message] of cases) {
      const run = await executeByHand(lab, type, input);
      assert.equal(run.code, 1);
      assert.match(run.stdout, message);
    }
  });

  it('provisions an unlisted host only where that is allowed, and never removes it for being unlisted', async () => {
    const host = await lab.addHost({ containersInstalled: true, username: 'ops' });
    await patchFleet(lab, { allowManualHosts: false, ssh: { retryFor: '1s' } });
    assert.match(await refuse(lab, 'provision', host.address), /not in windows-instances.*allowManualHosts/);
    assert.deepEqual(eventsOf(host, 'exec'), []);

    await patchFleet(lab, { allowManualHosts: true });
    assert.match(await refuse(lab, 'provision', host.address), /refused the key .* for user Administrator/);
    assert.equal(await recordOf(lab, host), undefined);
    const { code, stdout, stderr } = await casement(lab, 'provision', host.address, '--username', 'ops');
    assert.deepEqual([code, stdout], [0, `✔ ${host.nodeName} has joined on release ${RELEASES.current.name}\n`]);
    assert.match(
      stderr,
      /^► Acting on cluster lab \(context lab\)\n► Connecting, and running preflight\n► Uploading files, and enabling features\n► Starting containerd/,
    );
    await list();
    await untilIdle(lab);
    assert.ok(isServing(await nodeOf(lab, host)));
    await succeed(lab, 'deconfigure', host.nodeName);
    await untilGone(lab, host);
  });
});
