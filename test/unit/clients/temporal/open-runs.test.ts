import assert from 'node:assert/strict';
import { OpenRuns } from '../../../../clients/temporal/open-runs.js';

describe('asking again and again which of 100 runs are open', () => {
  const all = Array.from({ length: 100 }, (_, index) => ({ workflowId: `run-${index}` }));

  function start() {
    const [closed, asked] = [new Set<string>(), [] as string[]];
    const runs = new OpenRuns({
      isOpen({ workflowId }) {
        asked.push(workflowId);
        return Promise.resolve(!closed.has(workflowId));
      },
    });
    const poll = async (isPressing?) => {
      asked.length = 0;
      const open = await runs.filterOpen(all, isPressing);
      return all.filter((run) => !open.has(run)).map(({ workflowId }) => workflowId);
    };
    return { closed, asked, poll };
  }

  it('asks about all at first and then a quarter at a time, so that each end is found within four polls', async () => {
    const { closed, asked, poll } = start();
    assert.deepEqual([await poll(), asked.length], [[], 100]);
    closed.add('run-99');
    for (let round = 0; round < 3; round++) assert.deepEqual([await poll(), asked.length], [[], 25]);
    assert.deepEqual(await poll(), ['run-99']);
  });

  it('finds the end of a pressing one at once', async () => {
    const { closed, poll } = start();
    await poll();
    closed.add('run-99');
    assert.deepEqual(await poll(({ workflowId }) => workflowId === 'run-99'), ['run-99']);
  });

  it('never takes one for closed that has started since', async () => {
    const { closed, poll } = start();
    closed.add('run-99');
    assert.deepEqual(await poll(), ['run-99']);
    closed.clear();
    assert.deepEqual(await poll(), []);
  });
});
