// A name in Temporal belongs to one cluster: the one in the memo of the open reconciler of that name.

import { Client, type WorkflowClientInterceptor } from '@temporalio/client';
import { CasementError, messageOf } from '../../model/errors.js';
import { CLUSTER_MEMO, FLEET_NAME, reconcilerId } from '../../model/names.js';
import { clusterIn, clusterKeyOf } from '../../model/worker-id.js';
import type { Cluster } from '../cluster/cluster.js';
import { Registration } from '../cluster/registration.js';
import { WindowsFleets } from '../kube/resources.js';
import { workersOf } from './pollers.js';
import { reconcilerOptions, unlessGone } from './runs.js';

const ANSWER_MS = 20_000;

/** A worker of Casement 0.1 does not say which cluster it serves, but it writes its own fleet's status. */
async function hasHadWorker({ kube, namespace }: Cluster): Promise<boolean> {
  if (await new Registration(kube, namespace).name()) return true;
  return !!(await kube.of(WindowsFleets, namespace).get(FLEET_NAME))?.status;
}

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
    const key = clusterKeyOf(await cluster.settings.clusterId(), cluster.namespace);
    const name = new ClusterName(client, cluster.name, key);
    const [isOwn, workers] = await Promise.all([name.owns(), workersOf(client, cluster.name)]).catch(unanswered);
    if (!isOwn || workers.some((worker) => worker && worker.cluster !== key)) throw name.taken();
    if (workers.includes(undefined) && !(await hasHadWorker(cluster))) throw name.taken();
    return name;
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
