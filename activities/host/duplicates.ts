// What to do when a machine has the ID or the name of another host.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../../clients/cluster/cluster.js';
import { displayName, type HostRecord } from '../../model/api/host.js';
import { isReplacing } from '../../model/api/operation.js';
import { INSTANCES_CONFIG_MAP } from '../../model/contract/names.js';
import { hostIdOf, type Observation } from '../../model/desired-state/observation.js';
import { areTwoMachines, CloneError } from '../../model/identity/clones.js';
import { entryPartOf } from '../../model/reconcile/records.js';
import { isUnlisted } from '../../model/reconcile/removals.js';
import { CasementError } from '../../model/util/errors.js';
import { cancellation } from '../shared/activity.js';
import { onHost } from './connect.js';

const IDENTITY_ATTEMPTS = 4;

/** The other record that has this ID, or else this node name. */
export async function findRival(cluster: Cluster, host: HostRecord, id: string, nodeName?: string) {
  const others = (await cluster.hosts.list('cached')).filter((one) => one.name !== host.name && !isReplacing(one));
  return (
    others.find(({ spec }) => spec.id === id) ??
    others.find(({ spec, status }) => nodeName && status.nodeName === nodeName && !(spec.retired && !spec.id))
  );
}

/** Records the host's ID and node name, unless another record has either; then it gives that record. */
export async function takeIdentity(cluster: Cluster, host: HostRecord, id: string, nodeName: string) {
  const write = async (newId?: string, newName?: string) => {
    await cluster.hosts.updateStatus(host.name, { nodeName: newName });
    await cluster.hosts.updateSpec(host.name, { id: newId });
  };
  const isSettled = ({ status }: HostRecord) => (status.names ?? status.target) !== undefined;
  const before = isSettled(host) ? host : undefined;
  if (before?.spec.id === id && before.status.nodeName === nodeName) return undefined;
  for (let attempt = 1; ; attempt++) {
    // Two runs may both write. Each looks again afterwards, so at most one goes on; both may step back and try again.
    let rival = await findRival(cluster, host, id, nodeName);
    if (!rival) {
      await write(id, nodeName);
      rival = await findRival(cluster, host, id, nodeName);
      if (!rival) return undefined;
    }
    await write(before?.spec.id, before?.status.nodeName);
    if (isSettled(rival) || attempt === IDENTITY_ATTEMPTS) return rival;
    await sleep(200 + Math.random() * 800);
  }
}

/** An exact clone looks like a host that has moved, except that the original still answers where it was. */
export async function assertOriginalIsGone(cluster: Cluster, original: HostRecord, at: string, observed: Observation) {
  const there = await onHost(cluster, original, cancellation(), (windows) => windows.inspect()).catch(() => undefined);
  cancellation().throwIfAborted();
  if (!there || hostIdOf(there) !== hostIdOf(observed) || !areTwoMachines(there.facts, observed.facts)) return;
  throw new CloneError(at, observed, `the original still answers at ${original.spec.address}`, original);
}

/** A clone that was listed beside its original is no mistyped entry of it. One that came in its place may be. */
export async function noteClone(cluster: Cluster, host: HostRecord, { original }: CloneError): Promise<void> {
  if (!original || host.spec.id || isUnlisted(original, await cluster.settings.instances())) return;
  await cluster.hosts.updateStatus(host.name, { conflictsWith: original.name });
}

/** Another machine with a host's name is meant to succeed it, and joins once that host has been removed. */
export async function refuseNamesake(cluster: Cluster, host: HostRecord, rival: HostRecord): Promise<never> {
  await cluster.hosts.updateStatus(host.name, { conflictsWith: rival.name });
  const fault = `${host.spec.address} calls itself ${displayName(rival)}, as ${rival.spec.address} does`;
  throw new CasementError('NodeNameTaken', `${fault}. Rename one of them, or remove the one that has joined.`);
}

/** A new entry that is a known machine takes over its record, pin included, and keeps its Node. */
export async function moveOnto(cluster: Cluster, rival: HostRecord, host: HostRecord, observed: Observation) {
  const { address, source, id } = host.spec;
  const hasMoved = rival.spec.address === address;
  if (!hasMoved) await assertOriginalIsGone(cluster, rival, address, observed);
  const isFree = hasMoved || rival.spec.source === 'manual' || isUnlisted(rival, await cluster.settings.instances());
  // A record with a Node of its own must not be dropped for another.
  const hasJoined = id !== undefined && id !== rival.spec.id && host.status.target !== undefined;
  if (!isFree || hasJoined || source !== 'byoh' || rival.spec.machine) {
    const remedy = `Keep one of the two in ${INSTANCES_CONFIG_MAP}.`;
    throw new CasementError('DuplicateHost', `${address} is the same machine as ${rival.spec.address}. ${remedy}`);
  }
  // Its kubelet has to follow now, not at the next audit.
  if (!observed.facts.addresses.includes(rival.status.nodeIP ?? ''))
    await cluster.hosts.updateStatus(rival.name, { movedFrom: rival.status.nodeIP ?? rival.spec.address });
  await cluster.hosts.updateSpec(rival.name, entryPartOf(host.spec));
  return { movedTo: displayName(rival) };
}
