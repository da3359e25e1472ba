// What Prometheus is told. The fleet's figures are read from the cluster at each scrape, so every replica gives the same.

import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Cluster } from '../clients/cluster/cluster.js';
import { displayName } from '../model/api/host.js';
import { PhaseSchema } from '../model/api/phase.js';
import { slotLimitOf, type FleetView } from '../model/reconcile/fleet-config.js';
import { statusOf } from '../model/status/status.js';

const STEP_SECONDS = [0.1, 0.5, 2, 5, 15, 60, 300, 1800];

export class Metrics {
  private readonly registry = new Registry();
  readonly steps = new Histogram({
    ...this.named('step_duration_seconds', 'How long each try of an activity took.'),
    labelNames: ['step', 'outcome'],
    buckets: STEP_SECONDS,
  });
  readonly watchUp = this.gauge('bridge_watch_up', 'Whether a watch of the bridge is connected.', ['watch']);
  readonly temporalUp = this.gauge('bridge_temporal_up', 'Whether the bridge last reached Temporal.', ['cluster']);
  readonly wakeUps = new Counter(this.named('bridge_wakeups_total', 'Times that the bridge woke the reconciler.'));

  private readonly readable = this.gauge('cluster_readable', 'Whether this scrape could read the cluster.');
  private readonly fleet = {
    fleetReady: this.gauge('fleet_ready', "Whether the fleet's Ready condition is True.", ['reason']),
    hostReady: this.gauge('host_ready', "Whether a host's Ready condition is True.", ['host', 'reason']),
    hosts: this.gauge('hosts', 'Hosts by phase.', ['phase']),
    stuck: this.gauge('host_stuck_seconds', 'How long a host has needed attention.', ['host', 'reason']),
    slotWait: this.gauge('slot_wait_seconds', 'How long a host has been queued for a slot.', ['host']),
    drainBlocked: this.gauge('drain_blocked_seconds', "How long a host's drain has been blocked.", ['host']),
    slots: this.gauge('slots', 'Slots that are held, and their limit.', ['count']),
    problems: this.gauge('fleet_problems', "Problems in the fleet's status, a halted rollout among them.", ['reason']),
  };

  constructor(private readonly cluster: Pick<Cluster, 'view'>) {}

  /** Apart, since measuring the event loop wakes an idle process a hundred times a second. */
  includeProcess(): void {
    collectDefaultMetrics({ register: this.registry });
  }

  async scrape(): Promise<{ type: string; body: string }> {
    const view = await this.cluster.view('cached').catch(() => undefined);
    this.readable.set(view ? 1 : 0);
    for (const gauge of Object.values(this.fleet)) gauge.reset();
    if (view) this.describe(view);
    return { type: this.registry.contentType, body: await this.registry.metrics() };
  }

  private describe(view: FleetView): void {
    const { fleetReady, hostReady, hosts, stuck, slotWait, drainBlocked, slots, problems } = this.fleet;
    const status = statusOf(view);
    const secondsSince = (time: number) => Math.max(0, view.now - (time || view.now)) / 1000;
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
    slots.set({ count: 'held' }, view.slotHolders.length);
    slots.set({ count: 'limit' }, slotLimitOf(view));
    for (const { reason } of status.problems) problems.inc({ reason });
  }

  private named(name: string, help: string) {
    return { name: `casement_${name}`, help, registers: [this.registry] };
  }

  private gauge(name: string, help: string, labelNames: string[] = []): Gauge {
    return new Gauge({ ...this.named(name, help), labelNames });
  }
}
