import { win32 } from 'node:path';
import { errorMessage } from '../../errors.js';
import { Process, standardErrors } from '../process.js';
import { runNodeManager, type Surroundings } from './node-manager.js';

const FIRST_BACKOFF_MS = 1000;
const LONGEST_BACKOFF_MS = 8000;
const LOG_LINES = 80;

export const HOST_PROCESS_ROOT = 'C:\\hpc';
export const ENTRYPOINT = '/cloud-node-manager.exe';

export const isNodeManagerImage = (image: string) => /\/azure-cloud-node-manager(:[\w.-]+)?(@sha256:\w+)?$/.test(image);

export interface Launch extends Surroundings {
  command: string[];
  env: Record<string, string>;
  hostProcess: boolean;
  user: string | undefined;
}

/** The node manager's container, over its restarts. It lives and dies with its pod's shim. */
export class ManagerContainer {
  running = false;
  starts = 0;
  /** The last lines of its latest run. */
  log: string[] = [];
  private notBefore = 0;

  constructor(private readonly shim: Process) {
    standardErrors(shim.machine).set(shim.context.pid, (line) => (this.log = [...this.log, line].slice(-LOG_LINES)));
  }

  isDue(): boolean {
    return !this.running && Date.now() >= this.notBefore;
  }

  async run(launch: Launch): Promise<void> {
    const [program = '', ...args] = launch.command;
    const { context, identity, signal } = this.shim;
    const self = new Process({ ...context, args, env: launch.env, service: undefined, killed: signal }, identity);
    this.running = true;
    this.starts++;
    this.log = [];
    try {
      checkStartable(program, launch);
      await runNodeManager(self, launch);
    } catch (error) {
      self.log(errorMessage(error));
    } finally {
      self.end();
      this.running = false;
      this.notBefore = Date.now() + Math.min(FIRST_BACKOFF_MS * 2 ** (this.starts - 1), LONGEST_BACKOFF_MS);
    }
  }
}

/** A hostProcess container's C: is the host's, so the image's own entry point is not there, nor is its user. */
function checkStartable(program: string, { hostProcess, user = 'ContainerUser' }: Launch): void {
  const root = hostProcess ? HOST_PROCESS_ROOT : 'C:\\';
  const expanded = hostProcess
    ? program.replace(/%CONTAINER_SANDBOX_MOUNT_POINT%|\$env:CONTAINER_SANDBOX_MOUNT_POINT/, root)
    : program;
  const found = win32
    .resolve(root, expanded)
    .toLowerCase()
    .replace(/(\.exe)?$/, '.exe');
  if (found !== win32.join(root, ENTRYPOINT).toLowerCase()) {
    throw new Error(`failed to find executable "${program}": the image has only ${win32.join(root, ENTRYPOINT)}`);
  }
  if (hostProcess && !/^NT AUTHORITY\\(system|local ?service|network ?service)$/i.test(user)) {
    throw new Error(`failed to create user process token: the host has no account ${user}`);
  }
}
