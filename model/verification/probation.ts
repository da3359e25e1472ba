// After its uncordon a changed node is watched for a while. These are the rules by which it passes or fails.

import { z } from 'zod';
import type { HostSettings } from '../api/host-settings.js';
import { displayName, type HostRecord } from '../api/host.js';
import type { Operation } from '../api/operation.js';
import { BootSchema } from '../desired-state/boot.js';
import { OS_LABEL } from '../kubernetes/node.js';
import { isReady, readyCondition, type Node } from '../kubernetes/objects.js';

/** The services of a host's manifest, and the boot in which they were seen. All times are by the host's clock. */
export const ServiceHealthSchema = BootSchema.extend({
  services: z.array(
    z.object({
      name: z.string(),
      running: z.boolean(),
      /** When its process was created, in epoch milliseconds. Null unless it is running. */
      startedAt: z.number().nullable(),
    }),
  ),
});

type ServiceHealth = z.infer<typeof ServiceHealthSchema>;
export type Probation = Extract<Operation, { type: 'Probation' }>;

/** Nodes that lose the API server together are marked one by one, each a grace period after its last Lease. */
const SAME_OUTAGE_MS = 60_000;

const lastReadyTransition = (node?: Node) => node && readyCondition(node)?.lastTransitionTime;

export function probationEnd(since: string, { probationMs }: HostSettings): string {
  return new Date(Date.parse(since) + probationMs).toISOString();
}

export function beginProbation(settings: HostSettings, node: Node | undefined, verifiedAt: number, now: number) {
  const since = new Date(now).toISOString();
  const until = probationEnd(since, settings);
  return { type: 'Probation', since, until, readySince: lastReadyTransition(node), verifiedAt } satisfies Probation;
}

export function restartProbation(probation: Probation, now: number): Probation {
  const until = new Date(now + Date.parse(probation.until) - Date.parse(probation.since)).toISOString();
  return { ...probation, since: new Date(now).toISOString(), until };
}

/** Returns how the Node has failed its probation. Its last transition also shows a NotReady period that is over. */
export function nodeFault(node: Node, { readySince }: Probation): string | undefined {
  const ready = readyCondition(node);
  if (!isReady(node)) return `its Node turned NotReady (${ready?.message ?? 'it has no Ready condition'})`;
  return ready?.lastTransitionTime === readySince ? undefined : 'its Node was NotReady for a while';
}

/** Returns how the host's services have failed the probation. A service that was restarted has a newer process. */
export function serviceFault({ services, bootTime }: ServiceHealth, { verifiedAt }: Probation): string | undefined {
  if (Date.parse(bootTime) > verifiedAt) return 'Windows restarted';
  const stopped = services.find(({ running }) => !running);
  if (stopped) return `service ${stopped.name} stopped`;
  const restarted = services.find(({ startedAt }) => (startedAt ?? 0) > verifiedAt);
  return restarted && `service ${restarted.name} stopped and was started again`;
}

/** Whether at least half of the others are down too, or were at that time. Any that went down earlier are left out. */
function isSharedBy(node: Node, others: Node[], now: number): boolean {
  const changedAt = (one: Node) => Date.parse(lastReadyTransition(one) ?? '');
  const changedWithOrAfter = (other: Node) => changedAt(node) - changedAt(other) <= SAME_OUTAGE_MS;
  const hasJustRecovered = (other: Node) =>
    changedAt(other) >= changedAt(node) && now - changedAt(other) <= SAME_OUTAGE_MS;
  const comparable = others.filter((other) => isReady(other) || changedWithOrAfter(other));
  const isAffected = (other: Node) =>
    !isReady(other) || (isReady(node) ? changedWithOrAfter(other) : hasJustRecovered(other));
  return comparable.length > 0 && comparable.filter(isAffected).length * 2 >= comparable.length;
}

/**
 * Whether this node's outage also affected at least half of the nodes that the change has not reached, or of the
 * Windows nodes among them. A node that stays down for a minute after they are back has a fault of its own.
 */
export function isSharedOutage(node: Node, unchanged: Node[], now: number): boolean {
  const windows = unchanged.filter(({ metadata }) => metadata.labels?.[OS_LABEL] === 'windows');
  return isSharedBy(node, unchanged, now) || isSharedBy(node, windows, now);
}

export const probationFailureMessage = (host: HostRecord, fault: string) =>
  `${displayName(host)} failed its probation: ${fault}.`;
