import { Command } from 'commander';
import type { Pools } from '../../../clients/pools/pools.js';
import type { PoolRecords } from '../../../clients/pools/records.js';
import { isPaused } from '../../../model/api/fleet.js';
import { displayName, type HostRecord } from '../../../model/api/host.js';
import { isOnProbation } from '../../../model/api/operation.js';
import { parsePoolHolder, poolHolder } from '../../../model/contract/pools.js';
import { keepsSlot } from '../../../model/pools/record.js';
import { isUpToDate, fleetSlotLimit } from '../../../model/reconcile/fleet-config.js';
import { currentHalt } from '../../../model/rollout/halt.js';
import { currentRollout } from '../../../model/rollout/rollout.js';
import { computeStatus } from '../../../model/status/status.js';
import { listSome } from '../../../model/util/text.js';
import { withCluster, withOutput, type ClusterFlags, type OutputFlags } from '../../common/options.js';
import { printJson } from '../../common/output.js';
import { usingPools } from '../pool/options.js';

/** Lists the pools that hold a slot. A slot that was granted to a run that had just ended counts as free. */
async function poolSlots(records: PoolRecords, holders: string[]): Promise<string[]> {
  const refs = holders.flatMap((holder) => parsePoolHolder(holder) ?? []);
  const held = await Promise.all(
    refs.map(async (ref) => (keepsSlot(await records.find(ref)) ? [poolHolder(ref)] : [])),
  );
  return held.flat().sort();
}

/** Reports the slots of a cluster that has pools but no WindowsFleet. Returns `undefined` for any other cluster. */
async function readSlotsWithoutFleet({ cluster, records }: Pools) {
  const snapshot = await cluster.snapshot();
  const missing = snapshot.frozen.find(({ reason }) => reason === 'FleetMissing');
  if (!missing) return undefined;
  const pools = await poolSlots(records, snapshot.slotHolders);
  if (pools.length === 0 && (await records.list()).length === 0) return undefined;
  const hosts = snapshot.hosts.filter(({ name }) => snapshot.slotHolders.includes(name)).map(displayName);
  return { ...missing, maxUnavailable: 1, slots: [...hosts.sort(), ...pools] };
}

export async function readRollout({ cluster, records }: Pools) {
  const snapshot = await cluster.snapshot();
  const desired = snapshot.desired ?? (await cluster.settings.desiredConfig());
  const { condition, hosts } = computeStatus(snapshot);
  const { status } = desired.fleet;
  const rollout = currentRollout(desired);
  const names = (keep: (host: HostRecord) => unknown) =>
    hosts.flatMap(({ host }) => (keep(host) ? displayName(host) : [])).sort();
  return {
    release: desired.release.name,
    target: rollout.target,
    lastGood: status.lastGood?.release.name,
    reason: condition.reason,
    message: condition.message,
    paused: isPaused(desired.fleet),
    halt: currentHalt(desired),
    maxUnavailable: fleetSlotLimit(snapshot),
    slots: [
      ...names(({ name }) => snapshot.slotHolders.includes(name)),
      ...(await poolSlots(records, snapshot.slotHolders)),
    ],
    canaries: names(({ name }) => rollout.canaries?.includes(name)),
    upToDate: names((host) => !host.spec.retired && isUpToDate(host, desired)),
    remaining: names((host) => !host.spec.retired && !isUpToDate(host, desired)),
    onProbation: names(isOnProbation),
    failed: names(({ status }) => status.lastFailure ?? status.phase === 'Failed'),
  };
}

type Rollout = Awaited<ReturnType<typeof readRollout>>;

function formatRollout(rollout: Partial<Rollout> & Pick<Rollout, 'reason' | 'message' | 'maxUnavailable' | 'slots'>) {
  const list = (names: string[] = []) => listSome(names, 8);
  const rows = {
    Release: rollout.release && `${rollout.release} (target ${rollout.target ?? ''})`,
    'Last good': rollout.lastGood,
    State: `${rollout.reason}: ${rollout.message}`,
    Slots: `${rollout.slots.length} of ${rollout.maxUnavailable} in use ${list(rollout.slots)}`.trim(),
    Canaries: list(rollout.canaries),
    'Up to date': list(rollout.upToDate),
    Remaining: list(rollout.remaining),
    Probation: list(rollout.onProbation),
    Failed: list(rollout.failed),
  };
  return Object.entries(rows)
    .flatMap(([label, text]) => (text ? `${`${label}:`.padEnd(12)}${text}\n` : []))
    .join('');
}

export function rolloutStatusCommand(): Command {
  const command = new Command('status').description('show the progress of the rollout, and what it waits for');
  return withOutput(withCluster(command)).action(async (flags: ClusterFlags & OutputFlags) => {
    const rollout = await usingPools(
      flags,
      async (pools) => (await readSlotsWithoutFleet(pools)) ?? readRollout(pools),
    );
    if (flags.output === 'json') printJson(rollout);
    else process.stdout.write(formatRollout(rollout));
  });
}
