// Whose fault a failure is. Workflows import this: no zod here.

/**
 * The reasons that speak against what a node was changed to. Only these send it back and halt a rollout.
 * Any other is trouble of the engine's own, such as a lost connection or a key that cannot be read, and is tried again.
 */
const FAULTS_OF_A_CHANGE = [
  'ServiceFailed',
  'ProcessStuck',
  'HostCommandFailed',
  'WaitingForKubelet',
  'NodeNotReady',
  'WaitingForDaemonSets',
  'WaitingForServingCertificate',
  'ProbeFailed',
  'PullFailed',
];

export const isFaultOfChange = (reason: string) => FAULTS_OF_A_CHANGE.includes(reason);
