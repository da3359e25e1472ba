// The settings that apply to one host. Code that acts on a host takes them from here, not from the fleet's spec.

import { milliseconds } from './duration.js';
import type { FleetSpec } from './fleet.js';
import type { HostRecord } from './host.js';

/** Combines the fleet's settings with the host's own, which win. */
export function hostSettings({ node, rollout, drain }: FleetSpec, { spec }: HostRecord) {
  return {
    labels: { ...node.labels, ...spec.labels },
    /** If two taints have the same key and effect, the later one wins. */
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

export type HostSettings = ReturnType<typeof hostSettings>;
export type Timeouts = HostSettings['timeouts'];
