import type { Logger } from 'pino';
import { named } from '../clients/cluster/nodes.js';
import { watch } from '../clients/kube/watch.js';
import { discardFile, staleFiles } from '../clients/pools/files.js';
import type { Pools } from '../clients/pools/pools.js';
import type { Runs } from '../clients/temporal/runs.js';
import { POOL_WORKFLOWS, POOLS_CONFIG_MAP } from '../model/contract/pools.js';
import { needsCleanup } from '../model/pools/record.js';
import { errorMessage } from '../model/util/errors.js';
import { sleepOrAbort } from './service.js';

const CHECK_MS = 3000;
const SWEEP_MS = 10 * 60_000;

/**
 * Deletes the pool files that a terminated `applyPool` left. It waits while any is open, because that run may have
 * waited long for a worker and still need its file.
 */
export async function sweepFiles({ cluster }: Pools, runs: Runs): Promise<void> {
  const stale = await staleFiles(cluster);
  if (stale.length === 0 || (await runs.isAnyOpen(POOL_WORKFLOWS.apply))) return;
  for (const file of stale) await discardFile(cluster, file);
}

/** Starts `tendPool` for each pool whose run ended without cleaning up, and deletes leftover files. */
export async function runPoolCleanup(pools: Pools, runs: Runs, log: Logger, signal: AbortSignal): Promise<void> {
  const { records } = pools;
  const state = { isDue: true, sweptAt: 0 };
  const onEvent = () => (state.isDue = true);
  const watching = watch(records.configMaps, { ...named(POOLS_CONFIG_MAP), signal, onEvent });

  async function check(): Promise<void> {
    state.isDue = false;
    for (const { ref, record } of (await records.list()).filter((pool) => needsCleanup(pool.record))) {
      state.isDue = true;
      // A run that has just ended has also just released its lock, so the record is read again.
      if (!(await runs.isOpenOrContinued(record.run)) && needsCleanup(await records.get(ref))) await runs.tendPool(ref);
    }
  }

  while (!signal.aborted) {
    if (state.isDue) {
      await check().catch((error: unknown) => {
        state.isDue = true;
        if (!signal.aborted) log.warn(`Cannot check for pools that need cleaning up: ${errorMessage(error)}`);
      });
    }
    if (Date.now() - state.sweptAt > SWEEP_MS) {
      state.sweptAt = Date.now();
      await sweepFiles(pools, runs).catch((error: unknown) => {
        if (!signal.aborted) log.warn(`Cannot remove stale pool files: ${errorMessage(error)}`);
      });
    }
    await sleepOrAbort(CHECK_MS, signal);
  }
  await watching;
}
