// What a host itself needed, by its own log.

import assert from 'node:assert/strict';
import { eventsOf } from '../support/engine.js';
import { sum } from './figures.js';

/** How long the node's services were starting or stopping since then, and when the last of them ran. */
export function serviceTimes(host: { log: string }, since: number): { pendingMs: number; runningAt: number } {
  const events = eventsOf(host, 'service', since).filter(({ name }) => ['containerd', 'kubelet'].includes(name));
  const starts = events.filter(({ state }) => state === 'Running').map(({ name }) => name);
  // A needless restart would raise the floor along with our time.
  assert.deepEqual(starts, ['containerd', 'kubelet'], 'Each service should start once');
  const spans = events.flatMap((event, index) => {
    const next = events.slice(index + 1).find(({ name }) => name === event.name);
    return next && event.state.endsWith('Pending') ? [next.at - event.at] : [];
  });
  return { pendingMs: sum(spans), runningAt: events.findLast(({ state }) => state === 'Running')?.at ?? NaN };
}
