import type { RunId, Runs } from './runs.js';

const MAX_RECHECKS = 25;

/**
 * Tracks which of many runs are open. Each call asks Temporal about the new and urgent runs, and rotates through the
 * rest. In a large fleet it may report an ended run as open for a few calls, but never an open run as closed.
 */
export class OpenRuns {
  /** The runs known to be open, with the least recently checked first. */
  private open: string[] = [];

  constructor(private readonly runs: Pick<Runs, 'isOpen'>) {}

  async filterOpen<T extends RunId>(all: T[], isUrgent: (run: T) => boolean = () => false): Promise<Set<T>> {
    const runKey = ({ workflowId, runId = '' }: RunId) => `${workflowId} ${runId}`;
    const notUrgent = new Set(all.filter((run) => !isUrgent(run)).map(runKey));
    const trusted = new Set(this.open.filter((key) => notUrgent.has(key)).slice(MAX_RECHECKS));
    const asked = all.filter((run) => !trusted.has(runKey(run)));
    const answers = await Promise.all(asked.map((run) => this.runs.isOpen(run)));
    const confirmed = asked.filter((_, index) => answers[index]);
    this.open = [...trusted, ...confirmed.map(runKey)];
    return new Set([...all.filter((run) => trusted.has(runKey(run))), ...confirmed]);
  }
}
