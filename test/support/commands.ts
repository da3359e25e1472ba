// Commands run asynchronously: a lab's hosts and kubelets live in the test's own event loop.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { GO_RUNTIME } from '../../lab/cluster/go-runtime.js';
import { CASEMENT_BIN, tool } from '../../lab/paths.js';
import { inheritedEnv } from '../../lab/worker.js';

const COMMAND_TIMEOUT_MS = 600_000;

/** Short commands spend most of their time on starting. Node would first parse every extra CA, which no test needs. */
const QUICK_START = { ...GO_RUNTIME, NODE_EXTRA_CA_CERTS: undefined, TEMPORAL_VERSION_CHECK_DISABLED: '1' };

export interface Outcome {
  /** Null if a signal ended the command. */
  code: number | null;
  stdout: string;
  stderr: string;
}

interface HasEnv {
  info: { env: Record<string, string> };
}

export async function run(program: string, args: string[], env: Record<string, string> = {}): Promise<Outcome> {
  const child = spawn(program, args, {
    env: { ...inheritedEnv(), ...QUICK_START, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: COMMAND_TIMEOUT_MS,
  });
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
  return { code: child.exitCode, stdout, stderr };
}

/** Runs the built command as the lab's administrator, or with no lab's settings at all. */
export function casement(lab: HasEnv | undefined, ...args: string[]): Promise<Outcome> {
  return run(process.execPath, [CASEMENT_BIN, ...args], lab?.info.env);
}

export function kubectl(lab: HasEnv, ...args: string[]): Promise<Outcome> {
  const cache = `--cache-dir=${lab.info.env.KUBECONFIG ?? ''}.cache`;
  return run(tool('kubectl'), [cache, ...args], lab.info.env);
}

export function temporal(lab: HasEnv, ...args: string[]): Promise<Outcome> {
  return run(tool('temporal'), args, lab.info.env);
}
