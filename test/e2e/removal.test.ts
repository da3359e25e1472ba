import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { startHost } from '../../lab/host/index.js';
import { loadProgram } from '../../lab/programs/index.js';
import {
  budget,
  driveContents,
  eventsOf,
  findNode,
  hostAt,
  MINUTES,
  nodeOf,
  readDrive,
  recordOf,
  runPod,
  slotHolders,
  succeed,
  untilDown,
  untilGone,
  untilIdle,
  untilReason,
} from '../support/engine.js';
import {
  apply,
  casement,
  isServing,
  kubectl,
  leftovers,
  listHosts,
  patchFleet,
  RELEASES,
  temporal,
  untilServing,
  useLab,
} from '../support/lab.js';
import { sharedPowerShell } from '../support/powershell.js';

const OWNERS_FILES = [
  'C:\\var\\data\\a.db',
  'C:\\etc\\app.ini',
  'C:\\k\\notes.txt',
  'C:\\opt\\cni\\bin\\mine.exe',
  'C:\\Temp\\x',
];

describe('removing', function () {
  this.timeout(3 * MINUTES);
  const lab = useLab({
    hosts: [{ containersInstalled: true, language: 'de', defaultShell: 'powershell' }, { containersInstalled: true }],
  });
  let pristine: string[] = [];
  let ownersAcl = '';

  before(async () => {
    const host = hostAt(lab, 0);
    for (const file of OWNERS_FILES) host.machine.writeFile(file, 'mine');
    host.machine.createHnsNetwork({ name: 'owners', type: 'L2Bridge' });
    pristine = Object.keys(driveContents(host));
    ownersAcl = host.readAcl('C:\\k');
    await listHosts(lab, lab.hosts);
    await untilServing(lab, lab.hosts);
  });

  it('stops a removal whose entry comes back while it waits', async () => {
    const [host, since] = [hostAt(lab, 0), Date.now()];
    await runPod(lab, host, 'cart');
    await apply(lab.kube, [budget('cart', 'cart')]);
    await listHosts(lab, [hostAt(lab, 1)]);
    await untilReason(lab, host, 'DrainBlocked');
    await listHosts(lab, lab.hosts);
    await untilReason(lab, host, 'Serving');
    assert.deepEqual([isServing(await nodeOf(lab, host)), eventsOf(host, 'service', since)], [true, []]);
  });

  it('calls a removal by hand off for good when it is cancelled', async () => {
    const host = hostAt(lab, 0);
    const { workflowId } = await succeed(lab, 'deconfigure', host.nodeName, '--detach');
    await untilReason(lab, host, 'DrainBlocked');
    await temporal(lab, 'workflow', 'cancel', '-w', workflowId);
    await untilReason(lab, host, 'Cancelled');
    await kubectl(lab, 'delete', 'pdb', 'cart');
    await casement(lab, 'rollout', 'retry');
    await untilReason(lab, host, 'Serving');
  });

  it('waits with a warning when the ConfigMap is deleted, and removes nothing if it comes back', async () => {
    await kubectl(lab, 'delete', 'configmap', '-n', 'casement', 'windows-instances');
    for (const host of lab.hosts)
      assert.match(
        (await untilReason(lab, host, 'RemovalPending')).message,
        /is missing, so win-\d will be removed from 20/,
      );
    await listHosts(lab, lab.hosts);
    for (const host of lab.hosts) await untilReason(lab, host, 'Serving');
  });

  it('brings back a deleted Node, and one that has lost its credentials', async () => {
    const host = hostAt(lab, 1);
    await kubectl(lab, 'delete', 'node', host.nodeName);
    await untilServing(lab, [host]);
    await untilIdle(lab);

    await host.stopService('kubelet');
    rmSync(host.machine.realPath('C:\\k\\kubeconfig'));
    await untilDown(lab, host);
    assert.equal((await succeed(lab, 'provision', host.nodeName)).outcome, 'joined');
  });

  it("ends containers, deletes networks, leases and files, and leaves the owner's things as they were", async () => {
    const host = hostAt(lab, 0);
    host.machine.writeFile('C:\\var\\log\\kubelet\\mine.txt', 'mine');
    host.machine.writeFile('C:\\opt\\cni\\bin\\later.exe', 'mine');
    assert.ok(Object.keys(driveContents(host)).some((name) => name.startsWith('var/lib/cni/')));
    await listHosts(lab, [hostAt(lab, 1)]);
    await untilGone(lab, host);

    assert.deepEqual(leftovers(host), ['folder C:\\k']);
    const added = Object.keys(driveContents(host)).filter((name) => !pristine.includes(name));
    assert.deepEqual(
      added.filter((name) => !name.startsWith('ProgramData/containerd')),
      ['opt/cni/bin/later.exe', 'var/log', 'var/log/kubelet', 'var/log/kubelet/mine.txt'],
    );
    for (const file of OWNERS_FILES) assert.equal(readDrive(host, file), 'mine');
    assert.deepEqual(
      host.machine.hnsNetworks().flatMap(({ name, type }) => (type === 'NAT' ? [] : [name])),
      ['owners'],
    );
    assert.deepEqual(
      [host.defenderExclusions(), host.machine.allowsInbound(10250), await slotHolders(lab)],
      [[], false, []],
    );
    assert.equal(host.readAcl('C:\\k'), ownersAcl);
  });

  it('forgets the pin, so that the host can join again with a new key', async () => {
    await hostAt(lab, 0).newHostKey();
    await listHosts(lab, lab.hosts);
    await untilServing(lab, lab.hosts);
  });

  it('keeps a listed host out once it is deconfigured by hand, ahead of an upgrade that waits', async () => {
    const host = hostAt(lab, 1);
    await patchFleet(lab, { release: RELEASES.next.name, rollout: { paused: true } });
    await untilReason(lab, host, 'RolloutPaused');
    assert.equal((await succeed(lab, 'deconfigure', host.nodeName, '--ignore-pause')).outcome, 'removed');
    await patchFleet(lab, { release: RELEASES.current.name, rollout: { paused: false } });
    await untilIdle(lab);
    assert.deepEqual(
      [(await recordOf(lab, host))?.status.phase, await findNode(lab, host), leftovers(host)],
      ['Retired', undefined, []],
    );

    assert.equal((await succeed(lab, 'provision', host.nodeName)).outcome, 'joined');
    assert.ok(isServing(await nodeOf(lab, host)));
  });

  it('joins a rebuilt machine under its old name once it is re-pinned', async () => {
    const old = hostAt(lab, 1);
    await old.stop();
    await untilDown(lab, old);
    const powershell = await sharedPowerShell();
    const { address, port, username, profile } = old;
    const dir = `${lab.dir}/rebuilt`;
    const rebuilt = await startHost({
      dir,
      address,
      port,
      username,
      profile,
      powershell,
      loadProgram,
      authorizedKeys: [lab.publicKey],
    });
    try {
      assert.match((await casement(lab, 'upgrade', old.nodeName)).stderr, /casement repin/);
      await casement(lab, 'repin', old.nodeName);
      await untilServing(lab, [old]);
      assert.equal(rebuilt.services().find(({ name }) => name === 'kubelet')?.state, 'Running');
    } finally {
      await rebuilt.stop();
    }
  });

  it('reports an unreachable host that is to be removed, and removes the others meanwhile', async () => {
    await patchFleet(lab, { ssh: { retryFor: '1s' }, removalGrace: '0s' });
    await listHosts(lab, {});
    await untilGone(lab, hostAt(lab, 0));
    assert.equal((await untilReason(lab, hostAt(lab, 1), 'HostUnreachable')).phase, 'Failed');
    assert.ok(await findNode(lab, hostAt(lab, 1)));
  });

  it("deletes a dead host's Node by force, and says what is left on the machine", async () => {
    const host = hostAt(lab, 1);
    await untilDown(lab, host);
    const { outcome, leftovers: left } = await succeed(lab, 'deconfigure', host.nodeName, '--force');
    assert.equal(outcome, 'removed');
    assert.match(left.join(), /services kubelet and containerd.*credentials/);
    await untilGone(lab, host);
    assert.match((await kubectl(lab, 'get', 'events', '-n', 'casement')).stdout, /Warning +NotCleaned .*Cannot reach/);
    assert.deepEqual(await slotHolders(lab), []);
  });
});
