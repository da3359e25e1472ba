// The pool commands that hold or stop a run.

import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import type { ManagementFlags } from '../../../clients/pools/management.js';
import type { Pools } from '../../../clients/pools/pools.js';
import type { PoolRuns } from '../../../clients/pools/runs.js';
import { CANCELLATION, pausedMessage, type PoolRef } from '../../../model/contract/pools.js';
import { parsePoolInput } from '../../../model/pools/inputs.js';
import type { PoolRecord } from '../../../model/pools/record.js';
import { CasementError } from '../../../model/util/errors.js';
import { usingEngine, withCluster, withTemporal, type EngineFlags } from '../../shared/options.js';
import { usingPools, withManagement, withPoolNamespace, type PoolFlags } from './options.js';

const POLL_MS = 250;
const PATIENCE_MS = 30_000;

type SteerFlags = EngineFlags & ManagementFlags & PoolFlags;

type Run = PoolRecord['run'];

const isAtWork = (run: Run): run is NonNullable<Run> => !!run && (run.action !== 'tend' || !!run.drives);

/** Needs no Temporal, and for a pool that has a record no management cluster either. */
async function pause(pools: Pools, ref: PoolRef): Promise<string> {
  if (!(await pools.records.find(ref))) await pools.get(ref);
  await pools.records.update(ref, { paused: true });
  return pausedMessage(ref);
}

/** True once the run can delete no more. One that Temporal has lost would go on by itself, so the record stops that. */
async function stop({ records }: Pools, runs: PoolRuns, ref: PoolRef): Promise<boolean> {
  const { run } = await records.get(ref);
  if (!isAtWork(run)) return true;
  if (await runs.isOpen(run)) return runs.cancel(run).then(() => false);
  const calledOff = { run: { ...run, drives: undefined }, stopped: CANCELLATION };
  const after = await records.update(ref, (now) => (now.run?.runId === run.runId && now.run.drives ? calledOff : {}));
  return !after.run?.drives;
}

async function cancel(pools: Pools, ref: PoolRef, flags: SteerFlags): Promise<string> {
  if (!isAtWork((await pools.records.get(ref)).run))
    throw new CasementError('NotRunning', `No run is at work on ${ref.pool}.`);
  const clients = await import('../../../clients/pools/runs.js');
  return usingEngine(flags, async (client, cluster) => {
    const runs = new clients.PoolRuns(client, cluster.name);
    for (const end = Date.now() + PATIENCE_MS; Date.now() < end; await sleep(POLL_MS)) {
      if (await stop(pools, runs, ref))
        return `Cancelled. No further machine goes until "casement pool resume ${ref.pool}"`;
    }
    throw new CasementError('StillRunning', 'The run has been asked to stop, and has not yet. Is a worker running?');
  });
}

function steering(name: string, description: string, steer: typeof cancel): Command {
  const command = new Command(name).description(description).argument('<pool>', "the MachineDeployment's name");
  return withPoolNamespace(command).action(async (pool: string, flags: SteerFlags) => {
    const ref = parsePoolInput('pause', { pool, namespace: flags.poolNamespace });
    process.stdout.write(`✔ ${await usingPools(flags, (pools) => steer(pools, ref, flags))}\n`);
  });
}

export function poolSteerCommands(): Command[] {
  return [
    withManagement(withCluster(steering('pause', 'take no further machine out until "pool resume"', pause))),
    withTemporal(steering('cancel', 'stop the run, and spare a machine that is not yet deleted', cancel)),
  ];
}
