// Labs that run in a process of their own.

import { fork } from 'node:child_process';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { LabError, type SentError } from '../errors.js';
import type { Lab, LabOptions } from '../lab.js';
import { labPaths } from '../paths.js';
import { askLab, findLab, isAlive } from './control.js';
import type { FaultRequest } from './faults.js';

const EXIT_WAIT_MS = 2000;

export type StartReport = { info: Lab['info'] } | { error: SentError };

export async function labUp(options: Omit<LabOptions, 'signal'>): Promise<Lab['info']> {
  const here = fileURLToPath(import.meta.url);
  const entry = path.join(path.dirname(here), `daemon${path.extname(here)}`);
  const daemon = fork(entry, [JSON.stringify(options)], { detached: true, stdio: 'ignore' });
  const report = await new Promise<StartReport>((resolve, reject) => {
    const died = new LabError('LabFailed', `The lab ended while starting. See ${labPaths(options.dir).logs}.`);
    daemon.once('message', resolve).once('error', reject);
    daemon.once('disconnect', () => reject(died));
  });
  if (daemon.connected) daemon.disconnect();
  daemon.unref();
  if ('error' in report) throw new LabError(report.error.reason, report.error.message);
  return report.info;
}

/** Gives false if no lab was running there. */
export async function labDown(dir: string): Promise<boolean> {
  const contact = await findLab(dir);
  if (!contact) return false;
  await askLab(contact, { action: 'down' });
  // Bounded, since a process that has ended looks alive until it is reaped.
  const deadline = Date.now() + EXIT_WAIT_MS;
  while (isAlive(contact.pid) && Date.now() < deadline) await sleep(25);
  return true;
}

export async function labFault(dir: string, request: FaultRequest): Promise<void> {
  const contact = await findLab(dir);
  if (!contact) throw new LabError('Usage', `No lab is running in ${dir}. Check --dir, or run: casement lab up`);
  await askLab(contact, { action: 'fault', ...request });
}
