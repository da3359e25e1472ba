// A loopback port that forwards to the built-in Temporal, in whichever pod currently runs it.

import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { pipeline, type Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasReason, errorMessage } from '../../model/util/errors.js';
import { PORTS, type BuiltInTemporal } from './built-in.js';

const LOOPBACK = '127.0.0.1';
const RETRY_MS = 1000;
/** How long to wait for a new pod to be scheduled, pull its images and start. */
const POD_REPLACEMENT_MS = 600_000;

export class Tunnel {
  /** Why the last connection through it failed, if it did. */
  fault: unknown;
  private readonly server = createServer({ noDelay: true }, (socket) => void this.serve(socket));
  private readonly closing = new AbortController();
  private readonly open = new Set<Duplex>();
  private downSince: number | undefined;

  private constructor(
    private readonly temporal: BuiltInTemporal,
    /** The connection that `open` tested, kept for the first client. */
    private first: Duplex | undefined,
    readonly temporalNamespace: string,
    private readonly report: (line: string) => void,
  ) {}

  /** Opens the tunnel, and fails if Temporal cannot be reached now. Later outages are reported and waited out. */
  static async open(temporal: BuiltInTemporal, report: (line: string) => void): Promise<Tunnel> {
    const { stream, temporalNamespace } = await temporal.connect(PORTS.frontend);
    const tunnel = new Tunnel(temporal, stream, temporalNamespace, report);
    tunnel.track(stream);
    await once(tunnel.server.listen(0, LOOPBACK), 'listening');
    return tunnel;
  }

  get address(): string {
    return `${LOOPBACK}:${(this.server.address() as AddressInfo).port}`;
  }

  close(): void {
    this.closing.abort();
    this.server.close();
    for (const stream of this.open) stream.destroy();
  }

  private track(stream: Duplex): Duplex {
    this.open.add(stream.on('close', () => this.open.delete(stream)));
    if (this.closing.signal.aborted) stream.destroy();
    return stream;
  }

  private async serve(socket: Socket): Promise<void> {
    this.track(socket.on('error', () => undefined));
    const { first } = this;
    this.first = undefined;
    const stream = first ?? (await this.connect(socket));
    if (!stream) return void socket.destroy();
    pipeline(socket, stream, socket, () => (this.fault = stream.errored ?? this.fault));
  }

  /** Retries while it holds the client's socket open, so that gRPC keeps its calls waiting instead of failing them. */
  private async connect(socket: Socket): Promise<Duplex | undefined> {
    const { signal } = this.closing;
    for (; !socket.destroyed; await sleep(RETRY_MS, undefined, { signal }).catch(() => undefined)) {
      try {
        const { stream } = await this.temporal.connect(PORTS.frontend);
        this.downSince = undefined;
        return this.track(stream);
      } catch (error) {
        if (signal.aborted || !this.shouldRetry(error)) break;
      }
    }
    return undefined;
  }

  private shouldRetry(error: unknown): boolean {
    const isRefused = hasReason(error, 'TemporalRefused');
    if (this.downSince === undefined) {
      this.report(isRefused ? errorMessage(error) : `Waiting for Temporal to come back in ${this.temporal.place}.`);
    }
    this.fault = error;
    this.downSince ??= Date.now();
    return !isRefused && Date.now() - this.downSince < POD_REPLACEMENT_MS;
  }
}
