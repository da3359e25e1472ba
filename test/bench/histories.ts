// How near a lab's workflows have come to Temporal's limits.

import proto from '@temporalio/proto';
import type { Lab } from '../../lab/lab.js';
import { allRuns } from '../support/sdk.js';
import { temporalClient } from '../support/temporal.js';
import { demand, say, sum } from './figures.js';

const { HistoryEvent } = proto.temporal.api.history.v1;
const { TimeoutType } = proto.temporal.api.enums.v1;

/** A tenth of what Temporal allows: 51,200 events and 50 MiB in a history, and 2 MiB in a payload. */
const MOST = { events: 5120, bytes: 5 * 2 ** 20, payload: 2 ** 21 / 10 };

const kib = (bytes: number) => `${Math.ceil(bytes / 1024)} KiB`;

type Event = proto.temporal.api.history.v1.IHistoryEvent;

function activityOf({ activityTaskScheduledEventAttributes: scheduled, eventTime }: Event = {}): string {
  return `${scheduled?.activityType?.name}, scheduled at ${new Date(Number(eventTime?.seconds) * 1000).toISOString()}`;
}

/** A history keeps only the last failure of an activity that was tried again. */
function timeoutsIn(events: Event[]): string[] {
  return events.flatMap((event) => {
    const [timedOut, started] = [event.activityTaskTimedOutEventAttributes, event.activityTaskStartedEventAttributes];
    const timeout = (timedOut?.failure ?? started?.lastFailure)?.timeoutFailureInfo;
    if (!timedOut && !timeout) return [];
    const scheduled = events[Number((timedOut ?? started)?.scheduledEventId) - 1];
    return [`${activityOf(scheduled)}: ${TimeoutType[timeout?.timeoutType ?? 0]}`];
  });
}

/** An event is at least as large as any payload in it. */
export async function reportHistories(lab: Lab): Promise<void> {
  const runs = [];
  for (const { type, handle } of await allRuns(temporalClient(lab))) {
    const events = (await handle.fetchHistory()).events ?? [];
    const sizes = events.map((event) => HistoryEvent.encode(event).finish().length);
    const timeouts = timeoutsIn(events).map((timeout) => `${handle.workflowId}: ${timeout}`);
    runs.push({ type, events: events.length, bytes: sum(sizes), payload: Math.max(...sizes), timeouts });
  }
  for (const type of new Set(runs.map((run) => run.type))) {
    const own = runs.filter((run) => run.type === type);
    const most = (what: 'events' | 'bytes' | 'payload') => Math.max(...own.map((run) => run[what]));
    const sizes = `${most('events')} events, ${kib(most('bytes'))} in all and ${kib(most('payload'))} in one`;
    say(`  ${own.length} × ${type}: at most ${sizes}`);
    for (const what of ['events', 'bytes', 'payload'] as const)
      demand(most(what) <= MOST[what], `${type} is over a tenth of Temporal's limit on ${what}`);
  }
  const missed = runs.flatMap(({ timeouts }) => timeouts);
  say(`  activities that missed their heartbeats: ${missed.length}`);
  for (const timeout of missed) say(`    ${timeout}`);
  demand(missed.length === 0, 'Heartbeats were starved');
}
