import assert from 'node:assert/strict';
import { runWorkflow, type Tests } from '../../support/workflow-runs.js';

export const tests: Tests = {
  async "returns the worker's findings"() {
    const findings = [{ check: 'permissions' }];
    const run = await runWorkflow('checkWorker', { checkAsWorker: findings });
    assert.deepEqual(run.result, findings);
  },
};
