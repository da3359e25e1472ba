import assert from 'node:assert/strict';
import { Nodes, Pods, resource } from '../../clients/kube/resources.js';
import { Win32Error } from '../../lab/host/errors.js';
import { spentBudget } from '../support/budgets.js';
import {
  eventsOf,
  findNode,
  hostAt,
  kubeletVersions,
  MINUTES,
  nodeOf,
  recordOf,
  runPod,
  slotHolders,
  stopTimers,
  succeed,
  untilGone,
  untilIdle,
} from '../support/engine.js';
import {
  casement,
  eventually,
  isServing,
  kubectl,
  listHosts,
  patchFleet,
  RELEASES,
  untilServing,
  useLab,
  workerWrites,
  type LabHost,
} from '../support/lab.js';
import { startByHand } from '../support/sdk.js';
import { temporalClient } from '../support/temporal.js';

const VolumeAttachments = resource('storage.k8s.io/v1', 'VolumeAttachment', 'volumeattachments');

describe('a drain holds until services stop', function () {
  this.timeout(3 * MINUTES);
  const lab = useLab({ hosts: [1, 2].map(() => ({ containersInstalled: true })), nodeGraceSeconds: 600 });
  const pods = () => lab.kube.of(Pods, 'default');
  const reboot = (host: LabHost, options = {}) => startByHand(temporalClient(lab), 'reboot', host.nodeName, options);
  const evictions = (since: number) =>
    workerWrites(lab).filter(({ at, resource, code }) => at >= since && resource === 'pods/eviction' && code < 300);
  const untilSays = (host: LabHost, words: RegExp) =>
    eventually(`${host.nodeName} says ${String(words)}`, async () => {
      assert.match((await recordOf(lab, host))?.status.message ?? '', words);
      return true;
    });

  before(async () => {
    await stopTimers(lab);
    await patchFleet(lab, { node: { settleFor: '0s' } });
    await listHosts(lab, lab.hosts);
    await untilServing(lab, lab.hosts);
    await untilIdle(lab);
  });

  afterEach(() => kubectl(lab, 'delete', 'pdb,pod', '-n', 'default', '--all', '--force'));

  it('waits for the budget of a pod that lands in mid-drain, for as long as it takes if the timeout is zero', async () => {
    const [host, since] = [hostAt(lab, 0), Date.now()];
    const { ownerReferences } = (await runPod(lab, host, 'cart')).metadata;
    const liftFirst = await spentBudget(lab, 'cart');
    const run = await reboot(host, { drain: { timeout: '0s' } });
    await untilSays(host, /default\/cart/);
    await kubectl(lab, 'uncordon', host.nodeName);
    const liftLate = await spentBudget(lab, 'late');
    // With no controller it is left alone until it runs. No budget protects a pod that is still Pending.
    await runPod(lab, host, 'late', { unmanaged: true });
    await pods().patch('late', { metadata: { ownerReferences } });
    await liftFirst();
    await untilSays(host, /Cannot evict default\/late: budget default\/late/);
    assert.deepEqual([eventsOf(host, 'boot', since), isServing(await nodeOf(lab, host))], [[], false]);
    await liftLate();
    await run.result();
    assert.deepEqual([eventsOf(host, 'boot', since).length, await pods().get('late')], [1, undefined]);
  });

  it('drains again when the node is uncordoned after the drain, and before the restart', async () => {
    const [host, since] = [hostAt(lab, 1), Date.now()];
    const unhook = host.onExec(async () => {
      if (!(await findNode(lab, host))?.spec?.unschedulable) return;
      unhook();
      await kubectl(lab, 'uncordon', host.nodeName);
      await runPod(lab, host, 'last');
    });
    await (await reboot(host)).result();
    const [eviction, boot] = [evictions(since)[0], eventsOf(host, 'boot', since)[0]];
    assert.equal(eviction?.name, 'last');
    assert.ok(boot && eviction.at < boot.at);
  });

  it('restarts now although a restart is scheduled for later', async () => {
    const [host, since] = [hostAt(lab, 1), Date.now()];
    await patchFleet(lab, { node: { rebootTimeout: '40s' } });
    host['system'].requestShutdown({ restart: true, delayMs: 8 * 60 * MINUTES });
    await (await reboot(host)).result();
    assert.deepEqual([eventsOf(host, 'boot', since).length, isServing(await nodeOf(lab, host))], [1, true]);
  });

  it('names the cause and returns the node when Windows refuses to restart', async () => {
    const host = hostAt(lab, 1);
    const system = host['system'];
    system.requestShutdown = () => {
      throw new Win32Error('shutdownScheduled');
    };
    const { stderr } = await casement(lab, 'reboot', host.nodeName).finally(() => delete system.requestShutdown);
    assert.match(stderr, /a shutdown is scheduled already/);
    assert.deepEqual([isServing(await nodeOf(lab, host)), await slotHolders(lab)], [true, []]);
  });

  it('takes no second node out of service because it is NotReady for a moment', async () => {
    const [first, second] = [hostAt(lab, 0), hostAt(lab, 1)];
    await succeed(lab, 'drain', first.nodeName, '--hold');
    await second.stopService('kubelet');
    const run = await reboot(second);
    await untilSays(second, /Waiting for a slot/);
    const since = Date.now();
    const silent = { type: 'Ready', status: 'Unknown', lastTransitionTime: new Date().toISOString() };
    await lab.kube.of(Nodes).patch(second.nodeName, { status: { conditions: [silent] } }, 'status');
    await untilSays(second, /only just turned NotReady/);
    assert.deepEqual(
      [(await nodeOf(lab, second)).spec?.unschedulable, eventsOf(second, 'boot', since)],
      [undefined, []],
    );
    await second.reboot();
    await succeed(lab, 'uncordon', first.nodeName);
    await run.result();
  });

  it('names a pod that never ends, and restarts past it on request', async () => {
    const [host, since] = [hostAt(lab, 0), Date.now()];
    await runPod(lab, host, 'stuck');
    await host.stopService('kubelet');
    await pods().delete('stuck', { gracePeriodSeconds: 1 });
    const words = /default\/stuck: still Terminating.*--ignore-terminating/;
    await eventually('check names it', async () => words.test((await casement(lab, 'check', host.nodeName)).stdout));
    await (await reboot(host, { drain: { ignoreTerminating: true } })).result();
    assert.equal(eventsOf(host, 'boot', since).length, 1);
    await eventually('the restart has ended it', async () => !(await pods().get('stuck')));
  });

  it('lets other nodes go first, even a canary that cannot be drained, and goes on once it can be', async () => {
    const [first, second] = [hostAt(lab, 0), hostAt(lab, 1)];
    await runPod(lab, first, 'bare', { unmanaged: true });
    const since = Date.now();
    await patchFleet(lab, { release: RELEASES.next.name, rollout: { canary: { count: 1 } } });
    await untilServing(lab, [second], RELEASES.next.kubernetes);
    await untilSays(first, /default\/bare: no controller/);
    assert.deepEqual(
      workerWrites(lab).filter(({ at, resource, name }) => at >= since && resource === 'nodes' && name === 'win-1'),
      [],
    );
    assert.ok(!(await slotHolders(lab)).includes(first.address));
    await pods().delete('bare');
    await untilServing(lab, lab.hosts, RELEASES.next.kubernetes);
    assert.deepEqual(await kubeletVersions(lab), [RELEASES.next.kubernetes, RELEASES.next.kubernetes]);
  });

  it('stops no service and keeps the Node until its volumes are detached', async () => {
    const host = hostAt(lab, 1);
    const attachments = lab.kube.of(VolumeAttachments);
    const spec = { attacher: 'disk.test', nodeName: host.nodeName, source: { persistentVolumeName: 'data' } };
    await attachments.create({ metadata: { name: 'data' }, spec });
    await attachments.patch('data', { status: { attached: true } }, 'status');
    const since = Date.now();
    await listHosts(lab, [hostAt(lab, 0)]);
    await untilSays(host, /data to be detached/);
    assert.deepEqual([eventsOf(host, 'service', since), !!(await findNode(lab, host))], [[], true]);
    await attachments.delete('data');
    await untilGone(lab, host);
  });
});
