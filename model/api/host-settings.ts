// The settings that hold for one host. Code that acts on a host takes them from here, not from the fleet's spec.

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
  /** Of two with the same key and effect, the later one counts. */
  taints: FleetSpec['node']['taints'];
  timeouts: Timeouts;
  probationMs: number;
  drain: Partial<DrainPolicy>;
}

/** Combines the fleet's settings with the host's own, which outrank them. */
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
