// What a run writes into its host's status. A failure stays there until a run has got past it.

import type { HostRecord, HostStatus } from '../api/host.js';
import { isUnverified } from '../api/operation.js';
import { OPERATIONS } from '../contract/operations.js';
import { CANCELLED, type Ending, type ReasonAndMessage, type Run, type Step } from '../contract/progress.js';
import { hasCategory } from '../contract/reasons/index.js';
import type { Node } from '../kubernetes/objects.js';
import { causedHalt, failedPhase, failedStatus } from '../reconcile/failures.js';
import type { FleetConfig } from '../reconcile/fleet-config.js';
import { hasVersionMismatch } from '../reconcile/host-state.js';
import { restingStatus } from './host-status.js';

const VERSION_MISMATCH: ReasonAndMessage = {
  reason: 'VersionMismatch',
  message: 'The Node reports another kubelet than the one on its host. "casement reboot" starts the right one.',
};

/** Whether the step leaves the status as it is. An inspection changes nothing, so a down or failed host stays so. */
export function keepsStatus({ reason }: Step, { phase, lastFailure }: HostStatus): boolean {
  return reason === 'Inspecting' && (phase === 'NotReady' || (!!lastFailure && phase === failedPhase(lastFailure)));
}

export function statusOfStep(step: Step, present: HostStatus): HostStatus {
  const { phase, reason, message } = step;
  return keepsStatus(step, present) ? {} : { phase, reason, message };
}

/**
 * Returns the failure to keep when a run starts. An operator's run clears a cancellation, even if that run dies. An
 * uncordon that ends a hold clears any failure, since it verifies the host again.
 */
export function failureAtStart({ action }: Run, { spec, status: { lastFailure } }: HostRecord) {
  return lastFailure?.reason === CANCELLED || (action === 'uncordon' && spec.held) ? undefined : lastFailure;
}

/** Whether the host has a failure that this run neither tries to fix nor could have caused. */
function hasOtherFailure({ action }: Run, { status: { lastFailure } }: HostRecord): boolean {
  if (!lastFailure || OPERATIONS[action].clearsAnyFailure) return false;
  return OPERATIONS[lastFailure.action].clearsAnyFailure && lastFailure.reason !== 'DrainBlocked';
}

function isHostsFault({ reason }: ReasonAndMessage, run: Run, host: HostRecord): boolean {
  if (!run.byHand || reason === CANCELLED) return true;
  return !hasCategory(reason, 'notApplicable') && (isUnverified(host) || !hasOtherFailure(run, host));
}

function clearsFailure(ending: Ending, run: Run, host: HostRecord, config: FleetConfig): boolean {
  if ('failure' in ending || ending.result.outcome === 'yielded' || isUnverified(host)) return false;
  // The run was refused after it had begun.
  if (ending.result.outcome === 'unchanged' && !OPERATIONS[run.action].clearsAnyFailure) return false;
  if (causedHalt(host, config)) return false;
  return run.action === 'adopt' || !hasOtherFailure(run, host);
}

interface Ended {
  run: Run;
  ending: Ending;
  /** The hash of the run's inputs, from `hashRunInputs`. */
  inputs: string;
}

export function statusAfterRun(ended: Ended, host: HostRecord, node: Node | undefined, config: FleetConfig) {
  const { run, ending, inputs } = ended;
  // A mismatch counts as a failure. With no backoff, a run that finds nothing to repair would be repeated at once.
  const mismatch = run.action === 'upgrade' && hasVersionMismatch(host, node) ? VERSION_MISMATCH : undefined;
  const fault = 'failure' in ending ? ending.failure : mismatch;
  if (fault && isHostsFault(fault, run, host))
    return { ...failedStatus(host, run.action, fault, { inputs, now: config.now }), workflow: undefined };
  const lastFailure = clearsFailure(ending, run, host, config) ? undefined : host.status.lastFailure;
  const shown: HostStatus = lastFailure?.reason
    ? { phase: failedPhase(lastFailure), reason: lastFailure.reason, message: lastFailure.message }
    : restingStatus(host, node, config);
  return { ...shown, lastFailure, workflow: undefined } satisfies HostStatus;
}
