// Decides which of a cluster's workers are active: those of the build that started last. The others stand by.

import { Registration } from '../clients/cluster/registration.js';
import { listWorkers } from '../clients/temporal/pollers.js';
import { CasementError, errorMessage, hasReason } from '../model/util/errors.js';
import type { WorkerId } from '../model/workers/worker-id.js';
import { sleepOrAbort, type Service } from './service.js';
import { RunTakeover } from './takeover.js';

const CHECK_MS = 5000;
/** The interval while another build also polls. It is well below the time that a restarted run waits for its lock. */
const MIXED_BUILDS_CHECK_MS = 1500;
/** Temporal lists a run some seconds after its start. */
const LISTING_LAG_MS = 10_000;
const SWEEP_MS = 60_000;
/** A build with no pollers for this long counts as gone. One that has just registered needs a moment to poll. */
const ABSENCE_MS = 15_000;
const HAND_OVER_MS = 3000;

export class Leadership {
  private readonly registration: Registration;
  private readonly takeover: RunTakeover;
  private temporal = '';

  constructor(private readonly setup: Service & { self: WorkerId }) {
    const { cluster, name, self, log } = setup;
    this.registration = new Registration(cluster.kube, cluster.namespace);
    this.takeover = new RunTakeover(cluster, name.client, self, log);
  }

  /** Makes this build the leader. The Lease is written last, so that a rejected cluster name is not recorded. */
  async begin(): Promise<void> {
    await this.setup.name.take();
    this.temporal = await this.setup.name.temporalId();
    await this.record('replace');
    await this.logErrors(() => this.takeover.sweep());
  }

  /** Takes over other builds' runs as they appear. Returns when another build has started, or the worker stops. */
  async lead(signal: AbortSignal): Promise<void> {
    const { cluster, name, self } = this.setup;
    let sweptAt = Date.now();
    let sharedAt = sweptAt;
    const isShared = () => Date.now() - sharedAt < LISTING_LAG_MS;
    const check = async () => {
      if ((await this.recordedBuild()) !== self.build) return 'superseded';
      const workers = await listWorkers(name.client, cluster.name);
      if (workers.some((worker) => worker?.build !== self.build)) sharedAt = Date.now();
      if (!isShared() && Date.now() - sweptAt < SWEEP_MS) return 'leading';
      await this.takeover.sweep();
      sweptAt = Date.now();
      return 'leading';
    };
    while (await sleepOrAbort(isShared() ? MIXED_BUILDS_CHECK_MS : CHECK_MS, signal)) {
      if ((await this.logErrors(check)) === 'superseded') return;
    }
  }

  /** Returns true once this build leads again. It takes the lead itself when the other build has no workers left. */
  async standBy(): Promise<boolean> {
    const { cluster, name, self, log, signal } = this.setup;
    log.info('A worker of another version has taken over. This one stands by');
    let polledAt = Date.now();
    const check = async () => {
      const build = await this.recordedBuild();
      if (build === self.build) return true;
      if ((await listWorkers(name.client, cluster.name)).some((worker) => worker?.build === build))
        polledAt = Date.now();
      if (Date.now() - polledAt < ABSENCE_MS) return false;
      await this.record('replace');
      return true;
    };
    while (await sleepOrAbort(CHECK_MS, signal)) if (await this.logErrors(check)) return true;
    return false;
  }

  /** Hands over the reconciler and mutex. A leading worker calls this after it has stopped polling for good. */
  async end(): Promise<void> {
    const { cluster, name, self, log } = this.setup;
    const handOver = async () => {
      const workers = await listWorkers(name.client, cluster.name);
      const isShared = workers.some((worker) => worker && worker.build !== self.build);
      // Temporal still lists workers that have gone, so the Lease decides. A build that took over restarts runs itself.
      if (isShared && (await this.registration.read()).holder?.build !== self.build) return;
      await this.takeover.handOver();
    };
    await name.client.withDeadline(Date.now() + HAND_OVER_MS, handOver).catch((error: unknown) => {
      log.warn(`Cannot hand over the reconciler: ${errorMessage(error)}`);
    });
  }

  private record(other: 'replace' | 'keep') {
    const { name, self } = this.setup;
    return this.registration.record(name, { build: self.build, temporal: this.temporal }, other);
  }

  /** Returns the leading build. Throws if it uses another Temporal, which has its own mutex and none of these runs. */
  private async recordedBuild(): Promise<string> {
    await this.setup.name.take();
    const { build, temporal } = await this.record('keep');
    // The ID also changes when Temporal loses its database.
    if (temporal !== this.temporal) this.temporal = await this.setup.name.temporalId();
    if (temporal === this.temporal) return build;
    const fault = 'A worker of this cluster has started on another Temporal server or namespace, so this one stops.';
    const remedy = 'Give all its workers the same TEMPORAL_ADDRESS and TEMPORAL_NAMESPACE.';
    throw new CasementError('OtherTemporal', `${fault} ${remedy}`);
  }

  /** Logs errors such as an outage, so that the caller retries. Losing the cluster name still stops the worker. */
  private async logErrors<T>(work: () => Promise<T>): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      if (hasReason(error, 'WrongCluster', 'ClusterNameTaken', 'OtherTemporal')) throw error;
      if (!this.setup.signal.aborted) this.setup.log.warn(`Cannot look for runs to take over: ${errorMessage(error)}`);
      return undefined;
    }
  }
}
