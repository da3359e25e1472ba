import { spawn } from 'node:child_process';
import { appendFileSync, closeSync, openSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LabError } from '../errors.js';

const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 20_000;
const CHECK_TIMEOUT_MS = 15_000;
const POLL_MS = 100;

export interface Child {
  readonly name: string;
  readonly pid: number;
  /** The file that holds its stdout and stderr. */
  readonly log: string;
  /** Gives the exit code, or null if a signal ended it. */
  readonly exited: Promise<number | null>;
  running(): boolean;
  /** Asks it to finish, and kills it if it does not. */
  stop(): Promise<void>;
  kill(): Promise<void>;
}

export interface ChildOptions {
  name: string;
  program: string;
  args: string[];
  env?: NodeJS.ProcessEnv;
}

/** The real processes of one lab. None of them outlives this process, however it ends. */
export class Children {
  private readonly all: Child[] = [];

  constructor(
    private readonly logFolder: string,
    private readonly signal: AbortSignal,
  ) {}

  start({ name, program, args, env }: ChildOptions): Child {
    this.signal.throwIfAborted();
    const log = path.join(this.logFolder, `${name}.log`);
    const output = openSync(log, 'a');
    // In a process group of its own, Ctrl-C reaches only the lab, which then ends things in order.
    const child = spawn(program, args, { env: env ?? {}, detached: true, stdio: ['ignore', output, output] });
    closeSync(output);
    child.on('error', (error) => appendFileSync(log, `${error.message}\n`));
    const { pid } = child;
    if (pid === undefined) throw new LabError('LabFailed', `Cannot run ${program}. Run: npm run setup`);

    const dismissGuard = guard(pid);
    const exited = new Promise<number | null>((resolve) => child.on('exit', resolve)).finally(dismissGuard);
    const end = async (signal: NodeJS.Signals) => {
      const impatience = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS);
      child.kill(signal);
      await exited;
      clearTimeout(impatience);
    };
    const running = () => child.exitCode === null && child.signalCode === null;
    const handle = { name, pid, log, exited, running, stop: () => end('SIGTERM'), kill: () => end('SIGKILL') };
    this.all.push(handle);
    return handle;
  }

  /** Polls until the check passes. A check that throws has not passed yet. */
  async untilReady(child: Child, check: () => boolean | Promise<boolean>): Promise<void> {
    const deadline = Date.now() + START_TIMEOUT_MS;
    const once = async () => check();
    // A request to a server that is starting may never be answered.
    const passes = () => Promise.race([once(), sleep(CHECK_TIMEOUT_MS, false, { ref: false })]);
    while (!(await passes().catch(() => false))) {
      this.signal.throwIfAborted();
      if (!child.running()) throw startFailure(child, 'ended before it was ready');
      if (Date.now() > deadline) throw startFailure(child, `was not ready after ${START_TIMEOUT_MS / 1000} s`);
      await sleep(POLL_MS);
    }
  }

  /** A lab's data is thrown away, so nothing is given time to save it. */
  async killAll(): Promise<void> {
    await Promise.all(this.all.map((child) => child.kill()));
  }
}

/** Starts a shell that kills the process group if its pipe closes without a word, as it does when this process dies. */
function guard(pid: number): () => Promise<void> {
  const script = 'read -r _ || kill -s KILL -- "-$1"';
  const shell = spawn('/bin/sh', ['-c', script, 'lab-guard', String(pid)], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  shell.stdin.on('error', () => undefined);
  const gone = new Promise((resolve) => shell.on('exit', resolve).on('error', resolve));
  return async () => {
    shell.stdin.end('\n');
    await gone;
  };
}

function startFailure(child: Child, what: string): LabError {
  const lastLines = readFileSync(child.log, 'utf8').trimEnd().split('\n').slice(-20).join('\n');
  return new LabError('LabFailed', `The lab's ${child.name} ${what}. The end of ${child.log}:\n${lastLines}`);
}
