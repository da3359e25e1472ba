// What the stand-in programs share: standard error, the service handshake, and exit codes.

import { setMaxListeners } from 'node:events';
import { errorMessage } from '../errors.js';
import type { Machine, ProcessContext, Program } from '../host/program.js';
import { aborted, pause } from '../util/waiting.js';
import { Disk } from './disk.js';
import type { ProgramIdentity } from './program-file.js';

export type Sink = (line: string) => void;

/** Ends by returning, or by throwing the reason for exit code 1. */
export type Main = (self: Process) => Promise<void>;

/** State that lives in a machine's memory, where its programs can share it. */
export function perMachine<Key, Value>(): (machine: Machine) => Map<Key, Value> {
  const maps = new WeakMap<Machine, Map<Key, Value>>();
  return (machine) => {
    const map = maps.get(machine) ?? new Map<Key, Value>();
    maps.set(machine, map);
    return map;
  };
}

/** Where each process's standard error goes, by process ID. A service's goes nowhere. */
export const standardErrors = perMachine<number, Sink>();

/** Each machine's running programs, by process ID. */
export const runningPrograms = perMachine<number, Process>();

export class Process {
  readonly machine: Machine;
  readonly disk: Disk;
  private readonly ending = new AbortController();
  private readonly lastByTopic = new Map<string, string | undefined>();

  constructor(
    readonly context: ProcessContext,
    readonly identity: ProgramIdentity,
  ) {
    this.machine = context.machine;
    this.disk = new Disk(context);
    setMaxListeners(0, this.signal);
    void aborted(context.killed).then(() => this.end());
  }

  /** Aborts when the process is killed, is asked to stop as a service, or has finished. */
  get signal(): AbortSignal {
    return this.ending.signal;
  }

  end(): void {
    this.ending.abort();
  }

  log(message: string): void {
    if (this.context.killed.aborted) return;
    standardErrors(this.machine).get(this.context.pid)?.(`${new Date().toISOString()} ${message}`);
  }

  /** Logs a lasting problem once, not on every try. `undefined` says that it is over. */
  complain(topic: string, problem: string | undefined): void {
    if (problem !== undefined && problem !== this.lastByTopic.get(topic)) this.log(`${topic}: ${problem}`);
    this.lastByTopic.set(topic, problem);
  }

  /** Runs a step again and again until the process ends. A failure is logged and tried again. */
  async repeat(topic: string, everyMs: number, step: () => Promise<void>): Promise<void> {
    while (!this.signal.aborted) {
      const problem = await step().then(() => undefined, errorMessage);
      this.complain(topic, problem);
      await pause(everyMs, this.signal);
    }
  }

  becomeService(): void {
    const { service } = this.context;
    if (!service) throw new Error('The service process could not connect to the service controller.');
    service.reportRunning();
    void aborted(service.stopRequested).then(() => this.end());
  }
}

export function asProgram(main: Main, identity: ProgramIdentity): Program {
  return async (context) => {
    const self = new Process(context, identity);
    runningPrograms(context.machine).set(context.pid, self);
    // The parent learns this process's ID, and redirects its standard error, only once `spawn` has returned.
    await Promise.resolve();
    try {
      await main(self);
      return 0;
    } catch (error) {
      if (self.signal.aborted) return 0;
      self.log(`${identity.name} failed: ${errorMessage(error)}`);
      return 1;
    } finally {
      self.end();
      runningPrograms(context.machine).delete(context.pid);
      standardErrors(context.machine).delete(context.pid);
    }
  };
}
