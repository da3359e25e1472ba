import { z } from 'zod';
import { UsernameSchema } from './address.js';
import { CasementError } from './errors.js';
import { DrainPolicySchema, PortSchema } from './fleet.js';
import { HOST_WORKFLOWS, type HostAction } from './names.js';
import { describeIssues } from './schema-errors.js';

const HOST_RULE = 'must be a node name or an address';
const host = z.string(HOST_RULE).trim().min(1, HOST_RULE).max(253, HOST_RULE);

const disruption = {
  host,
  drain: DrainPolicySchema.partial().optional(),
  ignorePause: z.boolean().optional(),
};

const upgrade = { ...disruption, ignoreHalt: z.boolean().optional() };

const INPUTS = {
  provision: z.strictObject({ ...upgrade, username: UsernameSchema.optional(), port: PortSchema.optional() }),
  upgrade: z.strictObject(upgrade),
  drain: z.strictObject(disruption),
  uncordon: z.strictObject({ host }),
  deconfigure: z.strictObject(disruption),
} satisfies Record<HostAction, z.ZodType>;

export type InputOf<Action extends HostAction> = z.infer<(typeof INPUTS)[Action]>;

/** The fields of every host workflow's argument together. */
export type HostInput = InputOf<'provision'>;

export function parseInput(action: HostAction, input: unknown): HostInput {
  const parsed = INPUTS[action].safeParse(input);
  if (parsed.success) return parsed.data;
  const optional = Object.keys(INPUTS[action].shape).filter((field) => field !== 'host');
  const usage = `one JSON object, such as {"host": "win-1"}${optional.length ? `, with optional ${optional.join(', ')}` : ''}`;
  const faults = describeIssues(parsed.error).join('; ');
  throw new CasementError('InvalidInput', `Wrong argument (${faults}). ${HOST_WORKFLOWS[action]} takes ${usage}.`);
}
