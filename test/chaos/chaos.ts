import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../lab/errors.js';
import { variedProfile } from '../../lab/hosts.js';
import type { LabOptions } from '../../lab/lab.js';
import { assertConverged } from '../support/converged.js';
import { fleetStatus, hostAt, MINUTES } from '../support/engine.js';
import { casement, deployWorkload, leftovers, readyPods, workload, type Lab, type LabHost } from '../support/lab.js';
import { startReferee } from '../support/referee.js';
import { startActions, type Stage } from './actions.js';
import { LISTABLE, scheduleOf } from './schedule.js';
import { Wishes } from './wishes.js';

/** Time for a host that has failed a few times running to sit out its backoff. */
const CONVERGE_MS = 10 * MINUTES;
const LOOK_EVERY_MS = 1000;
const SHOP = workload({ replicas: 4, minAvailable: 2 });

/** Services are slow enough for faults to land in mid-switch. The last listable host must restart to join. */
export const CHAOS_LAB: Omit<LabOptions, 'dir'> = {
  hosts: [
    ...LISTABLE.map((index) => ({
      ...variedProfile(index + 1),
      containersInstalled: index !== LISTABLE.at(-1),
      timings: { serviceStopMs: 500, serviceStartMs: 500 },
    })),
    {},
  ],
  engine: false,
  temporalOnDisk: true,
  resumableWatches: true,
};

export interface ChaosOptions {
  seed: number;
  minutes: number;
  say: (line: string) => void;
}

/** Waits, and fails as soon as a promise is broken. */
async function watchUntil({ lab, referee }: Stage, isOver: () => boolean | Promise<boolean>): Promise<void> {
  for (; ; await sleep(LOOK_EVERY_MS, undefined, { signal: lab.signal })) {
    const over = await isOver();
    const breaches = referee.breaches();
    if (breaches.length > 0) throw new Error(`A promise was broken:\n${breaches.join('\n')}`);
    if (over) return;
  }
}

async function assertSettled({ lab, wishes }: Stage): Promise<void> {
  await assertConverged(lab, wishes.listed, wishes.release.kubernetes);
  for (const host of lab.hosts.filter((one) => !wishes.listed.includes(one))) {
    // The owner has a file in C:\k.
    assert.equal(leftovers(host).join(), 'folder C:\\k', `${host.nodeName} has ${leftovers(host).join(', ')}`);
  }
}

/** A fault can fail a node on a good release. The rollout then rightly halts until someone says to try again. */
async function retryIfHalted({ lab }: Stage, say: ChaosOptions['say']): Promise<void> {
  const { halt } = await fleetStatus(lab);
  if (!halt) return;
  say(`rollout retry, after: ${halt.message}`);
  await casement(lab, 'rollout', 'retry');
}

async function untilPasses(stage: Stage, check: () => Promise<void>): Promise<void> {
  const deadline = Date.now() + CONVERGE_MS;
  await watchUntil(stage, async () => {
    const complaint = await check().then(() => undefined, messageOf);
    if (complaint === undefined || Date.now() < deadline) return complaint === undefined;
    throw new Error(`The fleet did not converge in ${CONVERGE_MS / MINUTES} minutes: ${complaint}`);
  });
}

async function assertWorkloadRuns(lab: Lab): Promise<void> {
  assert.equal((await readyPods(lab, SHOP)).length, SHOP.replicas, 'the workload lacks pods');
}

/** Takes a new lab made from `CHAOS_LAB`. Throws if a promise is broken, or if the fleet does not converge. */
export async function runChaos(lab: Lab, { seed, minutes, say }: ChaosOptions) {
  const referee = await startReferee(lab, { budget: SHOP, neverListed: lab.hosts.slice(LISTABLE.length) });
  const stage = { lab, referee, wishes: new Wishes(lab), proxy: await lab.startApiProxy() };
  await stage.wishes.begin();
  const actions = await startActions(stage);
  await untilPasses(stage, () => assertSettled(stage));
  await deployWorkload(lab, SHOP);
  await untilPasses(stage, () => assertWorkloadRuns(lab));

  const began = Date.now();
  const log = (line: string) => say(`${new Date().toISOString().slice(11, 19)}  ${line}`);
  const steps = scheduleOf(seed, minutes * MINUTES);
  for (const { atMs, action, hosts } of steps) {
    await watchUntil(stage, () => Date.now() >= began + atMs);
    const detail = await actions[action](...(hosts.map((index) => hostAt(lab, index)) as [LabHost, LabHost]));
    log(typeof detail === 'string' ? `${action}: ${detail}` : action);
  }

  const healed = Date.now();
  log('Every fault is healed; waiting for the fleet to converge');
  await untilPasses(stage, async () => {
    await retryIfHalted(stage, log);
    await assertSettled(stage);
    await assertWorkloadRuns(lab);
  });
  assert.deepEqual(referee.leakedSecrets(), []);
  return { steps: steps.length, outages: referee.outages.length, convergedInMs: Date.now() - healed };
}
