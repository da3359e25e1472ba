// Runs the tests that `main-paths.test.ts` leaves out. Their thousand activities are too many for the unit tests' minute.

import { describeWorkflows, WORKFLOW_TESTS } from '../support/workflow-suite.js';

describeWorkflows(
  'the other branches of the workflows',
  WORKFLOW_TESTS.filter(({ isFirst }) => !isFirst),
);
