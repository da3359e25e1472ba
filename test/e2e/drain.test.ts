import assert from 'node:assert/strict';
import { Namespaces, Pods, WindowsHosts } from '../../clients/kube/resources.js';
import { namespace } from '../../lab/cluster/apply.js';
import { follow } from '../../lab/judges/follow.js';
import { isReady } from '../../model/kubernetes/objects.js';
import { spentBudget } from '../support/budgets.js';
import {
  budget,
  eventsOf,
  executeByHand,
  hostAt,
  MINUTES,
  nodeOf,
  podSpec,
  recordOf,
  refuse,
  runPod,
  slotHolders,
  stopTimers,
  succeed,
  untilDown,
  untilIdle,
  untilReason,
} from '../support/engine.js';
import {
  apply,
  eventually,
  isServing,
  kubectl,
  listHosts,
  patchFleet,
  untilServing,
  useLab,
  workerWrites,
} from '../support/lab.js';
import { startByHand } from '../support/sdk.js';
import { cancel, temporalClient, workflowOf } from '../support/temporal.js';
import { browser, drainFromUi } from '../support/ui.js';

const slowToStop = (seconds: number) => ({
  terminationGracePeriodSeconds: 60,
  containers: podSpec().containers.map((container) => ({
    ...container,
    lifecycle: { preStop: { sleep: { seconds } } },
  })),
});

describe('draining', function () {
  this.timeout(3 * MINUTES);
  const staticPod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'static' }, spec: podSpec() };
  const lab = useLab({ hosts: [{ containersInstalled: true }, { containersInstalled: true }] });
  const pods = () => lab.kube.of(Pods, 'default');
  const serving = () => Promise.all(lab.hosts.map(async (host) => isServing(await nodeOf(lab, host))));
  const podsOnFirst = async () =>
    (await lab.kube.of(Pods).list({ fieldSelector: 'spec.nodeName=win-1' }))
      .map(({ metadata }) => metadata.namespace)
      .sort();

  before(async () => {
    await stopTimers(lab);
    hostAt(lab, 0).machine.writeFile('C:\\k\\etc\\kubernetes\\manifests\\static.yaml', JSON.stringify(staticPod));
    await listHosts(lab, lab.hosts);
    await untilServing(lab, lab.hosts);
    await untilIdle(lab);
  });

  afterEach(async () => {
    await kubectl(lab, 'delete', 'pdb,pod', '-n', 'default', '--all', '--force');
    await kubectl(lab, 'uncordon', 'win-1', 'win-2');
  });

  it('skips DaemonSet and mirror pods, evicts the rest with their own grace period, an emptyDir only with consent, and frees its slot', async () => {
    const host = hostAt(lab, 0);
    const labels = { app: 'logs' };
    const template = { metadata: { labels }, spec: podSpec() };
    const metadata = { namespace: 'logging', name: 'logs' };
    await apply(lab.kube, [
      namespace('logging'),
      { apiVersion: 'apps/v1', kind: 'DaemonSet', metadata, spec: { selector: { matchLabels: labels }, template } },
    ]);
    await runPod(lab, host, 'scratch', { volumes: [{ name: 'tmp', emptyDir: {} }], ...slowToStop(2) });
    await eventually('all are there', async () => (await podsOnFirst()).length === 5);
    const graces = new Set();
    const watching = await follow(
      pods(),
      { labelSelector: 'app=scratch' },
      {
        observe: (found) => found.forEach((pod) => graces.add(pod.metadata['deletionGracePeriodSeconds'])),
      },
    );

    assert.match(await refuse(lab, 'drain', 'win-1'), /default\/scratch: .*emptyDir.*--delete-emptydir-data/);
    assert.deepEqual([await serving(), (await podsOnFirst()).length], [[true, true], 5]);

    const since = Date.now();
    const run = await executeByHand(lab, 'drainNode', '{"host":"win-1","deleteEmptydirData":true}');
    assert.match(run.stdout, /"outcome":"drained"/);
    assert.equal(await pods().get('scratch'), undefined);
    await watching.stop();
    assert.ok(graces.has(60), [...graces].join());
    assert.deepEqual(await podsOnFirst(), ['calico-system', 'default', 'kube-system', 'logging']);
    assert.deepEqual([await slotHolders(lab), eventsOf(host, 'exec', since)], [[], []]);
    await untilIdle(lab);
    assert.equal((await nodeOf(lab, host)).spec?.unschedulable, true);

    assert.equal((await succeed(lab, 'drain', 'win-2', '--delete-emptydir-data')).outcome, 'drained');
    await succeed(lab, 'uncordon', host.address);
    assert.ok(isServing(await nodeOf(lab, host)));
  });

  it('names the pod and the budget, leaves the node as it found it, and overrides only on request', async () => {
    const host = hostAt(lab, 0);
    await runPod(lab, host, 'cart');
    await runPod(lab, host, 'twice');
    await apply(lab.kube, [budget('cart', 'cart'), budget('one', 'twice'), budget('two', 'twice')]);
    const said = await refuse(lab, 'drain', 'win-1', '--drain-timeout', '3s');
    assert.match(said, /default\/cart: budget default\/cart allows no disruption/);
    assert.match(said, /default\/twice: covered by more than one budget \(default\/one, default\/two\)/);
    assert.match(said, /gave up after 3s.*ignoreBudgets/);
    const status = await untilReason(lab, host, 'DrainBlocked');
    assert.equal(status.phase, 'Blocked');
    assert.deepEqual([isServing(await nodeOf(lab, host)), await slotHolders(lab)], [true, []]);
    assert.equal((await pods().get('cart'))?.metadata.deletionTimestamp, undefined);

    await succeed(lab, 'drain', 'win-1', '--ignore-budgets');
    assert.deepEqual([await pods().get('cart'), await pods().get('twice')], [undefined, undefined]);
  });

  it('evicts nothing while a pod has no controller, unless told to', async () => {
    await runPod(lab, hostAt(lab, 0), 'bare', { unmanaged: true });
    await runPod(lab, hostAt(lab, 0), 'owned');
    assert.match(
      await refuse(lab, 'drain', 'win-1', '--drain-timeout', '1s'),
      /default\/bare: no controller would recreate it/,
    );
    assert.ok(await pods().get('owned'));
    await succeed(lab, 'drain', 'win-1', '--evict-unmanaged');
    assert.equal(await pods().get('bare'), undefined);
  });

  it('bears pods that vanish, move on under their old name, or lose their namespace', async () => {
    const host = hostAt(lab, 0);
    await apply(lab.kube, [namespace('leaving'), budget('job', 'job', 'leaving')]);
    await spentBudget(lab, 'db');
    await runPod(lab, host, 'db');
    await runPod(lab, host, 'job', { namespace: 'leaving' });
    const spare = { metadata: { name: 'spare', labels: { app: 'job' } }, spec: podSpec({ schedulerName: 'none' }) };
    await lab.kube.of(Pods, 'leaving').create(spare);
    const drained = succeed(lab, 'drain', 'win-1');
    await untilReason(lab, host, 'DrainBlocked');
    await lab.kube.of(Namespaces).delete('leaving');
    await pods().delete('db', { gracePeriodSeconds: 0 });
    const namesake = await runPod(lab, hostAt(lab, 1), 'db');
    await drained;
    assert.equal((await pods().get('db'))?.metadata.uid, namesake.metadata.uid);
  });

  it('names a replacement that tolerates the cordon instead of chasing it, and passes it only on request', async () => {
    const labels = { app: 'pinned' };
    const onFirst = { matchFields: [{ key: 'metadata.name', operator: 'In', values: ['win-1'] }] };
    const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [onFirst] } };
    const template = { metadata: { labels }, spec: podSpec({ affinity: { nodeAffinity }, ...slowToStop(2) }) };
    const metadata = { namespace: 'default', name: 'pinned' };
    await apply(lab.kube, [
      { apiVersion: 'apps/v1', kind: 'ReplicaSet', metadata, spec: { selector: { matchLabels: labels }, template } },
    ]);
    await eventually('it runs', async () => (await pods().list({ labelSelector: 'app=pinned' })).some(isReady));
    const since = Date.now();
    const run = await startByHand(temporalClient(lab), 'drain', 'win-1');
    const { message } = await untilReason(lab, hostAt(lab, 0), 'DrainBlocked');
    assert.match(message, /default\/pinned-\w+: its controller puts it back.*--ignore-pinned/);
    assert.equal(workerWrites(lab).filter(({ at, resource }) => at >= since && resource === 'pods/eviction').length, 2);
    await cancel(run);
    await succeed(lab, 'drain', 'win-1', '--ignore-pinned');
    await kubectl(lab, 'delete', 'replicaset', 'pinned');
  });

  it('evicts nothing and takes no slot while a template binds its pod to the node', async () => {
    const labels = { app: 'bound' };
    const template = { metadata: { labels }, spec: podSpec({ nodeName: 'win-1', tolerations: [] }) };
    const metadata = { namespace: 'default', name: 'bound' };
    await apply(lab.kube, [
      { apiVersion: 'apps/v1', kind: 'ReplicaSet', metadata, spec: { selector: { matchLabels: labels }, template } },
    ]);
    await eventually('it runs', async () => (await pods().list({ labelSelector: 'app=bound' })).some(isReady));
    const since = Date.now();
    assert.match(await refuse(lab, 'drain', 'win-1', '--drain-timeout', '1s'), /default\/bound-\w+: its controller/);
    assert.deepEqual(
      workerWrites(lab).filter(({ at, resource }) => at >= since && ['pods/eviction', 'nodes'].includes(resource)),
      [],
    );
    await kubectl(lab, 'delete', 'replicaset', 'bound');
  });

  it('queues a second drain behind the first, and gives the node back when that is cancelled, although its mark is deleted', async () => {
    const [first, second] = [hostAt(lab, 0), hostAt(lab, 1)];
    await runPod(lab, first, 'cart');
    await spentBudget(lab, 'cart');
    const { workflowId } = await succeed(lab, 'drain', 'win-1', '--detach');
    await untilReason(lab, first, 'DrainBlocked');
    const queued = succeed(lab, 'drain', 'win-2');
    await untilReason(lab, second, 'WaitingForSlot');
    assert.ok(isServing(await nodeOf(lab, second)));
    assert.equal((await nodeOf(lab, first)).metadata.labels?.['windowsmachineconfig.openshift.io/upgrading'], 'true');

    await kubectl(lab, 'annotate', 'node', 'win-1', 'casement.dev/cordoned-');
    await workflowOf(lab, workflowId).cancel();
    await queued;
    assert.equal((await untilReason(lab, first, 'Cancelled')).phase, 'Blocked');
    assert.ok(isServing(await nodeOf(lab, first)));
  });

  it('loses nothing when the WindowsHost of a queued run is deleted, and that run goes on once it has a slot', async () => {
    const [first, second] = [hostAt(lab, 0), hostAt(lab, 1)];
    await runPod(lab, first, 'cart');
    await runPod(lab, second, 'web');
    await spentBudget(lab, 'cart');
    const blocked = await startByHand(temporalClient(lab), 'drain', 'win-1');
    await untilReason(lab, first, 'DrainBlocked');
    const queued = await startByHand(temporalClient(lab), 'drain', 'win-2');
    const { workflow, nodeName, release } = await untilReason(lab, second, 'WaitingForSlot');
    const [since, spec] = [Date.now(), (await recordOf(lab, second))?.spec];
    assert.ok(spec?.id && spec.hostKey && workflow);

    await lab.kube.of(WindowsHosts, 'casement').delete(second.address);
    assert.deepEqual((await untilReason(lab, second, 'WaitingForSlot')).workflow, workflow);
    assert.deepEqual([await serving(), await slotHolders(lab)], [[false, true], [first.address]]);

    await cancel(blocked);
    assert.equal((await queued.result()).outcome, 'drained');
    await untilIdle(lab);
    const rebuilt = await recordOf(lab, second);
    assert.deepEqual([rebuilt?.spec, rebuilt?.status.nodeName, rebuilt?.status.release], [spec, nodeName, release]);
    assert.deepEqual(
      [await serving(), await slotHolders(lab), await pods().get('web')],
      [[true, false], [], undefined],
    );
    assert.deepEqual(eventsOf(second, 'service', since), []);
  });

  it('picks up the node of a terminated run', async () => {
    const host = hostAt(lab, 0);
    await runPod(lab, host, 'cart');
    await spentBudget(lab, 'cart');
    const { workflowId } = await succeed(lab, 'drain', 'win-1', '--detach');
    await untilReason(lab, host, 'DrainBlocked');
    await workflowOf(lab, workflowId).terminate();
    await untilReason(lab, host, 'Serving');
    assert.deepEqual([isServing(await nodeOf(lab, host)), await slotHolders(lab)], [true, []]);
  });

  it('waits while the rollout is paused, unless that is overridden by name', async () => {
    await patchFleet(lab, { rollout: { paused: true } });
    const waiting = succeed(lab, 'drain', 'win-1');
    await untilReason(lab, hostAt(lab, 0), 'RolloutPaused');
    await succeed(lab, 'drain', 'win-2', '--ignore-pause');
    assert.ok(isServing(await nodeOf(lab, hostAt(lab, 0))));
    await patchFleet(lab, { rollout: { paused: false } });
    await waiting;
  });

  it('waits outside the maintenance windows, unless that is overridden by name', async () => {
    const schedule = `0 ${(new Date().getUTCHours() + 12) % 24} * * *`;
    await patchFleet(lab, { rollout: { timeZone: 'UTC', windows: [{ schedule, duration: '1h' }] } });
    const waiting = await startByHand(temporalClient(lab), 'drain', 'win-1');
    await untilReason(lab, hostAt(lab, 0), 'OutsideWindow');
    await succeed(lab, 'drain', 'win-2', '--ignore-window');
    assert.deepEqual(await serving(), [true, false]);
    await patchFleet(lab, { rollout: { windows: null } });
    await waiting.result();
    assert.deepEqual(await serving(), [false, false]);
  });

  it("starts from the Temporal UI's prefilled form, and tells each step on the timeline (needs Chromium)", async function () {
    if (!browser) this.skip();
    await runPod(lab, hostAt(lab, 0), 'web');
    const steps = ['Lock win-1', 'Requesting a slot', 'Cordoning the Node', 'Evicting pods'];
    await drainFromUi(lab, 'win-1', ['win-1 is drained, and stays cordoned', ...steps]);
    assert.deepEqual([await serving(), await pods().get('web')], [[false, true], undefined]);
  });

  it('does not wait for ever on a dead node', async () => {
    const host = hostAt(lab, 1);
    await runPod(lab, host, 'stuck', { terminationGracePeriodSeconds: 2 });
    await runPod(lab, host, 'guarded', { terminationGracePeriodSeconds: 2 });
    await apply(lab.kube, [budget('guarded', 'guarded')]);
    await host.powerOff();
    await untilDown(lab, host);
    assert.match(
      await refuse(lab, 'drain', 'win-2', '--drain-timeout', '4s'),
      /default\/guarded: budget default\/guarded/,
    );
    await succeed(lab, 'drain', 'win-2', '--ignore-budgets');
    assert.ok((await pods().get('stuck'))?.metadata.deletionTimestamp);
  });

  it('drains no node for a restart while more are down than the fleet allows', async () => {
    const [host, since] = [hostAt(lab, 0), Date.now()];
    await patchFleet(lab, { rollout: { maxUnhealthy: 0 }, node: { settleFor: '0s' } });
    const reboot = await startByHand(temporalClient(lab), 'reboot', host.nodeName);
    assert.match((await untilReason(lab, host, 'FleetUnhealthy')).message, /maxUnhealthy \(0\) allows: win-2/);
    assert.deepEqual([await serving(), await slotHolders(lab), eventsOf(host, 'boot', since)], [[true, false], [], []]);
    await patchFleet(lab, { rollout: { maxUnhealthy: 1 } });
    await reboot.result();
    assert.equal(eventsOf(host, 'boot', since).length, 1);
  });
});
