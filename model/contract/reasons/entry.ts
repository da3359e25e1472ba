/** The kinds of reason, each with what it means. The manual shows these sentences. */
export const CATEGORIES = {
  progress: 'Nothing is wrong. The reason names a step or a state.',
  waiting: 'Casement waits for something to happen, or for you to act.',
  warning: 'Casement reports something that you should know, and continues.',
  settings: 'The settings of the fleet cannot be used. No host is changed until you correct them.',
  reconcile: 'One host or one add-on has an error. The other hosts continue.',
  unreachable: 'The host does not answer properly. At the start of a run, Casement keeps trying for `ssh.retryFor`.',
  proxy: "A download failed at the worker's proxy.",
  blocked: 'Something else must change first. The phase of the host is `Blocked` once its run has ended.',
  badChange: 'The node does not work. If a change led to this, Casement rolls the node back and halts the rollout.',
  notApplicable: 'The request does not apply now. A run that you started fails, but the host is not marked as failed.',
  usage: 'The arguments are wrong. A command exits with 2.',
  error: 'Any other failure. It does not start a rollback.',
};

export type Category = keyof typeof CATEGORIES;

/** What the catalogue says about one reason. */
export interface ReasonEntry {
  category: Category;
  /** Temporal retries an activity that fails with this reason. A single error can say otherwise. */
  retryable?: boolean;
  /** The host's phase while a run is at this step. Any other step has the phase of the run's operation. */
  phase?: 'Draining' | 'Rebooting';
  /** A host with this reason needs an operator, even though it has not failed. */
  needsAttention?: 'always' | 'ifItLasts';
  /** The kubelet may have lost its credentials, so the next try bootstraps the node again. */
  isKubeletDown?: boolean;
  /** A probation and a rollback continue despite this problem of the fleet. They need only the key, and WMCO stopped. */
  allowsRollback?: boolean;
  /** A removal with `force` stops at this failure. It continues past any other, without cleaning the host. */
  stopsForcedRemoval?: boolean;
  /** What has happened, in Markdown for docs/troubleshooting.md. */
  cause: string;
  /** What the operator should do, in Markdown. Unset if there is nothing to do. */
  remedy?: string;
  /** The command that `casement status` suggests. `HOST` is replaced by the host's name. */
  nextCommand?: string;
}

/** The reasons of one subject. Each entry stands under its category. */
export type ReasonsByCategory = Partial<Record<Category, Record<string, Omit<ReasonEntry, 'category'>>>>;
