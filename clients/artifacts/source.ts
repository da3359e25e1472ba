import { open } from 'node:fs/promises';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { CasementError, messageOf } from '../../model/errors.js';

const MAX_REDIRECTS = 10;
const DEFAULT_STALL_TIMEOUT_MS = 60_000;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const NO_SUCH_FILE_CODES = ['ENOENT', 'ENOTDIR', 'EISDIR'];
const UNKNOWN_CA = /SELF_SIGNED|^UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)/;

export interface ReadOptions {
  signal?: AbortSignal;
  /** How long a server may stay silent. A slow download that keeps moving has no deadline. */
  stallTimeoutMs?: number;
}

/** Streams what an http, https or file URL serves. Fails with ArtifactMissing or ArtifactUnreachable. */
export async function* readUrl(address: string, options: ReadOptions = {}): AsyncGenerator<Buffer> {
  if (!URL.canParse(address)) throw missing(address, 'is not a valid URL');
  const url = new URL(address);
  try {
    yield* url.protocol === 'file:' ? await openFile(url, options) : await followRedirects(url, options);
  } catch (error) {
    options.signal?.throwIfAborted();
    throw explain(address, error);
  }
}

/** A signed URL carries its secret in the query, so messages leave that out. */
export function displayUrl(address: string): string {
  return address.replace(/\?.*/s, '');
}

async function openFile(url: URL, { signal }: ReadOptions): Promise<AsyncIterable<Buffer>> {
  return (await open(url)).createReadStream({ signal });
}

async function followRedirects(first: URL, options: ReadOptions): Promise<AsyncIterable<Buffer>> {
  let url = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await get(url, options);
    const { statusCode = 0, headers } = response;
    if (statusCode === 200) return response;
    response.destroy();
    if (!REDIRECT_STATUSES.includes(statusCode) || !headers.location) throw refusal(first.href, statusCode);
    const next = new URL(headers.location, url);
    if (next.protocol !== 'https:' && next.protocol !== url.protocol) {
      throw missing(first.href, `redirects from ${url.protocol} to ${next.protocol}, which is not safe to follow`);
    }
    url = next;
  }
  throw missing(first.href, `redirects more than ${MAX_REDIRECTS} times`);
}

// Not fetch: it unpacks a .tar.gz that a mirror labels `Content-Encoding: gzip`, which changes the checksum.
function get(url: URL, { signal, stallTimeoutMs = DEFAULT_STALL_TIMEOUT_MS }: ReadOptions): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const request = (url.protocol === 'https:' ? https : http).get(
      url,
      { signal, timeout: stallTimeoutMs, headers: { 'user-agent': 'casement', 'accept-encoding': 'identity' } },
      (received) => resolve((response = received)),
    );
    request.on('error', reject);
    request.on('timeout', () => (response ?? request).destroy(new Error(`no data for ${stallTimeoutMs / 1000}s`)));
  });
}

function refusal(address: string, status: number): CasementError {
  const mayPass = status >= 500 || status === 408 || status === 429;
  if (mayPass) return unreachable(address, `HTTP ${status}`);
  return missing(address, `${status === 404 ? 'does not exist' : 'is refused by its server'} (HTTP ${status})`);
}

function explain(address: string, error: unknown): CasementError {
  if (error instanceof CasementError) return error;
  const code = (error as NodeJS.ErrnoException).code ?? '';
  if (NO_SUCH_FILE_CODES.includes(code)) return missing(address, 'is not a file on this machine');
  if (code.startsWith('ERR_INVALID_')) return missing(address, `cannot be used (${messageOf(error)})`);
  if (code === 'ECONNRESET') return unreachable(address, 'the connection was cut');
  if (UNKNOWN_CA.test(code)) return unreachable(address, `${messageOf(error)}; NODE_EXTRA_CA_CERTS adds a private CA`);
  // A name with several addresses fails as an AggregateError, whose message is empty.
  return unreachable(address, messageOf(error) || code);
}

function missing(address: string, what: string): CasementError {
  return new CasementError('ArtifactMissing', `${displayUrl(address)} ${what}.`);
}

function unreachable(address: string, why: string): CasementError {
  return new CasementError('ArtifactUnreachable', `${displayUrl(address)} could not be read (${why}).`, {
    transient: true,
  });
}
