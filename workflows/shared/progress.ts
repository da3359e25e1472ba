// How a run, on a host or on a pool, shows itself in the UI and to the command that follows it.

import { defineSearchAttributeKey } from '@temporalio/common';
import { defineQuery, setCurrentDetails, setHandler, upsertSearchAttributes } from '@temporalio/workflow';
import { CLUSTER_ATTRIBUTE, HOST_ATTRIBUTE, PROGRESS_QUERY } from '../../model/contract/names.js';
import type { Progress } from '../../model/contract/progress.js';

/** The activities that take a step, with that argument filled in. */
export type WithStep<All, Step> = {
  [Name in keyof All]: All[Name] extends (step: Step, ...rest: infer Rest) => infer Result
    ? (...rest: Rest) => Result
    : never;
};

export function withStep<All, Step>(all: All, step: Step): WithStep<All, Step> {
  const calls = all as Record<string, (...args: unknown[]) => unknown>;
  const bound =
    (_: unknown, name: string) =>
    (...rest: unknown[]) =>
      calls[name]?.(step, ...rest);
  return new Proxy<object>({}, { get: bound }) as WithStep<All, Step>;
}

export function makeSearchable(cluster: string, host: string): void {
  upsertSearchAttributes([
    { key: defineSearchAttributeKey(CLUSTER_ATTRIBUTE, 'KEYWORD'), value: cluster },
    { key: defineSearchAttributeKey(HOST_ATTRIBUTE, 'KEYWORD'), value: host },
  ]);
}

/** The latest steps of a run. It answers the progress query. */
export class ProgressLog {
  private readonly lines: string[] = [];
  private skipped = 0;

  constructor(
    private readonly title: () => string,
    private readonly mostLines: number,
  ) {
    const answer = (): Progress => ({ skipped: this.skipped, lines: this.lines });
    setHandler(defineQuery<Progress>(PROGRESS_QUERY), answer, { description: 'The steps so far' });
  }

  get linesSoFar(): number {
    return this.skipped + this.lines.length;
  }

  /** For a run that continues another, so that a follower misses no line. */
  continueAfter(lines: number): void {
    this.skipped = lines;
  }

  say(line: string): void {
    if (this.lines.at(-1) === line) return;
    if (this.lines.push(line) > this.mostLines) this.skipped += this.lines.splice(0, 1).length;
    this.show(line);
  }

  /** Sets the headline in the UI, and adds no line. */
  show(now: string): void {
    setCurrentDetails([`**${this.title()}**: ${now}`, '', ...this.lines.map((line) => `- ${line}`)].join('\n'));
  }
}
