import { Nodes } from '../../clients/kube/resources.js';
import { watch } from '../../clients/kube/watch.js';
import { isServing } from '../../lab/judges/judge.js';
import type { Lab } from '../../lab/lab.js';
import { isReady, type Node } from '../../model/kubernetes/objects.js';

interface Moment {
  at: number;
  cordoned: boolean;
  ready: boolean;
  serves: boolean;
  version?: string;
}

/** What the API server's watch showed of each Node, and when. */
export class Timeline {
  private readonly moments = new Map<string, Moment[]>();

  constructor({ kube, signal }: Lab) {
    void watch(kube.of(Nodes), {
      signal,
      onEvent: (event) => {
        if (event.type === 'DELETED') this.moments.delete(event.object.metadata.name);
        else for (const node of event.type === 'LISTED' ? event.items : [event.object]) this.note(node);
      },
    });
  }

  of(nodeName: string): Moment[] {
    return this.moments.get(nodeName) ?? [];
  }

  first(nodeName: string, since: number, matches: (moment: Moment) => boolean): number {
    const found = this.of(nodeName).find((moment) => moment.at >= since && matches(moment));
    if (!found) throw new Error(`Node ${nodeName} never showed ${String(matches)}`);
    return found.at;
  }

  /** The node's first cordon since then, and its end. */
  outage(nodeName: string, since: number): { from: number; to: number } {
    const from = this.first(nodeName, since, ({ cordoned }) => cordoned);
    return { from, to: this.first(nodeName, from + 1, ({ cordoned }) => !cordoned) };
  }

  private note(node: Node): void {
    const { metadata, spec, status } = node;
    const state = { cordoned: !!spec?.unschedulable, ready: isReady(node), serves: isServing(node) };
    const moment = { at: Date.now(), ...state, version: status?.nodeInfo?.kubeletVersion };
    this.moments.set(metadata.name, [...this.of(metadata.name), moment]);
  }
}
