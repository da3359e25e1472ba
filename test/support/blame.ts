// Tells what Casement did to nodes and pods from what a fault did to them.

import { isInService, isServing } from '../../lab/judges/judge.js';
import { isReady, type Node, type Pod } from '../../model/kubernetes/objects.js';

/** How long the watch may take to show a cordon. */
const WATCH_LAG_MS = 1000;
/** How long a call that stops services may go on after its last check of the Node. */
const SWITCH_MS = 15_000;

type IsExcused = (nodeName?: string, readySince?: number) => boolean;
type Report = (breach: string) => void;

/**
 * An outage belongs to whoever began it, until the node serves again. So Casement may repair a node that a fault took
 * down, without a slot, while a node that it cordoned counts against it even if the power fails afterwards.
 */
export class OutageBlame {
  readonly history: string[] = [];
  private readonly spells: { name: string; from: number; to?: number }[] = [];
  private states = new Map<string | undefined, 'serving' | 'taken out' | 'failed'>();

  constructor(
    private readonly limit: number,
    private readonly isExcused: IsExcused,
    private readonly report: Report,
    private readonly now = Date.now,
  ) {}

  observe(nodes: Node[]): void {
    const before = this.states;
    this.states = new Map();
    for (const node of nodes) {
      const state = this.stateOf(node, before.get(node.metadata.uid));
      if (state) this.states.set(node.metadata.uid, state);
    }
    const out = nodes.filter(({ metadata }) => this.states.get(metadata.uid) === 'taken out');
    const names = (some: Node[]) => some.map(({ metadata }) => metadata.name);
    const fresh = out.filter(({ metadata }) => before.get(metadata.uid) !== 'taken out');
    this.history.push(...names(fresh));
    if (fresh.length > 0 && out.length > this.limit)
      this.report(`${names(out).join(', ')} were out at once; the limit is ${this.limit}`);
    this.trackSpells(names(nodes.filter(isServing)));
  }

  /** Whether the node was certainly open to pods at that time, and not because an operator had just uncordoned it. */
  served(name: string, at: number, uncordons: number[] = []): boolean {
    if (uncordons.some((time) => time <= at && at < time + SWITCH_MS)) return false;
    return this.spells.some(
      (spell) => spell.name === name && spell.from <= at && at + WATCH_LAG_MS < (spell.to ?? this.now()),
    );
  }

  serves(name: string): boolean {
    return this.spells.some((spell) => spell.name === name && spell.to === undefined);
  }

  private stateOf(node: Node, before?: 'serving' | 'taken out' | 'failed') {
    if (isServing(node)) return 'serving';
    if (before !== 'serving' || isInService(node)) return before;
    return !node.spec?.unschedulable && this.isExcused(node.metadata.name) ? 'failed' : 'taken out';
  }

  private trackSpells(serving: string[]): void {
    const open = this.spells.filter(({ to }) => to === undefined);
    for (const spell of open) if (!serving.includes(spell.name)) spell.to = this.now();
    for (const name of serving)
      if (!open.some((spell) => spell.name === name)) this.spells.push({ name, from: this.now() });
  }
}

/** Reports each ready pod whose loss leaves too few, unless it failed with its node. Deleting one is never excused. */
export class BudgetBlame {
  private ready: Pod[] = [];

  constructor(
    private readonly minAvailable: number,
    private readonly isExcused: IsExcused,
    private readonly report: Report,
  ) {}

  observe(pods: Pod[]): void {
    const staying = pods.filter(({ metadata }) => !metadata.deletionTimestamp);
    const has = (some: Pod[], pod: Pod) => some.some(({ metadata }) => metadata.uid === pod.metadata.uid);
    const ready = staying.filter(isReady);
    const lost = this.ready.filter((pod) => !has(ready, pod));
    this.ready = ready;
    if (ready.length >= this.minAvailable) return;
    const failedWithNode = ({ spec, status }: Pod) => {
      const since = status?.conditions?.find(({ type }) => type === 'Ready')?.lastTransitionTime;
      return this.isExcused(spec?.nodeName, Date.parse(since ?? ''));
    };
    for (const pod of lost.filter((one) => !has(staying, one) || !failedWithNode(one))) {
      const left = `${ready.length} pods were ready; the budget asks for ${this.minAvailable}`;
      this.report(`without ${pod.metadata.name} on ${pod.spec?.nodeName ?? ''} only ${left}`);
    }
  }
}
