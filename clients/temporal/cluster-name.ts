// A name in Temporal belongs to one cluster: the one in the memo of the open reconciler of that name.

import { Client, type WorkflowClientInterceptor } from '@temporalio/client';
import { CLUSTER_MEMO, reconcilerId, taskQueueOf } from '../../model/contract/names.js';
import { CasementError, messageOf } from '../../model/util/errors.js';
import { clusterIn, clusterKeyOf, parseIdentity } from '../../model/workers/worker-id.js';
import type { Cluster } from '../cluster/cluster.js';
import { Registration } from '../cluster/registration.js';
import { hasHadWorker } from '../cluster/worker-traces.js';
import { hasWorker, identitiesOn } from './pollers.js';
import { reconcilerOptions, unlessGone } from './runs.js';

const ANSWER_MS = 20_000;

function unanswered(error: unknown): never {
  const message = `Temporal does not tell which cluster has the name: ${messageOf(error)}`;
  throw new CasementError('TemporalRefused', `${message}. Check TEMPORAL_NAMESPACE and the credentials.`);
}

/** One cluster's name in one Temporal namespace. */
export class ClusterName {
  /** Every run that this client starts says which cluster it is for. */
  readonly client: Client;

  private constructor(
    { connection, options: { namespace } }: Client,
    readonly name: string,
    readonly key: string,
  ) {
    const marked = <T extends { options: { memo?: object } }>(input: T): T => ({
      ...input,
      options: { ...input.options, memo: { ...input.options.memo, [CLUSTER_MEMO]: key } },
    });
    const marker: WorkflowClientInterceptor = {
      startWithDetails: (input, next) => next(marked(input)),
      signalWithStart: (input, next) => next(marked(input)),
    };
    this.client = new Client({ connection, namespace, interceptors: { workflow: [marker] } });
  }

  /** Refuses a name that another cluster has, or under which another cluster's workers poll. */
  static async of(cluster: Cluster, client: Client): Promise<ClusterName> {
    return ClusterName.withKey(cluster, client, clusterKeyOf(await cluster.settings.clusterId(), cluster.namespace));
  }

  /** The same for a command, which needs no right outside Casement's namespace once a worker has recorded the key. */
  static async recorded(cluster: Cluster, client: Client): Promise<ClusterName> {
    const { key } = await new Registration(cluster.kube, cluster.namespace).read();
    return key ? ClusterName.withKey(cluster, client, key) : ClusterName.of(cluster, client);
  }

  private static async withKey(cluster: Cluster, client: Client, key: string): Promise<ClusterName> {
    const name = new ClusterName(client, cluster.name, key);
    const polling = identitiesOn(client, taskQueueOf(cluster.name));
    const [isOwn, identities] = await Promise.all([name.owns(), polling]).catch(unanswered);
    const workers = identities.map(parseIdentity);
    if (!isOwn || workers.some((worker) => worker && worker.cluster !== key)) throw name.taken();
    if (workers.includes(undefined) && !(await hasHadWorker(cluster, identities))) throw name.taken();
    return name;
  }

  /** A run in a Temporal that the workers do not use would begin whenever they moved there. */
  async assertIsServed({ kube, namespace }: Cluster): Promise<void> {
    const { holder } = await new Registration(kube, namespace).read();
    if (!holder?.temporal || (await hasWorker(this.client, this.name).catch(unanswered))) return;
    if (holder.temporal === (await this.temporalId().catch(unanswered))) return;
    throw new CasementError(
      'OtherTemporal',
      `The workers of cluster ${this.name} last used another Temporal server or namespace, and none polls this one. ` +
        "Give the command the workers' TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE, or unset both for the built-in Temporal. " +
        'If this Temporal is new, wait until a worker has started on it.',
    );
  }

  /** The ID of the Temporal namespace. */
  async temporalId(): Promise<string> {
    const { workflowService, options } = this.client;
    const described = await this.inTime(() => workflowService.describeNamespace({ namespace: options.namespace }));
    return described.namespaceInfo?.id ?? '';
  }

  /** Whether a run with this memo is this cluster's. One from the Temporal UI is for whichever cluster has the name. */
  async owns(memo?: Record<string, unknown>): Promise<boolean> {
    return (clusterIn(memo) ?? clusterIn((await this.openReconciler())?.memo) ?? this.key) === this.key;
  }

  /** Takes the name by starting the reconciler, which only one cluster can do. Refuses if another has. */
  async take(): Promise<void> {
    const start = async () => {
      const options = { ...reconcilerOptions(this.name), workflowIdConflictPolicy: 'USE_EXISTING' } as const;
      await this.inTime(() => this.client.workflow.start('reconcileCluster', options));
      return this.openReconciler();
    };
    const reconciler = (await this.openReconciler()) ?? (await start());
    if ((clusterIn(reconciler?.memo) ?? this.key) !== this.key) throw this.taken();
  }

  private taken(): CasementError {
    return new CasementError(
      'ClusterNameTaken',
      `Another cluster has the name "${this.name}" in Temporal namespace ${this.client.options.namespace}. ` +
        'Give this cluster\'s workers a name of their own, with the chart\'s value "cluster" or CASEMENT_CLUSTER, ' +
        'or check TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE. ' +
        "If this cluster replaces the other, stop the other's workers, wait 90 seconds, and run: " +
        `temporal workflow terminate --workflow-id ${reconcilerId(this.name)}`,
    );
  }

  private async openReconciler() {
    const run = await unlessGone(this.inTime(() => this.client.workflow.getHandle(reconcilerId(this.name)).describe()));
    return run?.status.name === 'RUNNING' ? run : undefined;
  }

  private inTime<T>(call: () => Promise<T>): Promise<T> {
    return this.client.withDeadline(Date.now() + ANSWER_MS, call);
  }
}
