// The flags shared by the commands that start a workflow, for hosts and for pools.

import type { Command } from 'commander';
import { DrainPolicySchema } from '../../model/api/drain-policy.js';
import { withOutput, withTemporal, type ClusterFlags, type OutputFlags } from './options.js';

export type RunFlags = ClusterFlags & OutputFlags & { detach?: boolean } & Record<string, unknown>;

export type Flag = [flags: string, description: string];

export const DRAIN_FLAGS: Flag[] = [
  ['--drain-timeout <duration>', 'stop waiting for a drain after this long, such as 10m; 0s for no limit'],
  ['--grace-period <duration>', "override each pod's own termination grace period"],
  ['--volume-detach-timeout <duration>', 'continue after this long even if volumes are still attached'],
  ['--evict-unmanaged', 'also evict pods that no controller would recreate'],
  ['--ignore-budgets', 'delete pods whose disruption budget refuses the eviction'],
  ['--ignore-terminating', 'do not wait for pods that are still Terminating after their grace period'],
  ['--ignore-pinned', 'continue even if a controller puts its pod back on the cordoned node'],
];

export const withRun = (command: Command) =>
  withOutput(withTemporal(command.option('--detach', 'start the workflow, and do not follow it')));

const definedEntries = (fields: object) => Object.entries(fields).filter(([, value]) => value !== undefined);

/** Builds a workflow's input, as it would be typed in the Temporal UI. `values` override flags of the same name. */
export function buildWorkflowInput(fields: string[], flags: RunFlags, values: object): object {
  const named = { ...flags, timeout: flags.drainTimeout };
  const drain = definedEntries(named).filter(([field]) => field in DrainPolicySchema.shape);
  const all = { ...flags, ...values, drain: drain.length > 0 ? Object.fromEntries(drain) : undefined };
  return Object.fromEntries(definedEntries(all).filter(([field]) => fields.includes(field)));
}
