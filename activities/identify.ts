// First contact: who a host is, and whether it can be a node.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../clients/cluster/cluster.js';
import { Nodes } from '../clients/kube/resources.js';
import { milliseconds } from '../model/duration.js';
import { CasementError, hasReason } from '../model/errors.js';
import { displayName, type HostRecord } from '../model/host.js';
import { INSTANCES_CONFIG_MAP } from '../model/names.js';
import { belongsTo, isJoining } from '../model/node.js';
import { hostIdOf, type Observation } from '../model/observation.js';
import { previewChanges } from '../model/plan.js';
import { assertOwnCluster, preflight, type NodeIdentity } from '../model/preflight.js';
import type { Run } from '../model/progress.js';
import { MANAGED_TAG, type Target } from '../model/resources.js';
import { desiredOf, hasJoined, isUnlisted, needsUpgrade } from '../model/situation.js';
import { onHost } from './connect.js';
import type { Engine } from './engine.js';
import { activity, cancellation, claimed } from './wrap.js';

const RETRY_CONTACT_MS = 1000;
const IDENTITY_ATTEMPTS = 4;

export interface Inspection {
  nodeName: string;
  /** It has a Node and a verified state, so it needs no bootstrap. */
  joined: boolean;
  /** A Node from before may still have pods, even if the host must join afresh. */
  hasNode: boolean;
  committed: Target | null;
  readyTimeoutMs: number;
  rebootTimeoutMs: number;
}

function assertSameMachine({ spec }: HostRecord, observed: Observation): void {
  if (!spec.id || spec.repinned || spec.id === hostIdOf(observed)) return;
  const remedy = `If it was rebuilt, run "casement repin ${spec.address}"; if not, correct the address.`;
  throw new CasementError('WrongHost', `${spec.address} is now another machine than the one that joined. ${remedy}`);
}

/** Pins the host key at first contact. A host that is unreachable or refuses the key is tried for a bounded time. */
async function contact(cluster: Cluster, host: HostRecord, retryFor: string) {
  const deadline = Date.now() + milliseconds(retryFor);
  for (let pinned = host; ; await sleep(RETRY_CONTACT_MS, undefined, { signal: cancellation() })) {
    try {
      return await onHost(cluster, pinned, cancellation(), async (windows) => {
        pinned = await cluster.hosts.updateSpec(host.name, { hostKey: windows.hostKey });
        const observed = await windows.inspect();
        assertSameMachine(pinned, observed);
        return { host: pinned, observed, reachedAt: windows.address };
      });
    } catch (error) {
      if (!hasReason(error, 'HostUnreachable', 'KeyRefused', 'NoReply', 'TransferFailed')) throw error;
      if (Date.now() >= deadline) throw new CasementError(error.reason, error.message);
    }
  }
}

function rivalError(host: HostRecord, rival: HostRecord, id: string): CasementError {
  const { address } = host.spec;
  if (rival.spec.id === id) {
    const remedy = `Keep one of the two in ${INSTANCES_CONFIG_MAP}.`;
    return new CasementError('DuplicateHost', `${address} is the same machine as ${rival.spec.address}. ${remedy}`);
  }
  const message = `${address} calls itself ${displayName(rival)}, as ${rival.spec.address} does. Rename one of them.`;
  return new CasementError('NodeNameTaken', message);
}

/** Records the host's ID and node name, unless another record has either; then it gives that record. */
async function takeIdentity(cluster: Cluster, host: HostRecord, id: string, { nodeName }: NodeIdentity) {
  const findRival = async () => {
    const others = (await cluster.hosts.list()).filter(({ name }) => name !== host.name);
    return (
      others.find(({ spec }) => spec.id === id) ??
      others.find(({ spec, status }) => status.nodeName === nodeName && !(spec.retired && !spec.id))
    );
  };
  const write = async (newId?: string, newName?: string) => {
    await cluster.hosts.updateStatus(host.name, { nodeName: newName });
    await cluster.hosts.updateSpec(host.name, { id: newId });
  };
  const before = host.status.nodeIP ? host : undefined;
  if (before?.spec.id === id && before.status.nodeName === nodeName) return undefined;
  for (let attempt = 1; ; attempt++) {
    // Two runs may both write. Each looks again afterwards, so at most one goes on; both may step back and try again.
    let rival = await findRival();
    if (!rival) {
      await write(id, nodeName);
      rival = await findRival();
      if (!rival) return undefined;
    }
    await write(before?.spec.id, before?.status.nodeName);
    if (rival.status.nodeIP || attempt === IDENTITY_ATTEMPTS) return rival;
    await sleep(200 + Math.random() * 800);
  }
}

export function identityActivities(engine: Engine) {
  const { cluster } = engine;

  /** An entry that has only changed its address takes over the record, pin included, and the node stays as it is. */
  async function moveOnto(rival: HostRecord, host: HostRecord, id: string): Promise<{ movedTo: string }> {
    const { address, source, username, port, labels, taints, nodeIP, declaredHostKey } = host.spec;
    const free = rival.spec.source === 'manual' || isUnlisted(rival, await cluster.settings.instances());
    if (rival.spec.id !== id || source !== 'byoh' || !(free || rival.spec.address === address)) {
      throw rivalError(host, rival, id);
    }
    await cluster.hosts.updateSpec(rival.name, {
      address,
      source,
      username,
      port,
      labels,
      taints,
      nodeIP,
      declaredHostKey,
    });
    return { movedTo: displayName(rival) };
  }

  async function assertNameIsFree(host: HostRecord, id: string, nodeName: string): Promise<void> {
    const node = await cluster.kube.of(Nodes).get(nodeName);
    if (!node || belongsTo(node, { ...host, spec: { ...host.spec, id } })) return;
    const remedy = 'Rename the host, or delete that Node if its machine has gone.';
    throw new CasementError(
      'NodeNameTaken',
      `${host.spec.address} calls itself ${nodeName}, but another machine's Node has that name. ${remedy}`,
    );
  }

  return {
    /** Connects, identifies the host and runs preflight. It changes nothing there. */
    inspectHost: claimed(engine, async (work): Promise<Inspection | { movedTo: string }> => {
      const { fleet, facts } = await cluster.settings.goal();
      const { host, observed, reachedAt } = await contact(cluster, work.host, fleet.spec.ssh.retryFor);
      const identity = preflight({ host, observed, reachedAt, clusterId: facts.id, now: Date.now() });
      const id = hostIdOf(observed);
      await assertNameIsFree(host, id, identity.nodeName);
      // A rebuilt machine with a new name leaves its old Node to nobody.
      if (host.spec.repinned && host.status.nodeName !== identity.nodeName) await cluster.nodes.delete(host);
      const rival = await takeIdentity(cluster, host, id, identity);
      if (rival) return moveOnto(rival, host, id);

      const committed = observed.manifest?.committed ?? null;
      await cluster.hosts.updateStatus(host.name, { ...identity, ...(!committed && { target: undefined }) });
      const identified = await cluster.hosts.updateSpec(host.name, { repinned: undefined });
      const node = await cluster.nodes.of(identified);
      const { target, unverified } = identified.status;
      return {
        nodeName: identity.nodeName,
        joined: committed !== null && node !== undefined && !isJoining(node) && (target !== undefined || !unverified),
        hasNode: node !== undefined,
        committed,
        readyTimeoutMs: milliseconds(fleet.spec.node.readyTimeout),
        rebootTimeoutMs: milliseconds(fleet.spec.node.rebootTimeout),
      };
    }),

    /** Proves SSH before a removal queues, and says what there is to remove. */
    reachHost: claimed(engine, async ({ host }) => {
      const hasNode = (await cluster.nodes.of(host)) !== undefined;
      if (!host.spec.id) return { hasNode, needsCleaning: false };
      const { fleet, facts } = await cluster.settings.goal();
      const { observed } = await contact(cluster, host, fleet.spec.ssh.retryFor);
      assertOwnCluster(observed, host.spec.address, facts.id);
      if (
        !observed.manifest &&
        observed.facts.services.some(({ description }) => description.startsWith(MANAGED_TAG))
      ) {
        const remedy = 'Provision it again, which writes a new one, and then remove it.';
        throw new CasementError('ManifestMissing', `${displayName(host)} has lost its manifest. ${remedy}`);
      }
      return { hasNode, needsCleaning: hostIdOf(observed) === host.spec.id };
    }),

    /** Takes no claim and writes nothing. Any doubt is `false`, which leaves the reporting to a claimed run. */
    isConverged: activity(async (run: Run): Promise<boolean> => {
      const [host, goal] = await Promise.all([cluster.hosts.get(run.host), cluster.settings.goal()]);
      const [node, holders] = await Promise.all([cluster.nodes.of(host), cluster.slots.holders()]);
      if (!hasJoined(host, node) || needsUpgrade(host, node, goal)) return false;
      if (host.status.lastFailure || holders.includes(host.name)) return false;
      const observed = await onHost(cluster, host, cancellation(), (windows) => windows.inspect()).catch(
        () => undefined,
      );
      if (!observed || hostIdOf(observed) !== host.spec.id) return false;
      return previewChanges(desiredOf(goal, host), observed).length === 0;
    }),
  };
}
