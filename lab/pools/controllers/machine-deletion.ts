import { Nodes, Secrets } from '../../../clients/kube/resources.js';
import { qualifiedName, type Pod } from '../../../model/kube-objects.js';
import { drainRound } from '../../controllers/drain.js';
import { timestamp } from '../../programs/kubelet/conditions.js';
import { drainTimeoutMs } from '../fields.js';
import { CORE_GROUP } from '../kinds.js';
import type { Machine } from '../objects.js';
import type { Deletion, MachineFacts } from './machine-status.js';
import { isAnnotated, type World } from './world.js';

export const MACHINE_FINALIZER = `machine.${CORE_GROUP}`;

/** Does the next step, and says what it waits for. Gives nothing once only the Machine itself is left. */
export async function continueDeletion(world: World, machine: Machine, facts: MachineFacts) {
  const { config, infrastructure, node } = facts;
  const waiting = (node && (await clear(world, machine, node.metadata.name))) ?? hooks(machine, 'pre-terminate');
  if (waiting) return waiting;
  if (infrastructure) {
    await world.delete(infrastructure);
    const message = `Waiting for ${infrastructure.kind ?? ''} to be deleted`;
    return { reason: 'WaitingForInfrastructureDeletion', message };
  }
  if (config) {
    // In place of the garbage collector, which a separate management cluster lacks.
    await world.beside(config, Secrets).delete(config.metadata.name);
    await world.delete(config);
    return { reason: 'WaitingForBootstrapDeletion', message: `Waiting for ${config.kind ?? ''} to be deleted` };
  }
  if (node) await world.lab.kube.of(Nodes).delete(node.metadata.name);
  return undefined;
}

async function clear(world: World, machine: Machine, nodeName: string): Promise<Deletion | undefined> {
  return hooks(machine, 'pre-drain') ?? (await drain(world, machine, nodeName));
}

function hooks({ metadata }: Machine, stage: 'pre-drain' | 'pre-terminate'): Deletion | undefined {
  const prefix = `${stage}.delete.hook.machine.${CORE_GROUP}`;
  const keys = Object.keys(metadata.annotations ?? {}).filter((key) => key.startsWith(prefix));
  const reason = stage === 'pre-drain' ? 'WaitingForPreDrainHook' : 'WaitingForPreTerminateHook';
  return keys.length > 0 ? { reason, message: `Waiting for ${stage} hooks: ${keys.join(', ')}` } : undefined;
}

/** At its timeout the drain is given up, whatever the disruption budgets say. */
async function drain(world: World, machine: Machine, nodeName: string): Promise<Deletion | undefined> {
  const drainStartedAt = machine.status?.deletion?.nodeDrainStartTime ?? timestamp();
  const timeoutMs = drainTimeoutMs(machine.spec) || Infinity;
  const excused = isAnnotated(machine, `machine.${CORE_GROUP}/exclude-node-draining`);
  if (excused || Date.now() - Date.parse(drainStartedAt) >= timeoutMs) return undefined;
  const isSkipped = ({ metadata }: Pod) => metadata.labels?.[`${CORE_GROUP}/drain`] === 'skip';
  const pods = await drainRound(world.lab.kube, nodeName, isSkipped);
  const message = `Drain not completed yet (started at ${drainStartedAt}): ${pods.map(qualifiedName).join(', ')}`;
  return pods.length > 0 ? { reason: 'DrainingNode', message, drainStartedAt } : undefined;
}
