// The kubelet's pulls. A registry beyond loopback is never dialled, and is taken to have every image.

import { once } from 'node:events';
import { connect } from 'node:net';
import { messageOf } from '../../errors.js';
import type { Cri } from '../cri.js';
import { isLoopback } from '../listening.js';
import { perMachine, type Process } from '../process.js';
import type { Attempt } from '../registries/pull.js';

const BACKOFF_MS = 1000;

/** containerd's content store, which outlasts its restarts. */
export const storedImages = perMachine<string, true>();

/** Only a proxy on loopback is dialled, and only to see whether it listens. */
async function proxyError(proxy: string | undefined): Promise<string | undefined> {
  const url = proxy === undefined ? undefined : new URL(proxy);
  if (!url || !isLoopback(url.hostname)) return undefined;
  const socket = connect(Number(url.port || 80), url.hostname);
  try {
    await once(socket, 'connect');
    return undefined;
  } catch (error) {
    return `proxyconnect tcp: ${messageOf(error)}`;
  } finally {
    socket.destroy();
  }
}

/** containerd reports an unexpected status before a 404, and that before a request that failed. */
function describe(image: string, attempts: Attempt[]): string {
  const odd = attempts.find(({ outcome }) => typeof outcome === 'number' && ![200, 404].includes(outcome));
  if (odd) return `unexpected status from ${odd.method} request to ${odd.url}: ${odd.outcome}`;
  const failed = attempts.find(({ outcome }) => typeof outcome === 'string');
  if (!failed || attempts.some(({ outcome }) => outcome === 404)) return `${image}: not found`;
  return `failed to do request: Head "${failed.url}": ${failed.outcome}`;
}

async function pullError(runtime: Cri, image: string): Promise<string | undefined> {
  const { from, attempts } = await runtime.pull(image);
  if (from) return undefined;
  for (const attempt of attempts.filter(({ outcome }) => outcome === 'not dialled')) {
    const error = await proxyError(attempt.proxy);
    if (!error) return undefined;
    attempt.outcome = error;
  }
  return `failed to resolve reference "${image}": ${describe(image, attempts)}`;
}

export class ImageManager {
  private readonly failures = new Map<string, { error: string; at: number }>();

  constructor(private readonly self: Process) {}

  /** Gives why the pod cannot have the image, if it cannot. */
  async ensure(runtime: Cri, podId: string, image: string, policy = 'IfNotPresent'): Promise<string | undefined> {
    const stored = storedImages(this.self.machine);
    if (policy !== 'Always' && stored.has(image)) return undefined;
    const key = `${podId} ${image}`;
    const last = this.failures.get(key);
    if (last && Date.now() < last.at + BACKOFF_MS) return last.error;
    const cause = await pullError(runtime, image).catch(messageOf);
    if (cause === undefined) {
      stored.set(image, true);
      return undefined;
    }
    const error = `failed to pull and unpack image "${image}": ${cause}`;
    this.failures.set(key, { error, at: Date.now() });
    return error;
  }
}
