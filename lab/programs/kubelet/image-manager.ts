// The kubelet's pulls. A registry beyond loopback is never dialled, and is taken to have every image.

import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import { errorMessage } from '../../errors.js';
import type { Cri } from '../cri.js';
import { isLoopback } from '../listening.js';
import { perMachine, type Process } from '../process.js';
import { imageManifest } from '../registries/manifest.js';
import { contentDigest, type Attempt } from '../registries/pull.js';
import { parseReference } from '../registries/reference.js';

const BACKOFF_MS = 1000;
const PROXY_TIMEOUT_MS = 10_000;

/** containerd's content store, which outlasts its restarts. It has the digest of each image that was pulled. */
const storedImages = perMachine<string, string>();

/** Lists the images for a Node's status. The kubelet puts an image's digest before its tags, and gives full names. */
export function nodeImages({ machine }: Process): { names: string[] }[] {
  const tagsByDigest = new Map<string, Set<string>>();
  for (const [image, storedDigest] of storedImages(machine)) {
    const { registry, repository, tag, digest } = parseReference(image);
    const name = `${registry}/${repository}@${storedDigest}`;
    const tags = tagsByDigest.get(name) ?? new Set();
    if (!digest) tags.add(`${registry}/${repository}:${tag}`);
    tagsByDigest.set(name, tags);
  }
  return [...tagsByDigest].map(([name, tags]) => ({ names: [name, ...tags] }));
}

/**
 * Asks the proxy for a tunnel as Go's transport does, which reports a refusal by its status text alone.
 * Only a proxy on loopback is dialled, and nothing is sent through the tunnel.
 */
async function proxyError({ proxy, url }: Attempt): Promise<string | undefined> {
  const via = proxy === undefined ? undefined : new URL(proxy);
  if (!via || !isLoopback(via.hostname)) return undefined;
  const { hostname, port } = new URL(url);
  const login = Buffer.from(decodeURIComponent(`${via.username}:${via.password}`)).toString('base64');
  const tunnel = request({
    method: 'CONNECT',
    host: via.hostname,
    port: via.port,
    path: `${hostname}:${port || 443}`,
    headers: via.username ? { 'proxy-authorization': `Basic ${login}` } : {},
    agent: false,
    signal: AbortSignal.timeout(PROXY_TIMEOUT_MS),
  });
  try {
    const [{ statusCode, statusMessage, socket }] = (await once(tunnel.end(), 'connect')) as [IncomingMessage];
    socket.destroy();
    return statusCode === 200 ? undefined : (statusMessage ?? 'unknown status code');
  } catch (error) {
    return `proxyconnect tcp: ${errorMessage(error)}`;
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

/** Pulls an image, and returns its digest. */
async function pull(runtime: Cri, image: string): Promise<string> {
  const { from, attempts } = await runtime.pull(image);
  if (from) return from.slice(from.lastIndexOf('/') + 1);
  const { repository, tag, digest } = parseReference(image);
  for (const attempt of attempts.filter(({ outcome }) => outcome === 'not dialled')) {
    const error = await proxyError(attempt);
    if (!error) return digest ?? contentDigest(imageManifest(repository, tag));
    attempt.outcome = error;
  }
  throw new Error(`failed to resolve reference "${image}": ${describe(image, attempts)}`);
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
    try {
      stored.set(image, await pull(runtime, image));
      return undefined;
    } catch (cause) {
      const error = `failed to pull and unpack image "${image}": ${errorMessage(cause)}`;
      this.failures.set(key, { error, at: Date.now() });
      return error;
    }
  }
}
