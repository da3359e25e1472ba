// Runs the tests in the folders here, which mirror workflows/. They are one suite, so that they share one Temporal server.

import { readdirSync } from 'node:fs';
import { useWorkflowRuns, type Tests } from '../support/workflow-runs.js';

/** A run spends most of its time waiting for the server, so this many tests run at once. */
const AT_ONCE = 16;

/** Each title begins with its file's path, so `-g host/drain-node` selects one file. */
async function readTests(name: string) {
  const { tests } = (await import(`./${name}.js`)) as { tests: Tests };
  return Object.entries(tests).map(([title, run]) => ({ title: `${name} ${title}`, run }));
}

const paths = readdirSync(new URL('.', import.meta.url), { recursive: true, encoding: 'utf8' });
const names = paths.flatMap((path) => /^(.+\/.+)\.ts$/.exec(path)?.[1] ?? []).sort();
const tests = (await Promise.all(names.map(readTests))).flat();

describe('the workflows', function () {
  this.timeout(120_000);
  const started = new Map<object, Promise<void>>();
  after(() => Promise.allSettled(started.values()));
  useWorkflowRuns();

  for (const [index, test] of tests.entries()) {
    it(test.title, () => {
      for (const next of tests.slice(index, index + AT_ONCE)) if (!started.has(next)) started.set(next, next.run());
      // A later test's failure is reported when mocha reaches it, not as an unhandled rejection.
      void Promise.allSettled(started.values());
      return started.get(test);
    });
  }
});
