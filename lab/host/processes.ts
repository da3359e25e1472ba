import { setMaxListeners } from 'node:events';
import { aborted, pause } from '../util/waiting.js';
import { joinArguments } from './command-line.js';
import type { Drive } from './drive.js';
import type { ProcessHandle } from './program.js';

export interface Launch {
  path: string;
  args: readonly string[];
  env: Readonly<Record<string, string>>;
  commandLine?: string;
  parentPid?: number;
  /** Part of Windows, or a user's shell, rather than a simulated program. */
  builtIn?: boolean;
  /** Asked once the program has finished. */
  lingerMs?: () => number;
}

const KILLED_EXIT_CODE = 1;
const CRASHED_EXIT_CODE = 2;

export class WindowsProcess implements ProcessHandle {
  readonly path: string;
  readonly args: readonly string[];
  readonly commandLine: string;
  readonly startedAt = Date.now();
  /** The program has done its last, though the process may linger. */
  readonly finished: Promise<number>;
  readonly exited: Promise<number>;
  exitCode: number | undefined;
  private readonly killing = new AbortController();
  private killCode = KILLED_EXIT_CODE;

  constructor(
    readonly pid: number,
    readonly launch: Launch,
    body: (self: WindowsProcess) => Promise<number>,
    private readonly release: () => void,
  ) {
    this.path = launch.path;
    this.args = launch.args;
    this.commandLine = launch.commandLine ?? joinArguments([launch.path, ...launch.args]);
    setMaxListeners(0, this.killed);
    const running = Promise.resolve().then(() => (this.killed.aborted ? this.killCode : body(this)));
    const ended = aborted(this.killed).then(() => this.killCode);
    this.finished = Promise.race([ended, running.catch(() => CRASHED_EXIT_CODE)]);
    this.exited = this.finished.then(async (code) => {
      await pause(launch.lingerMs?.() ?? 0, this.killed);
      this.exitCode = code;
      release();
      return code;
    });
  }

  get killed(): AbortSignal {
    return this.killing.signal;
  }

  kill(code = KILLED_EXIT_CODE): void {
    if (this.exitCode !== undefined || this.killed.aborted) return;
    this.killCode = code;
    this.release();
    this.killing.abort();
  }
}

export class ProcessTable {
  private readonly running = new Map<number, WindowsProcess>();
  private readonly started = new Map<number, WindowsProcess>();
  private lastPid = 1000;

  constructor(private readonly drive: Drive) {}

  /** The program's file is locked for as long as the process lives. */
  start(launch: Launch, body: (self: WindowsProcess) => Promise<number>): WindowsProcess {
    const unlock = this.drive.hold({ path: launch.path, access: ['read'], share: ['read', 'delete'], isImage: true });
    const pid = (this.lastPid += 4);
    const process = new WindowsProcess(pid, launch, body, () => {
      unlock();
      this.running.delete(pid);
    });
    this.running.set(pid, process);
    this.started.set(pid, process);
    return process;
  }

  all(): WindowsProcess[] {
    return [...this.running.values()];
  }

  /** Also finds a process that has exited since the last boot, as a handle to it would. */
  recall(pid: number): WindowsProcess | undefined {
    return this.started.get(pid);
  }

  killAll(): void {
    for (const process of this.all()) process.kill();
    this.started.clear();
  }
}
