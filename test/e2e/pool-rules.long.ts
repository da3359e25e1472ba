import assert from 'node:assert/strict';
import { retryingConflicts } from '../../clients/kube/errors.js';
import { Nodes, PodDisruptionBudgets, Pods, WindowsFleets } from '../../clients/kube/resources.js';
import { apply, namespace } from '../../lab/cluster/apply.js';
import { follow } from '../../lab/judges/follow.js';
import { isServing } from '../../lab/judges/judge.js';
import { CLUSTER } from '../../lab/names.js';
import { holds } from '../../lab/pools/controllers/status.js';
import type { Machine } from '../../lab/pools/objects.js';
import { IMAGES } from '../../lab/programs/images.js';
import { MINUTES, slotHolders, succeed } from '../support/engine.js';
import { eventually, useLab } from '../support/lab.js';
import { cordoned, deploymentOf, strategyOf, survivors, uidsOf } from '../support/pool-state.js';
import { endOf, startPool, untilSays } from '../support/pool-runs.js';
import { createPool, machinesOfPool, poolObjects, untilPoolServes } from '../support/pools.js';
import { temporalClient } from '../support/temporal.js';

const HOOK = 'pre-drain.delete.hook.machine.cluster.x-k8s.io/backup';
const LAST_HOOK = 'pre-terminate.delete.hook.machine.cluster.x-k8s.io/disks';
const DRAIN_LABEL = 'cluster.x-k8s.io/drain';
const SURGING = { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } };

describe("machine pools under Cluster API's rules", function () {
  this.timeout(3 * MINUTES);
  const lab = useLab({ hosts: 0, pools: { apiVersion: 'v1beta2' } });
  const start = (type: string, input = {}) => startPool(temporalClient(lab), type, { pool: 'workers', ...input });
  const end = async (type: string, input = {}) => endOf(await start(type, input));
  const patchPool = (spec: object) => poolObjects(lab).deployments.patch('workers', { spec });
  const pods = () => lab.kube.of(Pods, 'shop');
  const annotate = ({ metadata }: Machine, annotations: object) =>
    poolObjects(lab).machines.patch(metadata.name, { metadata: { annotations } });
  const running = async () =>
    (await pods().list()).flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.name));

  /** A pool of one machine, with these pods on it. */
  async function poolWithPods(name: string, labelsByPod: Record<string, object>): Promise<Machine> {
    const [machine] = await createPool(lab, { name, replicas: 1 });
    assert.ok(machine);
    for (const { metadata } of await pods().list()) await pods().delete(metadata.name, { gracePeriodSeconds: 0 });
    const spec = { nodeName: machine.status?.nodeRef?.name, containers: [{ name: 'main', image: IMAGES.web }] };
    for (const [pod, labels] of Object.entries(labelsByPod))
      await eventually('a pod is made', () => pods().create({ metadata: { name: pod, labels: { ...labels } }, spec }));
    await eventually('they run', async () => (await pods().list()).every(({ status }) => status?.phase === 'Running'));
    return machine;
  }
  const emptying = (pool: string) => start('scalePool', { pool, replicas: 0, drain: { evictUnmanaged: true } });

  function meetGate({ metadata: { name } }: Machine) {
    const { machines } = poolObjects(lab);
    const met = { type: 'Proved', status: 'True', reason: 'Proved', message: '' };
    return retryingConflicts(async () => {
      const machine = (await machines.get(name)) as Machine;
      const conditions = [
        ...(machine.status?.conditions ?? []),
        { ...met, lastTransitionTime: new Date().toISOString() },
      ];
      await machines.replace({ ...machine, status: { ...machine.status, conditions } }, 'status');
    });
  }

  before(async () => {
    await lab.kube.of(WindowsFleets, 'casement').delete('default');
    await apply(lab.kube, [namespace('shop')]);
    await createPool(lab, { replicas: 2, entries: 3 });
    await patchPool({ rollout: { strategy: SURGING } });
  });

  it('makes the replacement first where the strategy allows no machine to be unavailable', async () => {
    const before = await uidsOf(lab);
    const counts = { fewest: Infinity, most: 0 };
    const watch = await follow(
      lab.kube.of(Nodes),
      {},
      {
        observe(all) {
          const nodes = all.filter(({ metadata }) => metadata.name.startsWith('workers'));
          counts.fewest = Math.min(counts.fewest, nodes.filter(isServing).length);
          counts.most = Math.max(counts.most, nodes.length);
        },
      },
    );
    const ending = await end('upgradePool', { flavor: 'second' });
    await watch.stop();
    assert.deepEqual([ending, counts, await survivors(lab, before)], ['done', { fewest: 2, most: 3 }, 0]);
    await untilPoolServes(lab, 'workers', { replicas: 2 });
    assert.deepEqual([await strategyOf(lab), await slotHolders(lab)], [SURGING, []]);
  });

  it('loses no machine to a template whose readiness gate is never met, says so, and rolls back', async () => {
    for (const machine of await machinesOfPool(lab, 'workers')) await meetGate(machine);
    await patchPool({ template: { spec: { readinessGates: [{ conditionType: 'Proved' }] } } });
    const before = await uidsOf(lab);
    const upgrade = await start('upgradePool', { flavor: 'gated' });
    await untilSays(upgrade, 'Proved: Condition not yet reported');
    const available = (await machinesOfPool(lab, 'workers')).filter(({ status = {} }) => holds(status, 'Available'));
    const [report] = (await succeed(lab, 'pool', 'status', 'workers')).pools;
    assert.deepEqual([available.length, report.replicas, report.available, report.ready], [2, 2, 2, 2]);

    assert.equal(await end('rollbackPool'), 'done');
    assert.deepEqual([await uidsOf(lab), (await deploymentOf(lab))?.spec.replicas], [before, 2]);
    await patchPool({ template: { spec: { readinessGates: null } } });
  });

  it('drains by the drain label and the MachineDrainRules, in their order', async () => {
    const rule = (name: string, drain: object, selectors: object) =>
      poolObjects(lab).drainRules.create({ metadata: { name }, spec: { drain, ...selectors } });
    const app = (name: string) => ({ selector: { matchLabels: { app: name } } });
    const inShop = { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'shop' } } };
    await rule('a-elsewhere', { behavior: 'Skip' }, { machines: [app('none')] });
    await rule('b-agent', { behavior: 'Skip' }, { pods: [{ ...app('agent'), ...inShop }] });
    await rule('c-store', { behavior: 'Drain', order: 5 }, { pods: [app('store')] });
    await poolWithPods('ruled', {
      agent: { app: 'agent' },
      job: { [DRAIN_LABEL]: 'wait-completed' },
      skipped: { [DRAIN_LABEL]: 'skip' },
      store: { app: 'store' },
      web: {},
    });
    const run = await emptying('ruled');
    await eventually('the drain has begun', async () => !(await running()).includes('web'));
    assert.deepEqual(await running(), ['agent', 'job', 'skipped', 'store']);
    await untilSays(run, 'shop/job');
    await pods().patch('job', { status: { phase: 'Succeeded' } }, 'status');
    assert.equal(await endOf(run), 'done');
    assert.deepEqual([await uidsOf(lab, 'ruled'), (await running()).includes('store')], [[], false]);
  });

  it('evicts nothing until the pre-drain hooks are gone, and then keeps a budget past the drain timeout', async () => {
    const machine = await poolWithPods('hooked', { web: { app: 'web' } });
    await poolObjects(lab).deployments.patch('hooked', {
      spec: { template: { spec: { deletion: { nodeDrainTimeoutSeconds: 1 } } } },
    });
    await annotate(machine, { [HOOK]: 'backup', [LAST_HOOK]: 'disks' });
    const run = await emptying('hooked');
    await untilSays(run, HOOK);
    assert.deepEqual([await running(), await cordoned(lab)], [['web'], 0]);

    const budgets = lab.kube.of(PodDisruptionBudgets, 'shop');
    const spec = { selector: { matchLabels: { app: 'web' } }, minAvailable: 1 };
    await budgets.create({ metadata: { name: 'web' }, spec });
    await annotate(machine, { [HOOK]: null });
    await untilSays(run, 'budget shop/web');
    const waiting = await poolObjects(lab).machines.get(machine.metadata.name);
    assert.deepEqual([await running(), waiting?.status?.deletion?.nodeDrainStartTime], [['web'], undefined]);
    await budgets.delete('web');
    await untilSays(run, LAST_HOOK);
    assert.deepEqual([await running(), (await slotHolders(lab)).length], [[], 1]);
    await annotate(machine, { [LAST_HOOK]: null });
    assert.deepEqual([await endOf(run), await uidsOf(lab, 'hooked')], ['done', []]);
  });

  it('evicts nothing from a machine that is excluded from draining, and waits for its volumes', async () => {
    const machine = await poolWithPods('excluded', { web: {} });
    await annotate(machine, { 'machine.cluster.x-k8s.io/exclude-node-draining': '' });
    const status = { volumesAttached: [{ name: 'kubernetes.io/csi/disks^one', devicePath: '' }] };
    await lab.kube.of(Nodes).patch(machine.status?.nodeRef?.name ?? '', { status }, 'status');
    const run = await emptying('excluded');
    await untilSays(run, 'disks^one');
    assert.deepEqual(await running(), ['web']);
    await annotate(machine, { 'machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach': '' });
    assert.deepEqual([await endOf(run), await uidsOf(lab, 'excluded')], ['done', []]);
  });

  it("deletes no machine of a ClusterClass cluster unless it is of the control plane's exact version", async () => {
    const topology = { classRef: { name: 'standard' }, version: lab.info.pools?.controlPlaneVersion };
    await poolObjects(lab).clusters.patch(CLUSTER, { spec: { topology } });
    const before = await uidsOf(lab);
    assert.match(
      await end('upgradePool', { flavor: 'skewed', timeout: '10s' }),
      /^VersionSkew: .*ControlPlaneVersionSkew/,
    );
    assert.deepEqual(await uidsOf(lab), before);
  });
});
