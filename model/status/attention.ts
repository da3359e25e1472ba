// Which hosts need a person, since when, and what that person should type.

import type { HostRecord } from '../api/host.js';
import { isOnProbation } from '../api/operation.js';

const WAITS_FOR_A_PERSON = ['DrainBlocked', 'NoPodNetwork', 'RemovalPending'];
/** Every run passes through these, but one that stays may well wait for ever. */
const DOUBTFUL_WAITS = [
  'NodeNotReady',
  'WaitingForCloud',
  'WaitingForDaemonSets',
  'WaitingForKubelet',
  'WaitingForReplacement',
  'WaitingForServingCertificate',
];
const DOUBT_AFTER_MS = 5 * 60_000;

const NEXT_COMMANDS: [reasons: string, command: string][] = [
  [
    'HostUnreachable KeyRefused NewKeyRefused PreflightFailed NotAdministrator NoReply NoPodNetwork',
    'casement check HOST',
  ],
  ['ArtifactMissing ArtifactUnreachable ChecksumMismatch VersionSkew ProbeRefused', 'casement check'],
  ['HostKeyMismatch WrongHost', 'casement repin HOST   # only if it was rebuilt'],
  [
    'ServiceFailed WaitingForKubelet NodeNotReady RolledBack RollbackFailed ProbeFailed PullFailed',
    'casement logs HOST',
  ],
  ['WaitingForDaemonSets WaitingForCloud', 'kubectl get pods -A --field-selector spec.nodeName=HOST'],
  ['WaitingForServingCertificate', 'kubectl get certificatesigningrequests'],
  ['DrainBlocked', 'kubectl get poddisruptionbudgets -A'],
  ['WaitingForReplacement', 'kubectl -n openshift-machine-api get machines.machine.openshift.io'],
  ['Cancelled RolloutHalted SettingsHalted', 'casement rollout retry'],
  ['RolloutPaused', 'casement rollout resume'],
  ['AwaitingApproval DowngradeNeedsConsent', 'casement rollout approve'],
  ['WaitingForSlot', 'casement rollout status'],
  ['Held Cordoned', 'casement uncordon HOST'],
  ['NotAdopted', 'casement adopt --dry-run'],
  ['KeepsDrifting', 'casement plan HOST'],
  ['VersionMismatch', 'casement reboot HOST'],
  ['NotVerified', 'casement upgrade HOST'],
  ['NodeMissing', 'casement provision HOST'],
  ['ReconcileFailed CertificateApprovalFailed NotObserved', 'casement check'],
];

export function nextCommand(reason = '', host = 'HOST'): string | undefined {
  return NEXT_COMMANDS.find(([reasons]) => reasons.split(' ').includes(reason))?.[1].replace('HOST', host);
}

/** A host that keeps failing stays so through each new try. */
export function isStuck(host: HostRecord, now: number): boolean {
  const { phase = 'Pending', reason = '', lastFailure } = host.status;
  if (['Failed', 'Blocked', 'NotReady'].includes(phase) || WAITS_FOR_A_PERSON.includes(reason)) return true;
  if (lastFailure && !isOnProbation(host)) return true;
  return DOUBTFUL_WAITS.includes(reason) && now - stuckSince(host) > DOUBT_AFTER_MS;
}

/** In epoch milliseconds. */
export function stuckSince({ status: { since, lastFailure } }: HostRecord): number {
  return Date.parse(lastFailure?.since ?? since ?? '') || 0;
}
