// What a run writes into its host's status. A failure stays on show until a run has got past it.

import type { HostRecord, HostStatus } from '../api/host.js';
import { isUnverified } from '../api/operation.js';
import { OPERATIONS } from '../contract/operations.js';
import { CANCELLED, type Ending, type Notice, type Run, type Step } from '../contract/progress.js';
import { hasCategory } from '../contract/reasons/index.js';
import type { Node } from '../kubernetes/objects.js';
import { causedHalt, failedPhase, failedStatus } from '../reconcile/failures.js';
import { isBelied, type Situation } from '../reconcile/fleet-config.js';
import { restingStatus } from './resting-status.js';

const STRANGE_KUBELET: Notice = {
  reason: 'VersionMismatch',
  message: 'The Node reports another kubelet than the one on its host. "casement reboot" starts the right one.',
};

/** An inspection changes nothing, so until a run has got past it the host is as down or as failed as before. */
export function keepsStatus({ reason }: Step, { phase, lastFailure }: HostStatus): boolean {
  return reason === 'Inspecting' && (phase === 'NotReady' || (!!lastFailure && phase === failedPhase(lastFailure)));
}

export function statusOfStep(step: Step, present: HostStatus): HostStatus {
  const { phase, reason, message } = step;
  return keepsStatus(step, present) ? {} : { phase, reason, message };
}

/** An operator's run answers a cancellation, even if it dies itself. The end of a hold verifies the host afresh. */
export function failureAtStart({ action }: Run, { spec, status: { lastFailure } }: HostRecord) {
  return lastFailure?.reason === CANCELLED || (action === 'uncordon' && spec.held) ? undefined : lastFailure;
}

/** The host has a failure that this run neither tries to mend nor could have caused. */
function hasOtherFailure({ action }: Run, { status: { lastFailure } }: HostRecord): boolean {
  if (!lastFailure || OPERATIONS[action].clearsAnyFailure) return false;
  return OPERATIONS[lastFailure.action].clearsAnyFailure && lastFailure.reason !== 'DrainBlocked';
}

function isHostsFault({ reason }: Notice, run: Run, host: HostRecord): boolean {
  if (!run.byHand || reason === CANCELLED) return true;
  return !hasCategory(reason, 'notApplicable') && (isUnverified(host) || !hasOtherFailure(run, host));
}

function mendsFailure(ending: Ending, run: Run, host: HostRecord, { goal }: Situation): boolean {
  if ('failure' in ending || ending.result.outcome === 'yielded' || isUnverified(host)) return false;
  // It was refused after it had begun.
  if (ending.result.outcome === 'unchanged' && !OPERATIONS[run.action].clearsAnyFailure) return false;
  if (goal && causedHalt(host, goal)) return false;
  return run.action === 'adopt' || !hasOtherFailure(run, host);
}

interface Ended {
  run: Run;
  ending: Ending;
  /** The fingerprint of what the run was given. */
  inputs: string;
}

export function statusAfterRun(ended: Ended, host: HostRecord, node: Node | undefined, situation: Situation) {
  const { run, ending, inputs } = ended;
  // Without a backoff, a look that finds nothing to mend would be followed by another at once.
  const mismatch = run.action === 'upgrade' && isBelied(host, node) ? STRANGE_KUBELET : undefined;
  const fault = 'failure' in ending ? ending.failure : mismatch;
  if (fault && isHostsFault(fault, run, host))
    return { ...failedStatus(host, run.action, fault, { inputs, now: situation.now }), workflow: undefined };
  const lastFailure = mendsFailure(ending, run, host, situation) ? undefined : host.status.lastFailure;
  const shown: HostStatus = lastFailure?.reason
    ? { phase: failedPhase(lastFailure), reason: lastFailure.reason, message: lastFailure.message }
    : restingStatus(host, node, situation);
  return { ...shown, lastFailure, workflow: undefined } satisfies HostStatus;
}
