import { Nodes, Secrets } from '../../../clients/kube/resources.js';
import { qualifiedName } from '../../../model/kubernetes/objects.js';
import { timestamp } from '../../programs/kubelet/conditions.js';
import { detachTimeoutMs, drainTimeoutMs } from '../fields.js';
import { CORE_GROUP } from '../kinds.js';
import type { Cluster, Machine } from '../objects.js';
import { attachedVolumes, drainRound, type Leaving } from './drain.js';
import type { Deletion, MachineFacts } from './machine-status.js';
import { isAnnotated, isDeleting, type World } from './world.js';

export const MACHINE_FINALIZER = `machine.${CORE_GROUP}`;

/**
 * Does the next step of a deletion, and returns what it waits for. Returns `undefined` once only the Machine itself is
 * left.
 */
export async function continueDeletion(world: World, cluster: Cluster, machine: Machine, facts: MachineFacts) {
  const { config, infrastructure, node } = facts;
  const runs = infrastructure !== undefined && !isDeleting(infrastructure);
  const waiting = (node && (await clear(world, { cluster, machine, node }, runs))) ?? hooks(machine, 'pre-terminate');
  if (waiting) return waiting;
  if (infrastructure) {
    await world.delete(infrastructure);
    const message = `Waiting for ${infrastructure.kind ?? ''} to be deleted`;
    return { reason: 'WaitingForInfrastructureDeletion', message };
  }
  if (config) {
    // This does the work of the garbage collector, which a separate management cluster does not run.
    await world.beside(config, Secrets).delete(config.metadata.name);
    await world.delete(config);
    return { reason: 'WaitingForBootstrapDeletion', message: `Waiting for ${config.kind ?? ''} to be deleted` };
  }
  if (node) await world.lab.kube.of(Nodes).delete(node.metadata.name);
  return undefined;
}

async function clear(world: World, leaving: Leaving, serverRuns: boolean): Promise<Deletion | undefined> {
  const hooked = hooks(leaving.machine, 'pre-drain');
  if (hooked || !serverRuns) return hooked;
  return (await drain(world, leaving)) ?? (await detach(world, leaving));
}

function hooks({ metadata }: Machine, stage: 'pre-drain' | 'pre-terminate'): Deletion | undefined {
  const prefix = `${stage}.delete.hook.machine.${CORE_GROUP}`;
  const keys = Object.keys(metadata.annotations ?? {}).filter((key) => key.startsWith(prefix));
  const reason = stage === 'pre-drain' ? 'WaitingForPreDrainHook' : 'WaitingForPreTerminateHook';
  return keys.length > 0 ? { reason, message: `Waiting for ${stage} hooks: ${keys.join(', ')}` } : undefined;
}

const isOver = (startedAt: string, timeoutMs: number) =>
  timeoutMs > 0 && Date.now() - Date.parse(startedAt) >= timeoutMs;

/** Drains the node. At its timeout the drain is abandoned, whatever the disruption budgets say. */
async function drain(world: World, leaving: Leaving): Promise<Deletion | undefined> {
  const { machine } = leaving;
  const startedAt = machine.status?.deletion?.nodeDrainStartTime ?? timestamp();
  const excused = isAnnotated(machine, `machine.${CORE_GROUP}/exclude-node-draining`);
  if (excused || isOver(startedAt, drainTimeoutMs(machine.spec))) return undefined;
  const pods = await drainRound(world, leaving);
  const message = `Drain not completed yet (started at ${startedAt}): ${pods.map(qualifiedName).join(', ')}`;
  return pods.length > 0 ? { reason: 'DrainingNode', message, times: { nodeDrainStartTime: startedAt } } : undefined;
}

async function detach(world: World, leaving: Leaving): Promise<Deletion | undefined> {
  const { machine } = leaving;
  const startedAt = machine.status?.deletion?.waitForNodeVolumeDetachStartTime ?? timestamp();
  const excused = isAnnotated(machine, `machine.${CORE_GROUP}/exclude-wait-for-node-volume-detach`);
  if (excused || isOver(startedAt, detachTimeoutMs(machine.spec))) return undefined;
  const volumes = await attachedVolumes(world, leaving);
  if (volumes.length === 0) return undefined;
  const message = `Waiting for Node volumes to be detached (started at ${startedAt}): ${volumes.join(', ')}`;
  return { reason: 'WaitingForVolumeDetach', message, times: { waitForNodeVolumeDetachStartTime: startedAt } };
}
