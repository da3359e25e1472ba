import assert from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import { Lifetime } from '../../lab/util/lifetime.js';

describe("a lab's lifetime", () => {
  it('is undone in reverse when it is interrupted', async () => {
    const interruption = new AbortController();
    const lifetime = new Lifetime(interruption.signal);
    const undone = [];
    for (const part of ['cluster', 'hosts']) lifetime.defer(() => void undone.push(part));
    interruption.abort();
    await lifetime.ended;
    assert.deepEqual(undone, ['hosts', 'cluster']);
  });

  it('fails to begin after an interruption', async () => {
    const started = new Lifetime(AbortSignal.abort()).begin(() => Promise.resolve());
    await assert.rejects(started, /The lab was stopped/);
  });

  it('stops listening for interruptions once it has ended', async () => {
    const { signal } = new AbortController();
    await new Lifetime(signal).end();
    assert.deepEqual(getEventListeners(signal, 'abort'), []);
  });
});
