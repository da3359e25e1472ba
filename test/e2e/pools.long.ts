import assert from 'node:assert/strict';
import { Leases, Nodes, PodDisruptionBudgets, Pods, WindowsFleets } from '../../clients/kube/resources.js';
import { CLUSTER } from '../../lab/names.js';
import { IMAGES } from '../../lab/programs/images.js';
import { textAt, valueAt } from '../../model/pools/fields.js';
import { MINUTES, refuse, slotHolders, succeed, untilIdle } from '../support/engine.js';
import { casement, deployWorkload, eventually, isServing, judge, readyPods, useLab, workload } from '../support/lab.js';
import {
  cordoned,
  deletionsSince,
  deploymentOf,
  GUIDE_STRATEGY,
  guideFile,
  HOLDER,
  strategyOf,
  survivors,
  uidsOf,
} from '../support/pool-state.js';
import { endOf, startPool, untilSays } from '../support/pool-runs.js';
import {
  createPool,
  holdServers,
  imageName,
  POOL_VERSIONS,
  poolObjects,
  powerOffNode,
  setControlPlaneVersion,
  untilPoolServes,
} from '../support/pools.js';
import { cancel, temporalClient } from '../support/temporal.js';

const MISMATCHED = imageName('v1.33.0');
const { next } = POOL_VERSIONS;

function troubles(this: Mocha.Suite, apiVersion: 'v1beta1' | 'v1beta2') {
  this.timeout(5 * MINUTES);
  const lab = useLab({ hosts: 0, pools: { apiVersion } });
  const start = (type: string, input = {}) => startPool(temporalClient(lab), type, { pool: 'workers', ...input });
  const end = async (type: string, input = {}) => endOf(await start(type, input));

  before(async () => {
    await lab.kube.of(WindowsFleets, 'casement').delete('default');
    await createPool(lab, { replicas: 2, entries: 4, version: next });
  });

  it('never picks a second machine after a killed worker, a lost Lease and an empty Temporal', async () => {
    const [before, since, watch, letGo] = [await uidsOf(lab), Date.now(), await judge(lab), holdServers(lab)];
    await start('upgradePool', { flavor: 'second' });
    await eventually('a machine has been deleted', () => deletionsSince(lab, since) === 1);
    await lab.workers.at(-1)?.kill();
    await lab.kube.of(Leases, 'casement').delete('casement-slots');
    await lab.replaceTemporal();
    await lab.startWorker();
    await untilSays(temporalClient(lab).workflow.getHandle(`${CLUSTER}/${HOLDER}/tend`), 'Waiting for workers-');
    assert.deepEqual([await survivors(lab, before), (await succeed(lab, 'rollout', 'status')).slots], [1, [HOLDER]]);
    letGo();
    await untilIdle(lab);
    assert.deepEqual(
      [await survivors(lab, before), deletionsSince(lab, since), await strategyOf(lab)],
      [0, 2, GUIDE_STRATEGY],
    );
    assert.deepEqual([watch.verdict().breaches, await slotHolders(lab)], [[], []]);
  });

  it("halts on a replacement that never joins, with the provider's words, and rolls back", async () => {
    const [before, watch] = [await uidsOf(lab), await judge(lab)];
    const halted = await end('upgradePool', { image: MISMATCHED, timeout: '8s' });
    const servers = await poolObjects(lab).hcsMachines.list();
    const stuck = servers.find((server) => valueAt(server, 'spec.imageName') === MISMATCHED);
    const words = textAt(stuck, 'status.conditions.0.message')?.replace(/\.$/, '') ?? 'the provider said nothing';
    assert.ok(halted.startsWith('ReplacementMissing') && halted.includes(words), halted);
    assert.deepEqual(
      [await survivors(lab, before), valueAt(await strategyOf(lab), 'type'), await slotHolders(lab)],
      [1, 'OnDelete', [HOLDER]],
    );
    const { stdout } = await casement(lab, 'pool', 'status');
    assert.match(stdout, /Entries: +2 of 4 free[^]*Stopped: +The upgrade[^]*Slot: +held[^]*False .*HCSMachine says/);
    assert.match(await end('scalePool', { replicas: 1 }), /^MidRollout/);

    assert.equal(await end('rollbackPool'), 'done');
    await untilPoolServes(lab, 'workers');
    assert.deepEqual(
      [await survivors(lab, before), await strategyOf(lab), await slotHolders(lab)],
      [1, GUIDE_STRATEGY, []],
    );
    assert.deepEqual(watch.verdict().breaches, []);
  });

  it('lets a disruption budget hold, and leaves the node as it was after a deadline and a cancellation', async () => {
    const pinned = workload({ name: 'pinned', replicas: 2, minAvailable: 2 });
    await deployWorkload(lab, pinned, 'linux');
    await eventually('its pods are ready', async () => (await readyPods(lab, pinned)).length === 2);
    const before = await uidsOf(lab);
    const untouched = async () =>
      assert.deepEqual([await survivors(lab, before), await cordoned(lab), await slotHolders(lab)], [2, 0, []]);
    assert.match(
      await end('scalePool', { replicas: 0, drain: { timeout: '1s' } }),
      /^DrainBlocked: .*budget \S*pinned allows no/,
    );
    await untouched();

    const blocked = await start('upgradePool', { flavor: 'third' });
    await untilSays(blocked, 'even with all of its pods healthy');
    await untouched();
    // With a pod that never starts, the budget might allow a disruption later, so the drain begins.
    const spec = { schedulerName: 'none', containers: [{ name: 'main', image: IMAGES.web }] };
    await lab.kube
      .of(Pods, pinned.namespace)
      .create({ metadata: { name: 'spare', labels: { app: pinned.name } }, spec });
    await eventually('the node is cordoned', async () => (await cordoned(lab)) === 1);
    await untilSays(blocked, 'Cannot evict');
    assert.match(await end('scalePool', { replicas: 3 }), /^PoolBusy/);
    assert.equal((await casement(lab, 'pool', 'cancel', 'workers')).code, 0);
    assert.equal(await endOf(blocked), 'CancelledFailure');
    await untouched();
    assert.equal(valueAt(await strategyOf(lab), 'type'), 'OnDelete');
    await lab.kube.of(PodDisruptionBudgets, pinned.namespace).delete(pinned.name);
  });

  it('keeps the slot of a terminated run until the replacement serves, and deletes no more until resumed', async () => {
    const [before, letGo] = [await uidsOf(lab), holdServers(lab)];
    const resumed = await start('resumePool');
    await eventually('a machine has gone', async () => (await survivors(lab, before)) === 1);
    assert.match(await refuse(lab, 'rollout', 'release-slot', 'workers'), /is at work on workers/);
    await resumed.terminate();
    await untilSays(temporalClient(lab).workflow.getHandle(`${CLUSTER}/${HOLDER}/tend`), 'Waiting for workers-');
    assert.deepEqual(await slotHolders(lab), [HOLDER]);
    letGo();
    await untilIdle(lab);
    assert.deepEqual([await survivors(lab, before), await slotHolders(lab)], [1, []]);

    assert.equal(await end('pausePool'), 'paused');
    const paused = await start('upgradePool');
    await untilSays(paused, 'The pool is paused');
    assert.deepEqual([await survivors(lab, before), await cordoned(lab)], [1, 0]);
    assert.deepEqual([await end('resumePool'), await endOf(paused)], ['resumed', 'done']);
    assert.deepEqual([await survivors(lab, before), await strategyOf(lab)], [0, GUIDE_STRATEGY]);
  });

  it('applies an edited file to the pool by scaling and upgrading, and the same file again not at all', async () => {
    const [before, watch] = [await uidsOf(lab), await judge(lab)];
    const file = guideFile(lab, { flavorName: 'edited' }, { replicas: 1 }, { version: next });
    await succeed(lab, 'pool', 'apply', file);
    await untilPoolServes(lab, 'workers', { replicas: 1 });
    const [server] = await poolObjects(lab).hcsMachines.list();
    assert.deepEqual(
      [await survivors(lab, before), valueAt(server, 'spec.flavorName'), watch.verdict().breaches],
      [0, 'edited', []],
    );
    const [after, templates] = [await deploymentOf(lab), await poolObjects(lab).templates.list()];
    assert.equal((await succeed(lab, 'pool', 'apply', file)).outcome, 'unchanged');
    assert.deepEqual([await deploymentOf(lab), await poolObjects(lab).templates.list()], [after, templates]);
  });

  it("scales and upgrades another provider's pool, a dead machine first, and behind a slot that is kept", async () => {
    const [first, second] = await createPool(lab, { name: 'plain', provider: 'plain', replicas: 2 });
    await powerOffNode(lab, first?.status?.nodeRef?.name ?? '');
    await eventually('it is down', async () =>
      (await lab.kube.of(Nodes).list()).every(
        (node) => node.metadata.name !== first?.status?.nodeRef?.name || !isServing(node),
      ),
    );
    assert.equal(await end('scalePool', { pool: 'plain', replicas: 1, drain: { gracePeriod: '1s' } }), 'done');
    assert.deepEqual(await uidsOf(lab, 'plain'), [second?.metadata.uid]);

    assert.match(await end('upgradePool', { pool: 'plain', image: 'other' }), /name the copy with --template/);
    const letGo = holdServers(lab);
    assert.match(await end('upgradePool', { flavor: 'stuck', timeout: '20s' }), /^ReplacementMissing/);
    await setControlPlaneVersion(lab, 'v1.35.0');
    const queued = await start('upgradePool', { pool: 'plain', kubernetesVersion: 'v1.35.0' });
    await untilSays(queued, 'Waiting for a slot');
    await cancel(queued);
    assert.equal((await casement(lab, 'rollout', 'release-slot', HOLDER)).code, 0);
    assert.deepEqual(await slotHolders(lab), []);
    letGo();
    assert.equal(await end('resumePool', { pool: 'plain' }), 'done');
    await untilPoolServes(lab, 'plain', { replicas: 1, version: 'v1.35.0' });
  });
}

for (const apiVersion of ['v1beta1', 'v1beta2'] as const) {
  describe(`machine pools in trouble, on ${apiVersion}`, function () {
    troubles.call(this, apiVersion);
  });
}
