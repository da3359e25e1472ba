// Prometheus metrics. Fleet metrics are read from the cluster at each scrape, so every replica reports the same values.

import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Cluster } from '../clients/cluster/cluster.js';
import { displayName } from '../model/api/host.js';
import { PhaseSchema } from '../model/api/phase.js';
import type { FleetSnapshot } from '../model/reconcile/fleet-config.js';
import { fleetSlotLimit } from '../model/reconcile/host-state.js';
import { computeStatus } from '../model/status/status.js';

const STEP_SECONDS = [0.1, 0.5, 2, 5, 15, 60, 300, 1800];

export class Metrics {
  readonly registry = new Registry();
  readonly steps = new Histogram({
    ...this.named('step_duration_seconds', 'How long each attempt of an activity took on this worker.'),
    labelNames: ['step', 'outcome'],
    buckets: STEP_SECONDS,
  });
  readonly watchUp = this.gauge('bridge_watch_up', '1 if a watch of the bridge is connected to the API server.', [
    'watch',
  ]);
  readonly temporalUp = this.gauge('bridge_temporal_up', '1 if the last call of the bridge reached Temporal.', [
    'cluster',
  ]);
  readonly wakeUps = new Counter(
    this.named('bridge_wakeups_total', 'How many times the bridge has woken the reconciler.'),
  );

  private readonly readable = this.gauge('cluster_readable', '1 if this scrape could read the cluster.');
  private readonly fleet = {
    fleetReady: this.gauge('fleet_ready', "1 if the fleet's Ready condition is True.", ['reason']),
    hostReady: this.gauge('host_ready', "1 if a host's Ready condition is True.", ['host', 'reason']),
    hosts: this.gauge('hosts', 'How many hosts are in each phase.', ['phase']),
    stuck: this.gauge(
      'host_stuck_seconds',
      'How long a host has been failed or down, or has waited more than 5 minutes for something that may never happen.',
      ['host', 'reason'],
    ),
    slotWait: this.gauge('slot_wait_seconds', 'How long a host has waited for a slot.', ['host']),
    drainBlocked: this.gauge('drain_blocked_seconds', "How long a host's drain has been blocked.", ['host']),
    slots: this.gauge(
      'slots',
      'How many slots nodes and pools hold (count="held"), and how many exist (count="limit").',
      ['count'],
    ),
    problems: this.gauge('fleet_problems', "How many problems the fleet's status has. A halted rollout is one.", [
      'reason',
    ]),
  };

  constructor(private readonly cluster: Pick<Cluster, 'snapshot'>) {}

  async scrape(): Promise<{ type: string; body: string }> {
    const snapshot = await this.cluster.snapshot('cached').catch(() => undefined);
    this.readable.set(snapshot ? 1 : 0);
    for (const gauge of Object.values(this.fleet)) gauge.reset();
    if (snapshot) this.describe(snapshot);
    return { type: this.registry.contentType, body: await this.registry.metrics() };
  }

  private describe(snapshot: FleetSnapshot): void {
    const { fleetReady, hostReady, hosts, stuck, slotWait, drainBlocked, slots, problems } = this.fleet;
    const status = computeStatus(snapshot);
    const secondsSince = (time: number) => Math.max(0, snapshot.now - (time || snapshot.now)) / 1000;
    fleetReady.set({ reason: status.condition.reason }, Number(status.condition.status === 'True'));
    for (const phase of PhaseSchema.options) hosts.set({ phase }, 0);
    for (const { host: record, condition, stuckSince } of status.hosts) {
      const { phase = 'Pending', reason, since = '' } = record.status;
      const host = displayName(record);
      hosts.inc({ phase });
      hostReady.set({ host, reason: condition.reason }, Number(condition.status === 'True'));
      if (stuckSince !== undefined) stuck.set({ host, reason: condition.reason }, secondsSince(stuckSince));
      if (reason === 'WaitingForSlot') slotWait.set({ host }, secondsSince(Date.parse(since)));
      if (reason === 'DrainBlocked') drainBlocked.set({ host }, secondsSince(stuckSince ?? 0));
    }
    slots.set({ count: 'held' }, snapshot.slotHolders.length);
    slots.set({ count: 'limit' }, fleetSlotLimit(snapshot));
    for (const { reason } of status.problems) problems.inc({ reason });
  }

  private named(name: string, help: string) {
    return { name: `casement_${name}`, help, registers: [this.registry] };
  }

  private gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ ...this.named(name, help), labelNames });
  }
}
