import type { Logger } from 'pino';
import { isRecord } from '../model/util/json.js';
import type { Metrics } from './metrics.js';

type Activity = (...args: never[]) => Promise<unknown>;

/** Times every activity, and logs those that are a step on a host. */
export function instrumentActivities<T extends Record<string, Activity>>(
  activities: T,
  metrics: Metrics,
  log: Logger,
): T {
  const wrap =
    (step: string, activity: Activity): Activity =>
    async (...args) => {
      const stop = metrics.steps.startTimer({ step });
      let outcome = 'failed';
      try {
        const result = await activity(...args);
        outcome = 'done';
        return result;
      } finally {
        const seconds = Number(stop({ outcome }).toFixed(3));
        const [first]: unknown[] = args;
        if (isRecord(first) && typeof first.message === 'string') {
          log.info({ host: first.host, action: first.action, step, outcome, seconds }, first.message);
        }
      }
    };
  return Object.fromEntries(Object.entries(activities).map(([name, activity]) => [name, wrap(name, activity)])) as T;
}
