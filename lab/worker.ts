import { readFileSync } from 'node:fs';
import type { Child, Children } from './children.js';
import { CASEMENT_BIN } from './paths.js';

export interface WorkerOptions {
  /** What follows `casement worker`. */
  args?: string[];
  env?: Record<string, string>;
}

/** This process's environment, less whatever points at the user's own Temporal or cluster. */
export function inheritedEnv(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(TEMPORAL|CASEMENT)_/.test(name)));
}

export async function startWorker(children: Children, name: string, options: WorkerOptions): Promise<Child> {
  const worker = children.start({
    name,
    program: process.execPath,
    args: [CASEMENT_BIN, 'worker', ...(options.args ?? [])],
    env: { ...inheritedEnv(), ...options.env },
  });
  try {
    await children.untilReady(worker, () => /"msg":\s*"Worker is ready"/.test(readFileSync(worker.log, 'utf8')));
    return worker;
  } catch (error) {
    await worker.kill();
    throw error;
  }
}
