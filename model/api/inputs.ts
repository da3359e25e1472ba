import { z } from 'zod';
import { HOST_WORKFLOWS, type HostAction } from '../contract/names.js';
import { CasementError } from '../util/errors.js';
import { describeIssues } from '../util/schema-errors.js';
import { PortSchema, UsernameSchema } from './address.js';
import { DrainPolicySchema } from './drain-policy.js';

const HOST_RULE = 'must be a node name or an address';
const host = z.string(HOST_RULE).trim().min(1, HOST_RULE).max(253, HOST_RULE);

const flag = z.boolean().optional();

const drain = DrainPolicySchema.partial().optional();

const disruption = { host, drain, ignorePause: flag, ignoreWindow: flag, ignoreCanary: flag };
const reboot = { ...disruption, ignoreUnhealthy: flag };
const upgrade = { ...reboot, ignoreHalt: flag, allowDowngrade: flag };

const INPUTS = {
  provision: z.strictObject({ ...upgrade, username: UsernameSchema.optional(), port: PortSchema.optional() }),
  upgrade: z.strictObject(upgrade),
  drain: z.strictObject({ ...disruption, hold: flag, deleteEmptydirData: flag }),
  uncordon: z.strictObject({ host, drain }),
  reboot: z.strictObject(reboot),
  deconfigure: z.strictObject({ ...disruption, force: flag }),
  adopt: z.strictObject({ host }),
  replace: z.strictObject(reboot),
} satisfies Record<HostAction, z.ZodType>;

export type InputOf<Action extends HostAction> = z.infer<(typeof INPUTS)[Action]>;

/** The fields of every host workflow's argument together. */
export type HostInput = InputOf<'provision'> & InputOf<'drain'> & InputOf<'deconfigure'>;

export const fieldsOf = (action: HostAction) => Object.keys(INPUTS[action].shape).filter((field) => field !== 'host');

export function parseInput(action: HostAction, input: unknown): HostInput {
  const parsed = INPUTS[action].safeParse(input);
  if (parsed.success) return parsed.data;
  const optional = fieldsOf(action);
  const usage = `one JSON object, such as {"host": "win-1"}${optional.length ? `, with optional ${optional.join(', ')}` : ''}`;
  const faults = describeIssues(parsed.error).join('; ');
  throw new CasementError('InvalidInput', `Wrong argument (${faults}). ${HOST_WORKFLOWS[action]} takes ${usage}.`);
}
