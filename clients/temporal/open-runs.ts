import type { RunId, Runs } from './runs.js';

const MOST_ASKED_AGAIN = 25;

/**
 * Tells again and again which of many runs are open. Each time it asks Temporal about those that are new to it and a
 * few others in turn, so in a large fleet it may take a run for open some looks after its end, but never for closed.
 */
export class OpenRuns {
  /** Those that it has asked about longest ago come first. */
  private open: string[] = [];

  constructor(private readonly runs: Pick<Runs, 'isOpen'>) {}

  async among<T extends RunId>(all: T[], isPressing: (run: T) => boolean = () => false): Promise<Set<T>> {
    const keyOf = ({ workflowId, runId = '' }: RunId) => `${workflowId} ${runId}`;
    const unhurried = new Set(all.filter((run) => !isPressing(run)).map(keyOf));
    const trusted = new Set(this.open.filter((key) => unhurried.has(key)).slice(MOST_ASKED_AGAIN));
    const asked = all.filter((run) => !trusted.has(keyOf(run)));
    const answers = await Promise.all(asked.map((run) => this.runs.isOpen(run)));
    const confirmed = asked.filter((_, index) => answers[index]);
    this.open = [...trusted, ...confirmed.map(keyOf)];
    return new Set([...all.filter((run) => trusted.has(keyOf(run))), ...confirmed]);
  }
}
