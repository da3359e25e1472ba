// A machine pool's part in a chaos run: what its operator does, and what must hold meanwhile and afterwards.

import assert from 'node:assert/strict';
import { Nodes } from '../../clients/kube/resources.js';
import { follow } from '../../lab/judges/follow.js';
import type { LabOptions } from '../../lab/lab.js';
import type { Machine } from '../../lab/pools/objects.js';
import { textAt } from '../../model/pools/fields.js';
import { slotHolders } from '../support/engine.js';
import { casement, isServing, type Lab } from '../support/lab.js';
import { deploymentOf, HOLDER, strategyOf } from '../support/pool-state.js';
import { startPool } from '../support/pool-runs.js';
import { createPool, imageName, machinesOfPool, POOL_VERSIONS, poolObjects } from '../support/pools.js';
import { temporalClient } from '../support/temporal.js';
import { Dice } from './dice.js';

const POOL = 'workers';
const [FEWEST, MOST] = [2, 3];
/** Machines of this image never join. */
const BROKEN_IMAGE = imageName('v1.33.0');
const STRATEGY = { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } };
const WEIGHTS = { scale: 3, upgrade: 4, 'broken-upgrade': 1, pause: 1, resume: 3, rollback: 2 };

export const POOL_LAB: Pick<LabOptions, 'pools'> = { pools: { apiVersion: 'v1beta2' } };

export interface PoolStep {
  atMs: number;
  action: keyof typeof WEIGHTS;
  /** For `scale`. */
  replicas: number;
}

/** It depends on the seed alone, and a longer run begins as a shorter one does. */
export function poolScheduleOf(seed: number, forMs: number): PoolStep[] {
  const dice = new Dice(-seed - 1);
  const steps: PoolStep[] = [];
  for (let atMs = dice.between(5000, 30_000); atMs < forMs; atMs += dice.between(10_000, 50_000))
    steps.push({ atMs, action: dice.weighted(WEIGHTS), replicas: dice.between(FEWEST, MOST) });
  return steps;
}

function workflowOf({ atMs, action, replicas }: PoolStep): [string, object] {
  const workflows: Record<PoolStep['action'], [string, object]> = {
    scale: ['scalePool', { replicas }],
    upgrade: ['upgradePool', { flavor: `flavor-${atMs}`, image: imageName(POOL_VERSIONS.current) }],
    'broken-upgrade': ['upgradePool', { image: BROKEN_IMAGE, timeout: '20s' }],
    pause: ['pausePool', {}],
    resume: ['resumePool', {}],
    rollback: ['rollbackPool', {}],
  };
  return workflows[action];
}

/** The limit over hosts and pools together is the referee's to judge. */
async function watchPool(lab: Lab) {
  const breaches = new Set<string>();
  const nodes = await follow(
    lab.kube.of(Nodes),
    {},
    {
      observe(all) {
        const serving = all.filter((node) => node.metadata.name.startsWith(`${POOL}-`) && isServing(node));
        if (serving.length < FEWEST)
          breaches.add(`only ${serving.length} nodes of the pool served, though its maxUnavailable is 0`);
      },
    },
  );
  const machines = await follow<Machine>(
    poolObjects(lab).machines,
    {},
    {
      observe(all) {
        const going = all.filter(({ metadata }) => metadata.deletionTimestamp).map(({ metadata }) => metadata.name);
        if (going.length > 1) breaches.add(`${going.join(', ')} were being deleted at once`);
        if (all.length > MOST + 1)
          breaches.add(`the pool had ${all.length} machines, which is more than its surge allows`);
      },
    },
  );
  return { breaches: () => [...breaches], stop: () => Promise.all([nodes.stop(), machines.stop()]) };
}

async function assertSettled(lab: Lab): Promise<void> {
  const [deployment, machines] = [await deploymentOf(lab), await machinesOfPool(lab, POOL)];
  const { replicas = 0 } = deployment?.spec ?? {};
  assert.ok(replicas >= FEWEST && replicas <= MOST, `the pool has ${replicas} replicas`);
  assert.deepEqual(await strategyOf(lab), STRATEGY);
  assert.ok(!(await slotHolders(lab)).includes(HOLDER), 'the pool holds a slot');
  const nodes = (await lab.kube.of(Nodes).list()).filter(isServing);
  const isSettled = ({ metadata, spec, status }: Machine) =>
    !Object.keys(metadata.annotations ?? {}).some((key) => /casement|delete-machine/.test(key)) &&
    ['UpToDate', 'Available'].every((type) =>
      status?.conditions?.some((one) => one.type === type && one.status === 'True'),
    ) &&
    nodes.some((node) => node.spec?.providerID === spec.providerID);
  assert.deepEqual(machines.map(isSettled), Array(replicas).fill(true), 'not every machine of the pool serves');
}

/** Makes the pool in a lab with `POOL_LAB`, and begins to watch it. */
export async function startPoolChaos(lab: Lab) {
  await createPool(lab, { replicas: FEWEST, entries: MOST + 1 });
  await poolObjects(lab).deployments.patch(POOL, { spec: { rollout: { strategy: STRATEGY } } });
  const start = (type: string, input: object) => startPool(temporalClient(lab), type, { pool: POOL, ...input });
  return {
    ...(await watchPool(lab)),

    /** Only starts the run, which the engine may rightly refuse while another is at work. */
    async act(step: PoolStep): Promise<string> {
      const [type, input] = workflowOf(step);
      await start(type, input);
      return `${type} ${JSON.stringify(input)}`;
    },

    /** Does what an operator would about a pool that is paused, stopped or on the broken image. Call it until the pool has settled. */
    async repair(): Promise<void> {
      const [report] = (JSON.parse((await casement(lab, 'pool', 'status', '-o', 'json')).stdout) as { pools: object[] })
        .pools;
      const { paused, run, operation, ownStrategy } = report as Record<string, unknown>;
      const isAtWork = run !== undefined && !textAt(run, 'workflowId')?.endsWith('/tend');
      if (paused) await start('resumePool', {});
      else if (isAtWork) return;
      else if (textAt(report, 'image') === BROKEN_IMAGE) await start('rollbackPool', {});
      else if (operation ?? ownStrategy) await start('resumePool', {});
    },

    assertSettled: () => assertSettled(lab),
  };
}
