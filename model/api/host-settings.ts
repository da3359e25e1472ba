// The settings that apply to one host. Code that acts on a host takes them from here, not from the fleet's spec.

import type { DrainPolicy } from './drain-policy.js';
import { milliseconds } from './duration.js';
import type { FleetSpec } from './fleet.js';
import type { HostRecord } from './host.js';

export interface Timeouts {
  readyMs: number;
  rebootMs: number;
  settleMs: number;
}

export interface HostSettings {
  labels: FleetSpec['node']['labels'];
  /** If two taints have the same key and effect, the later one wins. */
  taints: FleetSpec['node']['taints'];
  timeouts: Timeouts;
  probationMs: number;
  drain: Partial<DrainPolicy>;
}

/** Combines the fleet's settings with the host's own, which win. */
export function hostSettings({ node, rollout, drain }: FleetSpec, { spec }: HostRecord): HostSettings {
  return {
    labels: { ...node.labels, ...spec.labels },
    taints: [...node.taints, ...(spec.taints ?? [])],
    timeouts: {
      readyMs: milliseconds(node.readyTimeout),
      rebootMs: milliseconds(node.rebootTimeout),
      settleMs: milliseconds(node.settleFor),
    },
    probationMs: milliseconds(rollout.probation),
    drain,
  };
}
