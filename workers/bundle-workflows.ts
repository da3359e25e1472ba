// The build runs this script, so that a worker can start without a bundler.

import { writeFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

const workflowsPath = fileURLToPath(new URL('../workflows/index.js', import.meta.url));
const workflowInterceptorModules = [fileURLToPath(new URL('../workflows/interceptors.js', import.meta.url))];
const { code } = await bundleWorkflowCode({
  workflowsPath,
  workflowInterceptorModules,
  logger: new DefaultLogger('WARN'),
});
await writeFile(new URL('workflow-bundle.js', import.meta.url), code);
