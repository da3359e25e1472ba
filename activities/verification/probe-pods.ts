// Runs probe pods on a node, and leaves none behind.

import type { Cluster } from '../../clients/cluster/cluster.js';
import { watchChanges, waitForResult } from '../../clients/kube/changes.js';
import type { Collection } from '../../clients/kube/client.js';
import { hasCode } from '../../clients/kube/errors.js';
import { resource } from '../../clients/kube/resources.js';
import type { KubeObject, Node } from '../../model/kubernetes/objects.js';
import { CasementError } from '../../model/util/errors.js';
import {
  probeNamespace,
  probePod,
  probeSelector,
  type ProbeContainer,
  type ProbePod,
} from '../../model/verification/probe.js';
import { cancellation } from '../common/activity.js';

const ProbePods = resource<ProbePod>('v1', 'Pod', 'pods');
const PodEvents = resource<KubeObject & { message?: string }>('v1', 'Event', 'events');

export class Probes {
  private readonly namespace: string;
  private readonly pods: Collection<ProbePod>;

  constructor(
    private readonly cluster: Cluster,
    private readonly node: Node,
  ) {
    this.namespace = probeNamespace(cluster.namespace);
    this.pods = cluster.kube.of(ProbePods, this.namespace);
  }

  /** Creates a probe pod. With `dryRun`, the API server only says whether it would admit the pod. */
  async create(container: ProbeContainer, { dryRun = false } = {}): Promise<ProbePod> {
    const body = { apiVersion: 'v1', kind: 'Pod', ...probePod(this.node, container) };
    const query = dryRun ? { dryRun: 'All' } : {};
    try {
      return await this.pods.transport.json({ method: 'POST', path: this.pods.path, query, body });
    } catch (error) {
      if (!hasCode(error, 400, 403, 404, 422)) throw error;
      const remedy = 'Apply the chart or deploy/rbac.yaml, and let admission policies allow pods there.';
      const message = `Kubernetes refuses a probe pod in namespace ${this.namespace}: ${error.status.message ?? ''}.`;
      throw new CasementError('ProbeRefused', `${message} ${remedy}`, { retryable: error.code === 403 });
    }
  }

  /** Returns the pod as soon as `isDone` holds, or as it is after `forMs`. */
  async waitFor(pod: ProbePod, forMs: number, isDone: (pod: ProbePod) => boolean): Promise<ProbePod> {
    const { name } = pod.metadata;
    const last = await waitForResult(() => this.pods.get(name), {
      watching: [watchChanges(this.pods, { fieldSelector: `metadata.name=${name}` })],
      signal: cancellation(),
      forMs,
      everyMs: 2000,
      until: (now) => !now || isDone(now),
    });
    if (last) return last;
    throw new CasementError('ProbeRefused', `Probe pod ${this.namespace}/${name} was deleted before it had run.`);
  }

  async lastWarning({ metadata }: ProbePod): Promise<string | undefined> {
    const fieldSelector = `involvedObject.name=${metadata.name},type=Warning`;
    return (await this.cluster.kube.of(PodEvents, this.namespace).list({ fieldSelector })).at(-1)?.message;
  }

  /** Deletes the node's probe pods, including any that a worker left when it died. */
  async removeAll(): Promise<void> {
    const left = await this.pods.list(probeSelector(this.node));
    await Promise.all(left.map(({ metadata }) => this.pods.delete(metadata.name, { gracePeriodSeconds: 0 })));
  }

  async withCleanup<T>(work: () => Promise<T>): Promise<T> {
    await this.removeAll();
    try {
      return await work();
    } finally {
      await this.removeAll();
    }
  }
}
