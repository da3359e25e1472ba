import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { connectTemporal, temporalOptions } from '../../../clients/temporal/connection.js';
import { hasWorker } from '../../../clients/temporal/pollers.js';
import { clusterTaskQueue } from '../../../model/contract/names.js';
import { CasementError } from '../../../model/util/errors.js';
import type { ClusterFlags, OutputFlags } from '../../common/options.js';
import type { StatusReport } from './report.js';
import { formatScreen } from './screen.js';

const REFRESH_MS = 2000;
const CLEAR_SCREEN = '\x1b[H\x1b[J';

type Flags = ClusterFlags & OutputFlags & { cluster: string };

/** Polls Temporal in the background, so that a hang cannot block the screen. Returns a getter for the last error. */
function monitorTemporal(flags: Flags, signal: AbortSignal): () => string | undefined {
  let client: Client | undefined;
  let fault: string | undefined;
  async function check(): Promise<string | undefined> {
    try {
      client ??= await connectTemporal(flags);
      if (await hasWorker(client, flags.cluster)) return undefined;
      return `no worker polls ${clusterTaskQueue(flags.cluster)}. Start "casement worker".`;
    } catch (error) {
      const { hasAddress, connection } = temporalOptions(flags);
      if (hasAddress) return `Temporal at ${connection.address} does not answer.`;
      return error instanceof CasementError ? error.message : "Temporal in the worker's pod does not answer.";
    }
  }
  void (async () => {
    for (; !signal.aborted; await sleep(REFRESH_MS)) fault = await check();
    await client?.connection.close();
  })();
  return () => fault;
}

/** Redraws until Ctrl-C, even while the cluster cannot be read. It writes only when the screen has changed. */
export async function watchStatus(read: () => Promise<StatusReport>, flags: Flags): Promise<void> {
  const stop = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stop.abort());
  const temporalFault = monitorTemporal(flags, stop.signal);
  const asJson = flags.output === 'json';

  async function render(): Promise<string> {
    try {
      const report = await read();
      return asJson
        ? `${JSON.stringify({ ...report, engineFault: temporalFault() })}\n`
        : formatScreen(report, Date.now(), temporalFault());
    } catch (error) {
      if (!(error instanceof CasementError) || error.reason === 'UnknownHost') throw error;
      return asJson ? `${JSON.stringify({ error: error.message })}\n` : `✗ ${error.message}\n`;
    }
  }

  try {
    for (let shown = ''; !stop.signal.aborted; await sleep(REFRESH_MS, undefined, stop).catch(() => undefined)) {
      const screen = await render();
      if (screen !== shown) process.stdout.write(process.stdout.isTTY && !asJson ? CLEAR_SCREEN + screen : screen);
      shown = screen;
    }
  } finally {
    stop.abort();
  }
}
