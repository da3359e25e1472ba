// The commands that pause a pool, and cancel its run.

import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import type { Pools } from '../../../clients/pools/pools.js';
import type { Runs } from '../../../clients/temporal/runs.js';
import { CANCELLATION, pausedMessage, type PoolRef } from '../../../model/contract/pools.js';
import { parsePoolInput } from '../../../model/pools/inputs.js';
import { onlyCleansUp } from '../../../model/pools/record.js';
import { CasementError } from '../../../model/util/errors.js';
import { usingClusterAndTemporal, withCluster, withTemporal, type ClusterFlags } from '../../common/options.js';
import { usingPools, withManagement, withPoolNamespace, type PoolFlags } from './options.js';

const POLL_MS = 250;
const CANCEL_TIMEOUT_MS = 30_000;

type Flags = ClusterFlags & PoolFlags;

/** Records the pause. It needs no Temporal, and no management cluster either if the pool already has a record. */
async function pause(pools: Pools, ref: PoolRef): Promise<string> {
  if (!(await pools.records.find(ref))) await pools.get(ref);
  await pools.records.update(ref, { paused: true });
  return pausedMessage(ref);
}

/** Asks the run to stop, and returns true once it can delete no more machines. */
async function stop({ records }: Pools, runs: Runs, ref: PoolRef): Promise<boolean> {
  const { run } = await records.get(ref);
  if (!run || onlyCleansUp(run)) return true;
  if (await runs.isOpenOrContinued(run)) return runs.cancel(run).then(() => false);
  // `tendPool` would continue a run that Temporal has lost, so stop that in the record.
  const cancelled = { run: { ...run, ownsOperation: undefined }, stopped: CANCELLATION };
  const after = await records.update(ref, (now) =>
    now.run?.runId === run.runId && now.run.ownsOperation ? cancelled : {},
  );
  return !after.run?.ownsOperation;
}

async function cancel(pools: Pools, ref: PoolRef, flags: Flags): Promise<string> {
  const { run } = await pools.records.get(ref);
  if (!run || onlyCleansUp(run))
    throw new CasementError('NotRunning', `No workflow is changing pool ${ref.pool}, so there is nothing to cancel.`);
  const clients = await import('../../../clients/temporal/runs.js');
  return usingClusterAndTemporal(flags, async (client, cluster) => {
    const runs = new clients.Runs(client, cluster.name);
    for (const end = Date.now() + CANCEL_TIMEOUT_MS; Date.now() < end; await sleep(POLL_MS)) {
      if (await stop(pools, runs, ref))
        return `Cancelled. No more machines are deleted until you run "casement pool resume ${ref.pool}"`;
    }
    const cause = `The run on pool ${ref.pool} was asked to stop, but has not stopped yet.`;
    throw new CasementError('StillRunning', `${cause} Check that a worker is running.`);
  });
}

function control(name: string, description: string, work: typeof cancel): Command {
  const command = new Command(name).description(description).argument('<pool>', "the MachineDeployment's name");
  return withPoolNamespace(command).action(async (pool: string, flags: Flags) => {
    const ref = parsePoolInput('pause', { pool, namespace: flags.poolNamespace });
    process.stdout.write(`✔ ${await usingPools(flags, (pools) => work(pools, ref, flags))}\n`);
  });
}

export function poolControlCommands(): Command[] {
  return [
    withManagement(withCluster(control('pause', 'delete no more machines until "pool resume"', pause))),
    withTemporal(control('cancel', 'stop the run, and return a machine that is not yet deleted to service', cancel)),
  ];
}
