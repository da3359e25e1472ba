// Runs the first test of each file in the folders here, which mirror workflows/. `branches.long.ts` runs the others.

import { describeWorkflows, WORKFLOW_TESTS } from '../support/workflow-suite.js';

describeWorkflows(
  'the main paths of the workflows',
  WORKFLOW_TESTS.filter(({ isFirst }) => isFirst),
);
