import type { ReasonsByCategory } from './entry.js';

const CORRECT_FIELDS = 'Correct each field that the message names.';
const RESUME = 'Run `casement pool resume`.';
const SUSPEND_OTHER_WRITER = 'Suspend whatever else writes the MachineDeployment. Then ask for the change again.';
const ASK_PROVIDER =
  "Read the provider's message in `casement pool status`. Then correct the upgrade, roll back, or resume.";
const ASK_PROVIDER_OR_WAIT = `${ASK_PROVIDER} If the provider is slow, resume with a longer \`--timeout\`.`;

export const POOL_REASONS = {
  error: {
    InvalidPool: { cause: "The pool's file or options are not valid. Nothing was applied.", remedy: CORRECT_FIELDS },
    Refused: { cause: 'The API server refused an object of the pool. Nothing was applied.', remedy: CORRECT_FIELDS },
    ObjectMissing: {
      cause: 'The pool names an object that does not exist. Nothing was applied.',
      remedy: 'Create the object, or correct the field that names it.',
    },
    UnknownPool: {
      cause: 'There is no pool with that name.',
      remedy: 'Check the name, `-n` and `--management-kubeconfig`. `casement pool status` lists the pools.',
    },
    UnknownMachine: {
      cause: 'The pool has no machine with that name.',
      remedy: 'Check the name, `-n` and `--management-kubeconfig`. `casement pool status` lists the machines.',
    },
    KindNotServed: {
      cause: 'The management cluster does not serve a kind that the pool needs.',
      remedy: "Check the kind's name, and `--management-kubeconfig`.",
    },
    Forbidden: {
      cause: "The worker has no permission for the pool's objects.",
      remedy: "Set `pools.enabled` in the chart, and list the pool's namespace in `pools.namespaces`.",
    },
    TooFewEntries: {
      cause:
        "The pool's configuration has too few entries for its machines. An upgrade with `maxUnavailable: 0` needs one free entry.",
      remedy: 'Add entries with `--entry`.',
    },
    DiskInError: {
      cause: 'A persistent disk of the pool is in an error state.',
      remedy: 'Repair the disk at the provider.',
    },
    MidRollout: {
      cause: 'An earlier rollout of the pool is not finished.',
      remedy:
        'Finish it with `casement pool upgrade`, or run `casement pool rollback`. If Cluster API started it, wait until it ends.',
    },
    MachineFailed: { cause: 'A machine of the pool has failed.', remedy: ASK_PROVIDER },
    ReplacementMissing: { cause: 'The new machine was not ready in time.', remedy: ASK_PROVIDER_OR_WAIT },
    TimedOut: { cause: 'The pool did not reach its next state in time.', remedy: ASK_PROVIDER_OR_WAIT },
    ReplacementOutdated: {
      cause: 'Cluster API made the new machine from an old MachineSet.',
      remedy: 'Find out why. Then run `casement pool rollback`.',
    },
    ChangedByOthers: {
      cause: 'Something else changed the MachineDeployment during the run.',
      remedy: SUSPEND_OTHER_WRITER,
    },
    PoolReplaced: { cause: 'The MachineDeployment was deleted and created again.', remedy: SUSPEND_OTHER_WRITER },
    WorkerHasNoOtherNode: {
      cause:
        "The machine runs [Casement's own pod](how-to/pools-upgrade.md#if-the-pool-runs-casement-itself), and no other node can take that pod.",
      remedy: 'Add or uncordon a Linux node, or change `tolerations` in the chart. Then resume.',
    },
    OtherMachineMarked: {
      cause: 'Cluster API would delete another machine than the one that you named.',
      remedy: 'Remove `cluster.x-k8s.io/delete-machine` from that machine, or name it too. Then scale again.',
    },
    MachineKept: {
      cause: 'Cluster API deleted another machine than the one that you named.',
      remedy: 'Remove `cluster.x-k8s.io/delete-machine` from other machines, or name them too. Then scale again.',
    },
    PoolBusy: {
      cause: 'Another run is working on the pool.',
      remedy: 'Wait for that run, or run `casement pool cancel`. Both need a running worker.',
    },
    StillRunning: {
      cause: 'The run was asked to stop, and has not stopped yet.',
      remedy: 'Check that a worker is running. Then wait, or run `casement pool cancel` again.',
    },
    Terminated: { cause: "Someone terminated the pool's workflow.", remedy: RESUME },
    OwnedByTopology: {
      cause: "The Cluster's topology manages this MachineDeployment.",
      remedy: 'Change `spec.topology` of the Cluster instead.',
    },
    UnknownFormat: {
      cause: "The pool's record is damaged, or a later version of Casement wrote it.",
      remedy: 'Run that later version, or delete the record as the message says.',
    },
    PoolDeleted: { cause: 'The pool or its Cluster is being deleted.' },
    NotRunning: { cause: 'No run is working on the pool.' },
    NothingToRollBack: { cause: 'The pool has no change to roll back.' },
  },
  waiting: {
    PoolUnhealthy: {
      cause: 'Some machines of the pool are not healthy.',
      remedy: 'Repair the machines that the message names, or add `--ignore-unhealthy`.',
    },
    PoolPaused: { cause: 'The pool is paused.', remedy: RESUME },
    ClusterApiPaused: {
      cause: "Cluster API's own pause is set.",
      remedy: 'Unset the pause on the object that the message names.',
    },
    ControlPlaneUnstable: { cause: 'The control plane is being upgraded.', remedy: 'Wait until its upgrade ends.' },
  },
  warning: {
    Caution: { cause: 'The change is allowed, but has a risk that the message describes. This stops nothing.' },
  },
} satisfies ReasonsByCategory;
