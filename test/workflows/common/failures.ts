import assert from 'node:assert/strict';
import { fails, runWorkflow, type Answers, type Tests } from '../../support/workflow-runs.js';

async function assertReports(type: string, activity: keyof Answers): Promise<void> {
  const run = await runWorkflow(type, { [activity]: fails('KubernetesApiError', 'Cannot read it.') });
  assert.deepEqual([run.end, run.result.message], ['KubernetesApiError', 'Cannot read it.']);
}

export const tests: Tests = {
  async "gives an activity's own reason and message to a workflow that has no host"() {
    await assertReports('checkWorker', 'checkAsWorker');
  },

  async "gives them to a workflow before it takes its host's lock"() {
    await assertReports('upgradeNode', 'isConverged');
  },

  async "gives them to a workflow that holds its host's lock"() {
    await assertReports('drainNode', 'findNode');
  },

  async 'gives them to a workflow that takes no lock'() {
    await assertReports('inspectPool', 'readPoolStatus');
  },

  async "gives them to a workflow that is releasing its pool's lock"() {
    await assertReports('tendPool', 'endPoolRun');
  },
};
