// What the commands that start a workflow share, for hosts and for pools.

import type { Command } from 'commander';
import { DrainPolicySchema } from '../../model/api/drain-policy.js';
import { withOutput, withTemporal, type EngineFlags, type OutputFlags } from './options.js';

export type RunFlags = EngineFlags & OutputFlags & { detach?: boolean } & Record<string, unknown>;

export type Flag = [flags: string, description: string];

export const DRAIN_FLAGS: Flag[] = [
  ['--drain-timeout <duration>', 'give up a drain after this long, such as 10m; 0s for no limit'],
  ['--grace-period <duration>', "instead of each pod's own termination grace period"],
  ['--volume-detach-timeout <duration>', 'go on after this long although volumes are still attached'],
  ['--evict-unmanaged', 'also evict pods that no controller would recreate'],
  ['--ignore-budgets', 'delete pods whose disruption budget refuses the eviction'],
  ['--ignore-terminating', 'do not wait for pods that are still Terminating after their grace period'],
  ['--ignore-pinned', 'go on although a controller puts its pod back on the cordoned node'],
];

export const withRun = (command: Command) =>
  withOutput(withTemporal(command.option('--detach', 'start the workflow, and do not follow it')));

const given = (fields: object) => Object.entries(fields).filter(([, value]) => value !== undefined);

/** The same one object that a person would type into the Temporal UI. `values` go over the flags of their names. */
export function argumentOf(fields: string[], flags: RunFlags, values: object): object {
  const named = { ...flags, timeout: flags.drainTimeout };
  const drain = given(named).filter(([field]) => field in DrainPolicySchema.shape);
  const all = { ...flags, ...values, drain: drain.length > 0 ? Object.fromEntries(drain) : undefined };
  return Object.fromEntries(given(all).filter(([field]) => fields.includes(field)));
}
