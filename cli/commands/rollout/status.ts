import { Command } from 'commander';
import type { Pools } from '../../../clients/pools/pools.js';
import type { PoolRecords } from '../../../clients/pools/records.js';
import { isPaused } from '../../../model/api/fleet.js';
import { displayName, type HostRecord } from '../../../model/api/host.js';
import { isOnProbation } from '../../../model/api/operation.js';
import { parsePoolHolder, poolHolder } from '../../../model/contract/pools.js';
import { keepsSlot } from '../../../model/pools/record.js';
import { fleetSlotLimit, isUpToDate } from '../../../model/reconcile/host-state.js';
import { currentHalt } from '../../../model/rollout/halt.js';
import { currentRollout } from '../../../model/rollout/rollout.js';
import { computeStatus } from '../../../model/status/status.js';
import { listSome } from '../../../model/util/text.js';
import { withCluster, withOutput, type ClusterFlags, type OutputFlags } from '../../common/options.js';
import { print, printJson } from '../../common/output.js';
import { usingPools } from '../pool/options.js';

/** Lists the pools that hold a slot. A slot that was granted to a run that had just ended counts as free. */
async function poolSlots(records: PoolRecords, holders: string[]): Promise<string[]> {
  const refs = holders.flatMap((holder) => parsePoolHolder(holder) ?? []);
  const held = await Promise.all(
    refs.map(async (ref) => (keepsSlot(await records.find(ref)) ? [poolHolder(ref)] : [])),
  );
  return held.flat().sort();
}

export async function readRollout({ cluster, records }: Pools) {
  const snapshot = await cluster.snapshot();
  const { condition, hosts } = computeStatus(snapshot);
  const names = (keep: (host: HostRecord) => unknown) =>
    hosts.flatMap(({ host }) => (keep(host) ? displayName(host) : [])).sort();
  const pools = await poolSlots(records, snapshot.slotHolders);
  const maxUnavailable = fleetSlotLimit(snapshot);
  const slots = [...names(({ name }) => snapshot.slotHolders.includes(name)), ...pools];
  // A cluster that has pools but no WindowsFleet has only its slots to show.
  const missing = snapshot.frozen.find(({ reason }) => reason === 'FleetMissing');
  if (missing && (pools.length > 0 || (await records.list()).length > 0))
    return { reason: missing.reason, message: missing.message, maxUnavailable, slots };

  const desired = snapshot.desired ?? (await cluster.settings.desiredConfig());
  const rollout = currentRollout(desired);
  return {
    release: desired.release.name,
    target: rollout.target,
    lastGood: desired.fleet.status.lastGood?.release.name,
    reason: condition.reason,
    message: condition.message,
    paused: isPaused(desired.fleet),
    halt: currentHalt(desired),
    maxUnavailable,
    slots,
    canaries: names(({ name }) => rollout.canaries?.includes(name)),
    upToDate: names((host) => !host.spec.retired && isUpToDate(host, desired)),
    remaining: names((host) => !host.spec.retired && !isUpToDate(host, desired)),
    onProbation: names(isOnProbation),
    failed: names(({ status }) => status.lastFailure ?? status.phase === 'Failed'),
  };
}

function formatRollout(rollout: Awaited<ReturnType<typeof readRollout>>): string[] {
  const list = (names: string[] = []) => listSome(names, 8);
  const holders = list(rollout.slots);
  const rows = {
    Release: rollout.release && `${rollout.release} (target ${rollout.target})`,
    'Last good': rollout.lastGood,
    State: `${rollout.reason}: ${rollout.message}`,
    Slots: `${rollout.slots.length} of ${rollout.maxUnavailable} in use${holders && `, by ${holders}`}`,
    Canaries: list(rollout.canaries),
    'Up to date': list(rollout.upToDate),
    Remaining: list(rollout.remaining),
    Probation: list(rollout.onProbation),
    Failed: list(rollout.failed),
  };
  return Object.entries(rows).flatMap(([label, text]) => (text ? `${label}:`.padEnd(12) + text : []));
}

export function rolloutStatusCommand(): Command {
  const command = new Command('status').description('show the progress of the rollout, and what it waits for');
  return withOutput(withCluster(command)).action(async (flags: ClusterFlags & OutputFlags) => {
    const rollout = await usingPools(flags, readRollout);
    if (flags.output === 'json') printJson(rollout);
    else print(formatRollout(rollout));
  });
}
