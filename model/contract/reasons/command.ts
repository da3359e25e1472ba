import type { ReasonEntry } from './entry.js';

/** The reasons for which a command or a workflow is refused. */
export const COMMAND_REASONS = {
  Usage: {
    category: 'usage',
    cause: 'An argument or an option of the command is not valid.',
    remedy: 'Correct it. `--help` shows an example.',
  },
  InvalidInput: {
    category: 'usage',
    cause: 'The input of the workflow is not valid.',
    remedy: 'Correct the argument or the file.',
  },
  InvalidObject: {
    category: 'error',
    cause: 'A file is not valid YAML, or holds an object that is not valid.',
    remedy: 'Correct the file.',
  },
  UnknownHost: {
    category: 'error',
    cause: 'Casement knows no host by that name.',
    remedy: 'Name another host. `casement status` lists the hosts.',
  },
  NotListed: {
    category: 'error',
    cause: 'The host is not in `windows-instances`.',
    remedy: 'Add an entry for it, or name another host. `casement status` lists the hosts.',
  },
  NotJoined: {
    category: 'notApplicable',
    cause: 'The host is not a node yet.',
    remedy: 'Run `casement provision HOST` first, or name another host. `casement status` lists the hosts.',
  },
  NotReplaceable: {
    category: 'notApplicable',
    cause: 'The host has no Machine that a MachineSet would replace.',
    remedy: 'Name another host. `casement status` lists the hosts.',
  },
  NoCluster: {
    category: 'error',
    cause: 'There is no usable kubeconfig.',
    remedy: 'Correct the kubeconfig, or pass `--context`.',
  },
  KubernetesUnreachable: {
    category: 'error',
    retryable: true,
    stopsForcedRemoval: true,
    cause: 'Casement cannot reach the API server.',
    remedy: 'Correct the kubeconfig, or pass `--context`.',
  },
  KubernetesApiError: {
    category: 'error',
    retryable: true,
    stopsForcedRemoval: true,
    cause: 'The API server refused a request.',
    remedy: 'Correct the kubeconfig or its permissions, or pass `--context`.',
  },
  WrongCluster: {
    category: 'error',
    cause: 'The kubeconfig leads to another cluster than the one that is named.',
    remedy:
      'Choose the cluster with `--context`. Give each cluster [its own name](how-to/choose-a-cluster.md#the-clusters-name).',
  },
  ClusterNameTaken: {
    category: 'error',
    cause: 'Another cluster uses this name in Temporal.',
    remedy:
      'Choose the cluster with `--context`. Give each cluster [its own name](how-to/choose-a-cluster.md#the-clusters-name).',
  },
  NoWorker: {
    category: 'error',
    cause: 'No worker has registered in this cluster and namespace.',
    remedy: 'Check `--context` and `--namespace`. Or install or upgrade Casement there.',
  },
  OtherTemporal: {
    category: 'error',
    cause: 'The workers of this cluster use another Temporal.',
    remedy: 'Give the command and all workers of the cluster the same Temporal address and namespace.',
  },
  TemporalUnreachable: {
    category: 'error',
    cause: 'Casement cannot reach Temporal.',
    remedy:
      "If you set an address, check it, the namespace and the credentials. If not, check the worker's pod and [your permission to port-forward](security.md#who-can-start-workflows).",
  },
  TemporalRefused: {
    category: 'error',
    cause: 'Temporal refused the request, or you may not reach it.',
    remedy:
      "If you set an address, check it, the namespace and the credentials. If not, check the worker's pod and [your permission to port-forward](security.md#who-can-start-workflows).",
  },
  NotInstalled: {
    category: 'error',
    retryable: true,
    cause: "The cluster does not have Casement's CRDs.",
    remedy: '[Install Casement](how-to/install.md) in that cluster.',
  },
  WorkerCheckFailed: {
    category: 'error',
    cause: 'The worker did not finish its part of `casement check`.',
    remedy: "Read the worker's log.",
  },
  DrainNeedsConsent: {
    category: 'error',
    cause: 'The drain would delete data in `emptyDir` volumes.',
    remedy: 'If that data may be lost, add `--delete-emptydir-data`.',
  },
  NoProgram: {
    category: 'error',
    cause: 'The selftest has no program to run as a service.',
    remedy: 'Give it one with `--service-program`.',
  },
  AlreadyRunning: {
    category: 'error',
    cause: 'The same workflow is already running with other options.',
    remedy: 'Wait for that run, or cancel it.',
  },
  SlotInUse: { category: 'error', cause: 'An open run is using the slot.', remedy: 'Wait for that run, or cancel it.' },
  Interrupted: {
    category: 'error',
    cause: "Someone cancelled or terminated the run, or its history was lost with the worker's pod.",
    remedy: 'Check `casement status`. Repeat the command if you still need it.',
  },
  StillPaused: {
    category: 'error',
    cause: '`rollout.paused` is set in the WindowsFleet, and `casement rollout resume` does not change it.',
    remedy: 'Unset `rollout.paused`.',
  },
  NothingToApprove: {
    category: 'error',
    cause: 'The rollout does not wait for approval.',
    remedy: 'Run `casement rollout status` to see what it waits for.',
  },
  OtherTarget: {
    category: 'error',
    cause: 'The fleet now wants another change than the one that you named.',
    remedy: 'Run `casement rollout status` to see what it waits for.',
  },
  NoSlot: {
    category: 'error',
    cause: 'The host or the pool holds no slot.',
    remedy: 'Run `casement rollout status` to see who holds one.',
  },
  ChecksumInvalid: {
    category: 'error',
    cause: 'A checksum file has no usable SHA-256.',
    remedy: 'Download the checksum file again.',
  },
  PayloadDamaged: {
    category: 'error',
    cause: "Files of WMCO's payload are missing or damaged.",
    remedy: 'Get the payload again.',
  },
  ArtifactDamaged: {
    category: 'error',
    cause: 'A program or its archive is damaged.',
    remedy: 'Download the program again.',
  },
} satisfies Record<string, ReasonEntry>;
