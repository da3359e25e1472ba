import { setCurrentDetails, setHandler } from '@temporalio/workflow';
import { progressQuery } from '../../model/contract/signals.js';

const MAX_LINES = 60;

/** Keeps the latest steps of a run, and shows them in the Temporal UI and to the command that follows the run. */
export class ProgressLog {
  private readonly lines: string[] = [];
  private skipped = 0;

  constructor(private readonly title: () => string) {
    setHandler(progressQuery, () => ({ skipped: this.skipped, lines: this.lines }), {
      description: 'The steps so far',
    });
  }

  get linesSoFar(): number {
    return this.skipped + this.lines.length;
  }

  /** Continues the line count of the previous run, so that a command that follows both runs misses no line. */
  continueAfter(lines: number): void {
    this.skipped = lines;
  }

  /** Adds a line, unless it repeats the last one. */
  say(line: string): void {
    if (this.lines.at(-1) === line) return;
    if (this.lines.push(line) > MAX_LINES) this.skipped += this.lines.splice(0, 1).length;
    this.show(line);
  }

  /** Sets the headline in the UI, and adds no line. */
  show(headline: string): void {
    setCurrentDetails([`**${this.title()}**: ${headline}`, '', ...this.lines.map((line) => `- ${line}`)].join('\n'));
  }
}
