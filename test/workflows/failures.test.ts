import assert from 'node:assert/strict';
import { ApplicationFailure } from '@temporalio/activity';
import { CLUSTER } from '../../lab/names.js';
import { clusterTaskQueue } from '../../model/contract/names.js';
import { useMockedActivities } from '../support/mocked-activities.js';
import { endOf } from '../support/pool-runs.js';

const refuse = (what: string) => () =>
  Promise.reject(ApplicationFailure.nonRetryable(`Cannot ${what}.`, 'KubernetesApiError'));

describe('a failed activity', function () {
  this.timeout(120_000);
  const temporal = useMockedActivities(() => ({
    checkAsWorker: refuse('review the permissions'),

    beginRun: (action: string) =>
      Promise.resolve({ run: { host: 'win-1', action, byHand: true, options: {} }, name: 'win-1' }),
    isConverged: refuse('read the host'),
    lockHost: () => Promise.resolve({ inputs: 'inputs' }),
    findNode: refuse('read the Node'),
    endRun: () => Promise.resolve(),

    findPool: () => Promise.resolve({ ref: { pool: 'workers', namespace: 'pools' } }),
    readPoolStatus: refuse('read the machines'),
    lockPool: () => Promise.resolve(),
    awaitPoolMove: () => Promise.resolve({ do: 'finish', message: 'Done' }),
    endPoolRun: refuse('write the record'),
  }));

  const cases = [
    ['checkWorker', 'that has no host', 'review the permissions'],
    ['upgradeNode', "before it takes its host's lock", 'read the host'],
    ['drainNode', "while it holds its host's lock", 'read the Node'],
    ['inspectPool', 'that takes no lock', 'read the machines'],
    ['tendPool', "while it releases its pool's lock", 'write the record'],
  ] as const;
  for (const [type, when, what] of cases) {
    it(`gives its own reason and message to a workflow ${when}`, async () => {
      const run = await temporal.client.workflow.start(type, {
        workflowId: type,
        taskQueue: clusterTaskQueue(CLUSTER),
      });
      assert.equal(await endOf(run), `KubernetesApiError: Cannot ${what}.`);
    });
  }
});
