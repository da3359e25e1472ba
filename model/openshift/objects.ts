import { z } from 'zod';
import type { Reason } from '../contract/reasons/index.js';
import type { KubeObject } from '../kubernetes/objects.js';
import { CasementError } from '../util/errors.js';
import { describeIssues } from '../util/schema-errors.js';

export function unusable(what: string, fault: string, reason: Reason = 'ClusterFactsMissing'): CasementError {
  return new CasementError(reason, `${what} ${fault}. No host changes until that is corrected.`);
}

export function readObject<T>(schema: z.ZodType<T>, object: unknown, what: string): T {
  if (object === undefined) throw unusable(what, 'does not exist');
  const parsed = schema.safeParse(object);
  if (parsed.success) return parsed.data;
  throw unusable(what, `is not as expected (${describeIssues(parsed.error).join('; ')})`);
}

export const optional = <Shape extends z.ZodRawShape>(shape: Shape) => z.object(shape).optional();

export interface Machine extends KubeObject {
  spec?: {
    providerID?: string;
    lifecycleHooks?: Partial<Record<'preDrain' | 'preTerminate', { name: string; owner: string }[]>>;
  };
  status?: { phase?: string; addresses?: { type: string; address: string }[]; nodeRef?: { name: string } };
}
