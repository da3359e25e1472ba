import { mkdirSync, rmSync } from 'node:fs';
import path from 'node:path';
import { LabError } from '../errors.js';
import { tool, type LabPaths } from '../paths.js';
import type { Child, Children } from '../util/children.js';
import { freePort, LOOPBACK } from '../util/ports.js';
import { GO_RUNTIME } from './go-runtime.js';

type Ports = Record<'port' | 'ui-port' | 'http-port' | 'metrics-port', number>;

/** Temporal's development server, with no search attributes registered. */
export class Temporal {
  readonly address: string;
  readonly uiUrl: string;
  private server: Child | undefined;

  private constructor(
    private readonly children: Children,
    private readonly home: string,
    private readonly ports: Ports,
    /** Unset when history is in memory. */
    private readonly databaseFolder?: string,
  ) {
    this.address = `${LOOPBACK}:${ports.port}`;
    this.uiUrl = `http://${LOOPBACK}:${ports['ui-port']}`;
  }

  static async start(children: Children, paths: LabPaths, { onDisk = false } = {}): Promise<Temporal> {
    const [port, ui, http, metrics] = await Promise.all([freePort(), freePort(), freePort(), freePort()]);
    const ports = { port, 'ui-port': ui, 'http-port': http, 'metrics-port': metrics };
    const databaseFolder = onDisk ? path.join(paths.cluster, 'temporal') : undefined;
    const temporal = new Temporal(children, paths.cluster, ports, databaseFolder);
    await temporal.run();
    return temporal;
  }

  async restart(): Promise<void> {
    if (!this.databaseFolder) {
      const remedy = 'Start the lab with --temporal-on-disk, or use the fault replace.';
      throw new LabError('Usage', `This lab's Temporal would lose its history, which is in memory. ${remedy}`);
    }
    await this.server?.kill();
    await this.run();
  }

  async replace(): Promise<void> {
    await this.server?.kill();
    if (this.databaseFolder) rmSync(this.databaseFolder, { recursive: true });
    await this.run();
  }

  private async run(): Promise<void> {
    const flags = Object.entries(this.ports).map(([flag, port]) => `--${flag}=${port}`);
    if (this.databaseFolder) {
      mkdirSync(this.databaseFolder, { recursive: true });
      // Only the process is ever killed, never the machine, so nothing need wait for the disk.
      flags.push(`--db-filename=${path.join(this.databaseFolder, 'history.db')}`, '--sqlite-pragma=synchronous=off');
    }
    this.server = this.children.start({
      name: 'temporal',
      program: tool('temporal'),
      args: [
        'server',
        'start-dev',
        // By default a timer or a retry may fire a second late.
        '--dynamic-config-value=history.timerProcessorMaxTimeShift="10ms"',
        // One worker needs no more, and a task in a partition that nobody polls may wait out a whole poll.
        ...['Read', 'Write'].map((way) => `--dynamic-config-value=matching.numTaskqueue${way}Partitions=1`),
        `--ip=${LOOPBACK}`,
        ...flags,
      ],
      env: { ...GO_RUNTIME, HOME: this.home, TEMPORAL_VERSION_CHECK_DISABLED: '1' },
    });
    await this.children.untilReady(this.server, async () => {
      const url = `${this.uiUrl}/api/v1/namespaces/default/workflows`;
      const reply = await fetch(url, { signal: AbortSignal.timeout(2000) });
      await reply.arrayBuffer();
      return reply.ok;
    });
  }
}
