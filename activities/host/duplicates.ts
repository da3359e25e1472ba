// Handles a machine that has the ID or the name of another host.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../../clients/cluster/cluster.js';
import { displayName, type HostRecord } from '../../model/api/host.js';
import { isReplacing } from '../../model/api/operation.js';
import { INSTANCES_CONFIG_MAP } from '../../model/contract/names.js';
import { readHostId, type Observation } from '../../model/desired-state/observation.js';
import { areTwoMachines, CloneError } from '../../model/identity/clones.js';
import { pickEntryFields } from '../../model/reconcile/records.js';
import { isUnlisted } from '../../model/reconcile/removals.js';
import { CasementError } from '../../model/util/errors.js';
import { cancellation } from '../common/activity.js';
import { tryInspect } from './connect.js';

const IDENTITY_ATTEMPTS = 4;

/** Finds another host that has this ID, or else this node name. */
export async function findDuplicate(cluster: Cluster, host: HostRecord, id: string, nodeName?: string) {
  const others = (await cluster.hosts.list('cached')).filter((one) => one.name !== host.name && !isReplacing(one));
  return (
    others.find(({ spec }) => spec.id === id) ??
    others.find(({ spec, status }) => nodeName && status.nodeName === nodeName && !(spec.retired && !spec.id))
  );
}

/** Records the host's ID and node name. If another host has either, it returns that host instead. */
export async function recordIdentity(cluster: Cluster, host: HostRecord, id: string, nodeName: string) {
  const write = async (newId?: string, newName?: string) => {
    await cluster.hosts.updateStatus(host.name, { nodeName: newName });
    await cluster.hosts.updateSpec(host.name, { id: newId });
  };
  const isSettled = ({ status }: HostRecord) => (status.names ?? status.target) !== undefined;
  const before = isSettled(host) ? host : undefined;
  if (before?.spec.id === id && before.status.nodeName === nodeName) return undefined;
  for (let attempt = 1; ; attempt++) {
    // Two runs may both write. Each checks again afterwards, so at most one continues; both may undo and retry.
    let duplicate = await findDuplicate(cluster, host, id, nodeName);
    if (!duplicate) {
      await write(id, nodeName);
      duplicate = await findDuplicate(cluster, host, id, nodeName);
      if (!duplicate) return undefined;
    }
    await write(before?.spec.id, before?.status.nodeName);
    if (isSettled(duplicate) || attempt === IDENTITY_ATTEMPTS) return duplicate;
    await sleep(200 + Math.random() * 800);
  }
}

/** Throws if the original still answers at its address. Only that tells an exact clone from a host that has moved. */
export async function assertOriginalIsGone(cluster: Cluster, original: HostRecord, at: string, observed: Observation) {
  const there = await tryInspect(cluster, original, cancellation());
  cancellation().throwIfAborted();
  if (!there || readHostId(there) !== readHostId(observed) || !areTwoMachines(there.facts, observed.facts)) return;
  throw new CloneError(at, observed, `the original still answers at ${original.spec.address}`, original);
}

/** Records the conflict if a clone is listed beside its original. One listed in its place may be a mistyped entry. */
export async function recordCloneConflict(cluster: Cluster, host: HostRecord, { original }: CloneError): Promise<void> {
  if (!original || host.spec.id || isUnlisted(original, await cluster.settings.instances())) return;
  await cluster.hosts.updateStatus(host.name, { conflictsWith: original.name });
}

/** Refuses a machine that has another host's name, and records the conflict so that it joins once that host is gone. */
export async function refuseDuplicateName(cluster: Cluster, host: HostRecord, duplicate: HostRecord): Promise<never> {
  await cluster.hosts.updateStatus(host.name, { conflictsWith: duplicate.name });
  const fault = `${host.spec.address} calls itself ${displayName(duplicate)}, as ${duplicate.spec.address} does`;
  throw new CasementError('NodeNameTaken', `${fault}. Rename one of them, or remove the one that has joined.`);
}

/** Gives a known host the address of a new entry for the same machine. It keeps its pinned key and its Node. */
export async function moveKnownHost(cluster: Cluster, duplicate: HostRecord, host: HostRecord, observed: Observation) {
  const { address, source, id } = host.spec;
  const hasMoved = duplicate.spec.address === address;
  if (!hasMoved) await assertOriginalIsGone(cluster, duplicate, address, observed);
  const isFree =
    hasMoved || duplicate.spec.source === 'manual' || isUnlisted(duplicate, await cluster.settings.instances());
  // A record with a Node of its own must not be dropped for another.
  const hasJoined = id !== undefined && id !== duplicate.spec.id && host.status.target !== undefined;
  if (!isFree || hasJoined || source !== 'byoh' || duplicate.spec.machine) {
    const remedy = `Keep one of the two in ${INSTANCES_CONFIG_MAP}.`;
    throw new CasementError('DuplicateHost', `${address} is the same machine as ${duplicate.spec.address}. ${remedy}`);
  }
  // This gets the kubelet its new address now, and not at the next audit.
  const movedFrom = duplicate.status.nodeIP ?? duplicate.spec.address;
  if (!observed.facts.addresses.includes(movedFrom)) await cluster.hosts.updateStatus(duplicate.name, { movedFrom });
  await cluster.hosts.updateSpec(duplicate.name, pickEntryFields(host.spec));
  return { movedTo: displayName(duplicate) };
}
