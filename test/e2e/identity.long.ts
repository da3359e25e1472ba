import assert from 'node:assert/strict';
import { cpSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Nodes, WindowsHosts } from '../../clients/kube/resources.js';
import {
  budget,
  driveContents,
  eventsOf,
  findNode,
  hostAt,
  MINUTES,
  nodeOf,
  onDrive,
  recordOf,
  runPod,
  stopTimers,
  succeed,
  untilDown,
  untilGone,
  untilIdle,
  untilReason,
} from '../support/engine.js';
import {
  apply,
  casement,
  eventually,
  isServing,
  kubectl,
  listHosts,
  patchFleet,
  untilServing,
  useLab,
  type LabHost,
} from '../support/lab.js';

const [HOST_MARK, APPLIED_MARK, OS_LABEL] = ['casement.dev/host', 'casement.dev/applied', 'kubernetes.io/os'];
const STATE_FOLDER = 'C:\\k\\casement';
const MANIFEST = `${STATE_FOLDER}\\manifest.json`;

describe('a host whose identity is in doubt', function () {
  this.timeout(3 * MINUTES);
  const lab = useLab({ hosts: [{ containersInstalled: true, username: 'keeper' }] });
  const host = () => hostAt(lab, 0);
  const records = () => lab.kube.of(WindowsHosts, 'casement');
  const entryAt = (number: number) => ({
    address: host().address.replace(/\d+$/, String(number)),
    username: host().username,
  });
  let joined = { at: 0, uid: '' };

  const unmark = () =>
    lab.kube
      .of(Nodes)
      .patch(host().nodeName, { metadata: { annotations: { [HOST_MARK]: null, [APPLIED_MARK]: null } } });

  const untilMarked = () =>
    eventually('the marks are back', async () => {
      const { annotations = {}, labels = {} } = (await nodeOf(lab, host())).metadata;
      return annotations[HOST_MARK]?.includes('"id"') && annotations[APPLIED_MARK] && labels[OS_LABEL] === 'windows';
    });

  async function assertUntouched() {
    const node = await nodeOf(lab, host());
    assert.deepEqual(
      [node.metadata.uid, isServing(node), eventsOf(host(), 'service', joined.at)],
      [joined.uid, true, []],
    );
  }

  /** Loses something while no worker runs, so that nothing is restored between one loss and the next. */
  async function whileStopped(lose: () => Promise<unknown>) {
    await untilIdle(lab);
    await lab.workers.at(-1)?.kill();
    await lose();
    await lab.startWorker();
  }

  async function cloneOfHost(profile = {}): Promise<LabHost> {
    const clone = await lab.addHost({ containersInstalled: true, username: host().username, ...profile });
    cpSync(host().machine.realPath(STATE_FOLDER), clone.machine.realPath(STATE_FOLDER), { recursive: true });
    return clone;
  }

  before(async () => {
    await patchFleet(lab, { ssh: { retryFor: '1s' } });
    await listHosts(lab, [host()]);
    await untilReason(lab, host(), 'Serving');
    await stopTimers(lab);
    await runPod(lab, host(), 'cart');
    await apply(lab.kube, [budget('cart', 'cart')]);
    joined = { at: Date.now(), uid: (await nodeOf(lab, host())).metadata.uid ?? '' };
  });

  afterEach(async () => {
    await patchFleet(lab, { rollout: { paused: false } });
  });

  async function relist() {
    await listHosts(lab, [host()]);
    await untilReason(lab, host(), 'Serving');
    await assertUntouched();
  }

  it("keeps the administrator's name off the Node, and rebuilds with it a record that no entry describes", async () => {
    assert.doesNotMatch(JSON.stringify(await nodeOf(lab, host())), /keeper/);
    await whileStopped(async () => {
      await listHosts(lab, { [host().address]: 'malformed' });
      await records().delete(host().address);
    });
    await untilReason(lab, host(), 'Serving');
    assert.equal((await recordOf(lab, host()))?.spec.username, 'keeper');
    await relist();
  });

  it('gets back the marks of its Node', async () => {
    await lab.kube
      .of(Nodes)
      .patch(host().nodeName, { metadata: { annotations: { [HOST_MARK]: '{' }, labels: { [OS_LABEL]: null } } });
    await untilMarked();
    await assertUntouched();
  });

  it('is known again when its record and its marks are lost together', async () => {
    await whileStopped(() => Promise.all([unmark(), records().delete(host().address)]));
    await untilMarked();
    await relist();
  });

  it('waits for a pause and a budget when it is unlisted with no marks and no status', async () => {
    await whileStopped(async () => {
      await Promise.all([unmark(), records().patch(host().address, { status: null }, 'status')]);
      await patchFleet(lab, { rollout: { paused: true } });
      await listHosts(lab, []);
    });
    await untilReason(lab, host(), 'RolloutPaused');
    await untilMarked();
    await patchFleet(lab, { rollout: { paused: false } });
    await untilReason(lab, host(), 'DrainBlocked');
  });

  it('stays while an entry that came later answers nowhere, through a second slip too', async () => {
    for (const typo of [entryAt(201), entryAt(202)]) {
      await listHosts(lab, [typo]);
      await untilReason(lab, typo, 'HostUnreachable');
      await untilIdle(lab);
      const { message } = await untilReason(lab, host(), 'RemovalPending');
      assert.ok(message.includes(typo.address) && message.includes('casement deconfigure'), message);
      await assertUntouched();
    }
    await relist();
  });

  it('stays, with its record, when a clone is listed in its place', async () => {
    const clone = await cloneOfHost();
    const before = driveContents(clone);
    await listHosts(lab, [clone]);
    assert.match((await untilReason(lab, clone, 'ClonedHost')).message, /clone of win-1/);
    await untilIdle(lab);
    await untilReason(lab, host(), 'RemovalPending');
    assert.deepEqual(driveContents(clone), before);
    await relist();
  });

  it('stays when an exact clone is listed in its place, since it still answers itself', async () => {
    const clone = await cloneOfHost({ hostname: host().nodeName });
    clone.copyIdentityFrom(host());
    await listHosts(lab, [clone]);
    assert.match((await untilReason(lab, clone, 'ClonedHost')).message, /the original still answers/);
    await untilReason(lab, host(), 'RemovalPending');
    await relist();
  });

  it('is not given up for another machine at its address by a repin, while its Node is Ready', async () => {
    const other = await lab.addHost({ containersInstalled: true, username: host().username });
    const listed = { address: host().address };
    await lab.swapAddresses(host(), other);
    await casement(lab, 'repin', host().nodeName);
    assert.match((await untilReason(lab, listed, 'WrongHost')).message, /Node win-1 is still Ready/);
    assert.deepEqual(eventsOf(other, 'upload'), []);
    await lab.swapAddresses(host(), other);
    await casement(lab, 'repin', host().nodeName);
    await untilServing(lab, [host()]);
    await relist();
  });

  it('keeps its Node when it has really moved to another address', async () => {
    const { id } = (await recordOf(lab, host()))?.spec ?? {};
    await kubectl(lab, 'delete', 'pdb', 'cart');
    await host().releaseAddress()(entryAt(200).address);
    await listHosts(lab, [host()]);
    await eventually('its Node has the new address', async () =>
      JSON.stringify((await nodeOf(lab, host())).status?.addresses).includes(host().address),
    );
    await untilReason(lab, host(), 'Serving');
    assert.deepEqual(
      [(await recordOf(lab, host()))?.spec.id, (await nodeOf(lab, host())).metadata.uid],
      [id, joined.uid],
    );
  });

  it('is not removed while its manifest is lost, and gets a new one', async () => {
    const since = Date.now();
    rmSync(host().machine.realPath(MANIFEST));
    await listHosts(lab, []);
    await untilReason(lab, host(), 'ManifestMissing');
    assert.deepEqual([isServing(await nodeOf(lab, host())), eventsOf(host(), 'service', since)], [true, []]);
    await listHosts(lab, [host()]);
    await succeed(lab, 'provision', host().nodeName);
    assert.ok(onDrive(host(), MANIFEST));
  });

  it('makes way for a new machine of the same name', async () => {
    const successor = await lab.addHost({ containersInstalled: true, hostname: host().nodeName });
    await listHosts(lab, [successor]);
    await eventually('the old host has gone', async () => !(await recordOf(lab, host())));
    await casement(lab, 'rollout', 'retry');
    await untilReason(lab, successor, 'Serving');
  });

  it('is removed beside a mistyped entry when an operator says so, but not under the pods of a deleted Node', async () => {
    const successor = lab.hosts.at(-1) as LabHost;
    await runPod(lab, successor, 'till');
    await listHosts(lab, [entryAt(201)]);
    await untilReason(lab, successor, 'RemovalPending');
    const since = Date.now();
    await kubectl(lab, 'delete', 'node', successor.nodeName);
    await succeed(lab, 'deconfigure', successor.address, '--detach');
    await eventually('it has begun', async () => (await recordOf(lab, successor))?.spec.retired);
    await sleep(5000);
    const stops = eventsOf(successor, 'service', since);
    // Kubernetes collects such pods by itself, a minute after their Node.
    if ((await kubectl(lab, 'delete', 'pod', 'till', '--force')).code === 0) assert.deepEqual(stops, []);
    await untilGone(lab, successor);
  });

  it('loses its former Node when it is rebuilt under a new name and repinned', async () => {
    const former = await lab.addHost({ containersInstalled: true });
    const rebuilt = await lab.addHost({ containersInstalled: true, username: former.username });
    await listHosts(lab, [former]);
    await untilServing(lab, [former]);
    await lab.swapAddresses(former, rebuilt);
    await former.stop();
    await untilDown(lab, former);
    await casement(lab, 'repin', former.nodeName);
    await untilServing(lab, [rebuilt]);
    assert.equal(await findNode(lab, former), undefined);
  });
});
