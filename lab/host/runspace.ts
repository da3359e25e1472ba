// What a host asks of PowerShell, and what it must answer while a script runs.
import type { SharedFolder } from './sandbox.js';

/** What engine/Call.cs needs to set up a runspace. */
export interface Order {
  script: string;
  drive: string;
  location: string;
  pid: number;
  language: string;
  clockSkewMs: number;
  environment: Record<string, string>;
  absentCommands: string[];
}

export type Stream = 'stdout' | 'stderr' | 'error' | 'progress';

export interface Caller {
  killed: AbortSignal;
  write(stream: Stream, data: Buffer): void;
  answer(name: string, args: unknown[]): Promise<{ result: unknown } | { error: unknown }>;
  close(handle: number): void;
}

export interface PowerShell {
  /** Makes a folder, if missing, that scripts can reach. */
  share(folder: string): Promise<SharedFolder>;
  /** Runs a script in a fresh runspace, and gives its exit code. */
  run(order: Order, caller: Caller): Promise<number>;
  stop(): Promise<void>;
}
