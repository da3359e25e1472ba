// The process that `casement lab up` leaves running. It tells its parent once how the start went.

import { appendFileSync } from 'node:fs';
import path from 'node:path';
import { inspect } from 'node:util';
import { sendable } from '../errors.js';
import { startLab, type LabOptions } from '../lab.js';
import { labPaths } from '../paths.js';
import type { StartReport } from './detached.js';

const options = JSON.parse(process.argv[2] ?? '') as LabOptions;
const ending = new AbortController();
const end = () => ending.abort();

function report(message: StartReport): Promise<unknown> {
  process.off('disconnect', end);
  return new Promise((resolve) => process.send?.(message, resolve));
}

// The parent goes away early only when it is interrupted, and then nobody wants the lab.
for (const event of ['disconnect', 'SIGTERM', 'SIGINT']) process.on(event, end);
if (!process.connected) end();
process.on('uncaughtExceptionMonitor', (error) => {
  appendFileSync(path.join(labPaths(options.dir).logs, 'lab.log'), `${inspect(error)}\n`);
});

try {
  const lab = await startLab({ ...options, signal: ending.signal });
  await report({ info: lab.info });
} catch (error) {
  await report({ error: sendable(error) });
  process.exitCode = 1;
}
