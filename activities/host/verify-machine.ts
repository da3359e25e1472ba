import type { Cluster } from '../../clients/cluster/cluster.js';
import { HostKeyError } from '../../clients/ssh/errors.js';
import { milliseconds } from '../../model/api/duration.js';
import { keyFingerprint } from '../../model/api/host-key.js';
import type { HostRecord } from '../../model/api/host.js';
import { isReplacing } from '../../model/api/operation.js';
import { hasCategory } from '../../model/contract/reasons/index.js';
import { readHostId, type Observation } from '../../model/desired-state/observation.js';
import { areTwoMachines, assertNotClone, assertSameMachine, CloneError } from '../../model/identity/same-machine.js';
import type { DesiredConfig } from '../../model/reconcile/fleet-config.js';
import { pickEntryFields } from '../../model/reconcile/records.js';
import { CasementError } from '../../model/util/errors.js';
import { cancellation, cancellableSleep } from '../common/activity.js';
import { gatherFacts, onHost } from './connect.js';

const RETRY_MS = 1000;

export const tryInspect = (cluster: Cluster, host: HostRecord) =>
  onHost(cluster, host, cancellation(), (windows) => windows.inspect()).catch(() => undefined);

/** Finds another host that has this ID, or else this node name. */
export async function findDuplicate(cluster: Cluster, host: HostRecord, id: string, nodeName?: string) {
  const others = (await cluster.hosts.list('cached')).filter((one) => one.name !== host.name && !isReplacing(one));
  return (
    others.find(({ spec }) => spec.id === id) ??
    others.find(({ spec, status }) => nodeName && status.nodeName === nodeName && !(spec.retired && !spec.id))
  );
}

/** Throws if the original still answers at its address. Only that tells an exact clone from a host that has moved. */
export async function assertOriginalIsGone(cluster: Cluster, original: HostRecord, at: string, observed: Observation) {
  const there = await tryInspect(cluster, original);
  cancellation().throwIfAborted();
  if (!there || readHostId(there) !== readHostId(observed) || !areTwoMachines(there.facts, observed.facts)) return;
  throw new CloneError(at, observed, `the original still answers at ${original.spec.address}`, original);
}

/** Swaps two hosts' addresses if another host of the fleet, verified by its host key and ID, answers at this one. */
async function swapAddresses(cluster: Cluster, { name }: HostRecord, offered: string): Promise<boolean> {
  const host = await cluster.hosts.get(name);
  const isPinned = ({ spec }: HostRecord) => spec.source === 'byoh' && spec.id && !spec.declaredHostKey;
  const hosts = isPinned(host) ? (await cluster.hosts.list()).filter(isPinned) : [];
  const other = hosts.find(({ spec }) => spec.hostKey && keyFingerprint(spec.hostKey) === offered);
  if (!other) return false;
  const there = { ...other, spec: { ...other.spec, ...pickEntryFields(host.spec) } };
  const observed = await tryInspect(cluster, there);
  if (!observed || readHostId(observed) !== other.spec.id) return false;
  assertNotClone(host.spec.address, observed, other);
  await assertOriginalIsGone(cluster, other, host.spec.address, observed);
  await cluster.hosts.updateSpec(other.name, pickEntryFields(host.spec));
  await cluster.hosts.updateSpec(host.name, pickEntryFields(other.spec));
  // This gets the other host inspected, because its kubelet may need the new address.
  await cluster.hosts.updateStatus(other.name, { movedFrom: other.spec.address, lastFailure: undefined });
  return true;
}

async function connectOnce(cluster: Cluster, { name }: HostRecord, desired?: DesiredConfig) {
  const known = await cluster.hosts.get(name);
  return onHost(cluster, known, cancellation(), async (windows) => {
    const pin = { hostKey: windows.hostKey };
    // A host that has joined keeps its pinned key until the machine's identity has been verified.
    if (!known.spec.id) await cluster.hosts.updateSpec(name, pin);
    const examined = await gatherFacts(windows, known, desired);
    const id = readHostId(examined.observed);
    const original = id === known.spec.id ? undefined : await findDuplicate(cluster, known, id);
    assertSameMachine({ ...known, spec: { ...known.spec, ...pin } }, examined.observed, original);
    return { host: await cluster.hosts.updateSpec(name, pin), ...examined, loggedInWith: windows.keyFingerprint };
  });
}

export type ReachedHost = Awaited<ReturnType<typeof connectOnce>>;

/** Connects, and pins the host key the first time. An unreachable host or a refused key is retried for `retryFor`. */
export async function connectAndVerify(cluster: Cluster, host: HostRecord, retryFor: string, desired?: DesiredConfig) {
  const deadline = Date.now() + milliseconds(retryFor);
  for (; ; await cancellableSleep(RETRY_MS)) {
    try {
      return await connectOnce(cluster, host, desired);
    } catch (error) {
      if (error instanceof HostKeyError && (await swapAddresses(cluster, host, error.offered))) continue;
      if (!(error instanceof CasementError) || !hasCategory(error.reason, 'unreachable')) throw error;
      if (Date.now() >= deadline) throw new CasementError(error.reason, error.message, { retryable: false });
    }
  }
}
