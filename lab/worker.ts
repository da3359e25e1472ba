import { readFileSync } from 'node:fs';
import { CASEMENT_BIN } from './paths.js';
import type { Child, Children } from './util/children.js';

export interface WorkerOptions {
  /** What follows `casement worker` or `casement bridge`. */
  args?: string[];
  env?: Record<string, string>;
  /** The `bin/casement.js` of another version. */
  bin?: string;
}

/** This process's environment, less whatever points at the user's own Temporal or cluster. */
export function inheritedEnv(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(TEMPORAL|CASEMENT)_/.test(name)));
}

const READY = { worker: /"msg":\s*"Worker is ready"/, bridge: /"msg":\s*"Bridge is ready"/ };

/** Starts a lab's workers and bridges, each with a log of its own. */
export class EngineProcesses {
  readonly started = { worker: [] as Child[], bridge: [] as Child[] };
  private readonly counts = { worker: 0, bridge: 0 };

  constructor(
    private readonly children: Children,
    private readonly env: Record<string, string>,
  ) {}

  async start(command: keyof typeof READY, options: WorkerOptions = {}): Promise<Child> {
    const child = this.children.start({
      name: `${command}-${++this.counts[command]}`,
      program: process.execPath,
      args: [options.bin ?? CASEMENT_BIN, command, ...(options.args ?? [])],
      env: { ...inheritedEnv(), ...this.env, ...options.env },
    });
    try {
      await this.children.untilReady(child, () => READY[command].test(readFileSync(child.log, 'utf8')));
    } catch (error) {
      await child.kill();
      throw error;
    }
    this.started[command].push(child);
    return child;
  }
}
