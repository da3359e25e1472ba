// A pool's wait for a slot.

import type { Cluster } from '../../clients/cluster/cluster.js';
import { named } from '../../clients/cluster/nodes.js';
import { SLOTS_LEASE } from '../../clients/cluster/slots.js';
import { changesOf, lookUntil } from '../../clients/kube/changes.js';
import { Leases, WindowsFleets } from '../../clients/kube/resources.js';
import { limitMs } from '../../model/api/duration.js';
import { pollMs, sliceMs } from '../../model/contract/pacing.js';
import { drainGaveUp, holderOf, POOLS_CONFIG_MAP } from '../../model/contract/pools.js';
import type { Notice } from '../../model/contract/progress.js';
import { drainTimeOf } from '../../model/pools/drain-rules.js';
import { nextMove } from '../../model/pools/moves.js';
import type { PoolRecord } from '../../model/pools/record.js';
import { poolDrainTerms, poolObstacle, type Schedule } from '../../model/pools/schedule.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import { fingerprint } from '../../model/util/hash.js';
import { drainObstacle } from '../drain/read.js';
import { cancellation, currentRun } from '../shared/activity.js';
import { forbidden, withPoolLock, type PoolLock, type PoolEngine } from './engine.js';
import { leaveQueue } from './settle.js';

const QUEUED: Notice = { reason: 'WaitingForSlot', message: 'Waiting for its turn to take a machine out of service' };
/** The mutex may have lost its queue. */
const ASK_AGAIN_MS = 60_000;
/** A free slot comes within this, which is not worth a report. */
const QUIET_MS = 1000;
const LOOK_MS = 2000;

export async function readSchedule(cluster: Cluster): Promise<Schedule> {
  const now = Date.now();
  try {
    return { fleet: await cluster.settings.fleet(), frozen: [], now };
  } catch (error) {
    if (!hasReason(error, 'FleetMissing', 'InvalidSettings')) throw error;
    return { frozen: [{ reason: error.reason, message: error.message }], now };
  }
}

export function slotActivities(engine: PoolEngine) {
  const { pools, runs } = engine;
  const { cluster } = pools;

  /** Gives a function that says whether the slot is granted, and asks the mutex again whenever that may help. */
  function queueing(lock: PoolLock) {
    const host = holderOf(lock.ref);
    let asked = { seen: '', at: 0 };
    return async ({ queued, operation }: PoolRecord, { fleet }: Schedule): Promise<boolean> => {
      // The record first: the mutex takes back a slot that nothing in it asks for.
      if (!queued) await lock.update({ queued: true });
      const holders = await cluster.slots.holders();
      if (holders.includes(host)) return true;
      const seen = fingerprint([holders, fleet?.spec]);
      if (queued && seen === asked.seen && Date.now() - asked.at < ASK_AGAIN_MS) return false;
      asked = { seen, at: Date.now() };
      const action = operation?.target ? 'upgrade' : 'deconfigure';
      await runs.requestSlot({ host, action, purpose: 'vacate', byHand: true, options: {}, seen, ...currentRun() });
      return false;
    };
  }

  /** A drain that cannot succeed is waited for with no slot, and for no longer than it would be itself. */
  async function foreseeDrain(
    { ref, step }: PoolLock & { step: Notice },
    { operation, turn }: PoolRecord,
    schedule: Schedule,
    waitedMs: number,
  ) {
    const pool = await pools.get(ref);
    const move = operation && nextMove(pool, operation, turn);
    const member = pool.members.find(({ uid }) => move && 'uid' in move && uid === move.uid);
    // The owner of a pre-drain hook may be the one who moves such pods.
    if (!member?.node || drainTimeOf(member) !== 'now') return undefined;
    const terms = poolDrainTerms(schedule, operation, member);
    const rule = await pools.drainRule(pool, member).catch(forbidden);
    const obstacle = await drainObstacle(cluster.kube, member.node, terms, rule);
    if (!obstacle || step.reason !== obstacle.reason || waitedMs < limitMs(terms.timeout)) return obstacle;
    const { reason, message } = drainGaveUp(`Draining ${member.node.metadata.name}`, terms.timeout, obstacle.message);
    throw new CasementError(reason, message);
  }

  return {
    /** Gives what the pool waits for, or `undefined` once a machine may go. */
    awaitPoolSlot: withPoolLock(engine, (lock, hasNode: boolean, waitedMs: number): Promise<Notice | undefined> => {
      const [isGranted, began] = [queueing(lock), Date.now()];
      const look = async () => {
        const [record, schedule] = await Promise.all([lock.read(), readSchedule(cluster)]);
        const obstacle =
          poolObstacle(record, schedule) ??
          (hasNode ? await foreseeDrain(lock, record, schedule, waitedMs + Date.now() - began) : undefined);
        if (obstacle) return leaveQueue(engine, lock).then(() => obstacle);
        return !hasNode || record.turn?.holdsSlot || (await isGranted(record, schedule)) ? undefined : QUEUED;
      };
      const quietUntil = Date.now() + QUIET_MS;
      return lookUntil(look, {
        watching: [
          changesOf(cluster.kube.of(Leases, cluster.namespace), named(SLOTS_LEASE)),
          changesOf(pools.records.configMaps, named(POOLS_CONFIG_MAP)),
          changesOf(cluster.kube.of(WindowsFleets, cluster.namespace), {}),
        ],
        signal: cancellation(),
        forMs: sliceMs(waitedMs),
        everyMs: pollMs(waitedMs, LOOK_MS),
        until: (wait) => wait?.message !== lock.step.message && (wait !== QUEUED || Date.now() > quietUntil),
      });
    }),
  };
}
