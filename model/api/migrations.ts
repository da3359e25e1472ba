// Reads what an earlier release stored. The next write of an object stores it in today's form.

import { z } from 'zod';
import { HOST_WORKFLOWS } from '../contract/names.js';
import { CANCELLED } from '../contract/progress.js';
import { BootSchema } from '../desired-state/boot.js';
import { optionalBoolean, optionalString } from './fields.js';
import { HostStatusSchema, type HostStatus } from './host.js';
import { ReplacementSchema, type Operation } from './operation.js';

const REPLACED = 'Only Casement 0.1 writes this field. Later versions read it as status.operation.';

/** The CRD keeps the old fields, since the API server drops unknown fields when it reads an object. */
export const StoredHostStatusSchema = HostStatusSchema.extend({
  unverified: optionalBoolean(REPLACED),
  switchingTo: optionalString(REPLACED),
  restartingFrom: BootSchema.optional().describe(REPLACED),
  replacing: ReplacementSchema.optional().describe(REPLACED),
});

function earlierOperation(status: z.infer<typeof StoredHostStatusSchema>): Operation | undefined {
  const { replacing, restartingFrom, switchingTo, workflow, lastFailure } = status;
  if (replacing) return { type: 'Replacing', ...replacing };
  if (!status.unverified) return undefined;
  if (!status.target) {
    const wasRemoving = workflow?.type === HOST_WORKFLOWS.deconfigure || lastFailure?.action === 'deconfigure';
    return { type: wasRemoving ? 'Removing' : 'Joining' };
  }
  if (restartingFrom) return { type: 'Restarting', boot: restartingFrom };
  return switchingTo ? { type: 'Switching', target: switchingTo } : { type: 'Verifying' };
}

/** Adds the reason to `lastFailure`. Casement 0.1 kept it only in the status, and gave a cancellation no `retryAt`. */
function withReason({ lastFailure, phase, reason, message }: HostStatus): HostStatus['lastFailure'] {
  const isShown = phase === 'Failed' || phase === 'Blocked';
  if (!lastFailure || lastFailure.reason) return lastFailure;
  return { ...lastFailure, ...(isShown && { reason, message }), ...(!lastFailure.retryAt && { reason: CANCELLED }) };
}

export function migrateHostStatus(stored: unknown): HostStatus {
  const status = HostStatusSchema.parse(stored ?? {});
  const operation = status.operation ?? earlierOperation(StoredHostStatusSchema.parse(stored ?? {}));
  const lastFailure = withReason(status);
  return { ...status, ...(operation && { operation }), ...(lastFailure && { lastFailure }) };
}
