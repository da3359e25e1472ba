import { open } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { inMiB } from '../../model/api/limits.js';
import { proxyFor } from '../../model/release/proxy.js';
import { CasementError, errorMessage, ignoring } from '../../model/util/errors.js';
import { describeFailure, errorCode, get, isRetryableStatus, ProxyRoute, type ReadOptions } from './request.js';

const MAX_REDIRECTS = 10;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const NO_SUCH_FILE_CODES = ['ENOENT', 'ENOTDIR', 'EISDIR'];

/** The address that was asked for, and the proxy of the latest request for it. */
interface Attempt {
  address: string;
  route?: ProxyRoute;
}

/** Strips the query from a URL for use in messages, because a signed URL carries its secret there. */
export const displayUrl = (address: string) => address.replace(/\?.*/s, '');

/** Streams what an http, https or file URL serves. Fails with LimitExceeded, Artifact… or Proxy…. */
export async function* readUrl(address: string, options: ReadOptions = {}): AsyncGenerator<Buffer> {
  const { signal, maxBytes = Infinity } = options;
  const attempt: Attempt = { address };
  let size = 0;
  try {
    for await (const chunk of await openUrl(attempt, options)) {
      size += chunk.length;
      if (size > maxBytes) {
        const message = `${displayUrl(address)} is larger than ${inMiB(maxBytes)}, which is the limit.`;
        throw new CasementError('LimitExceeded', message);
      }
      yield chunk;
    }
  } catch (error) {
    signal?.throwIfAborted();
    throw explain(attempt, error);
  }
}

/** Reads all that a URL serves. Returns `undefined` if that is more than `maxBytes`. */
export function readWhole(address: string, maxBytes: number): Promise<Buffer | undefined> {
  return ignoring(['LimitExceeded'], buffer(readUrl(address, { maxBytes })));
}

async function openUrl(attempt: Attempt, options: ReadOptions): Promise<AsyncIterable<Buffer>> {
  let url = new URL(attempt.address);
  if (url.protocol === 'file:') return (await open(url)).createReadStream({ signal: options.signal });
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const proxy = proxyFor(url, process.env);
    attempt.route = proxy && new ProxyRoute(proxy, url);
    const response = await get(url, options, attempt.route);
    const { statusCode = 0, headers } = response;
    if (statusCode === 200) return response;
    response.destroy();
    if (!REDIRECT_STATUSES.includes(statusCode) || !headers.location) throw statusError(attempt, statusCode);
    const next = new URL(headers.location, url);
    if (next.protocol !== 'https:' && next.protocol !== url.protocol) {
      throw missing(attempt, `redirects from ${url.protocol} to ${next.protocol}, which is not safe to follow`);
    }
    url = next;
  }
  throw missing(attempt, `redirects more than ${MAX_REDIRECTS} times`);
}

function statusError(attempt: Attempt, status: number): Error {
  if (isRetryableStatus(status)) return new Error(`HTTP ${status}`);
  if (status === 404) return missing(attempt, 'does not exist (HTTP 404)');
  const orProxy = attempt.route ? ` or by ${attempt.route.label}` : '';
  return missing(attempt, `is refused by its server${orProxy} (HTTP ${status})`);
}

/** Gives an error its reason. Any cause that is not known to last counts as unreachable, and so is retried. */
function explain(attempt: Attempt, error: unknown): CasementError {
  if (error instanceof CasementError) return error;
  const code = errorCode(error);
  if (NO_SUCH_FILE_CODES.includes(code)) return missing(attempt, 'is not a file on this machine');
  if (code.startsWith('ERR_INVALID_')) return missing(attempt, `cannot be used (${errorMessage(error)})`);
  const through = attempt.route ? ` through ${attempt.route.label}` : '';
  const message = `${displayUrl(attempt.address)} could not be read${through} (${describeFailure(error)}).`;
  return new CasementError('ArtifactUnreachable', message);
}

function missing({ address }: Attempt, what: string): CasementError {
  return new CasementError('ArtifactMissing', `${displayUrl(address)} ${what}.`);
}
