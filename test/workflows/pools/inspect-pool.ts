import assert from 'node:assert/strict';
import { progressQuery } from '../../../model/contract/signals.js';
import { runWorkflow, type Tests } from '../../support/workflow-runs.js';

export const tests: Tests = {
  async 'returns the report without a lock, and shows its machines and problems'() {
    const run = await runWorkflow('inspectPool');
    run.assert(undefined, 'findPool readPoolStatus');
    assert.equal(run.result.available, 1);
    const { lines } = await run.workflow.query(progressQuery);
    assert.match(lines.join('\n'), /workers-a.*\nNo spare entry/);
  },
};
