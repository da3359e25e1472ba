// containerd's resolver, as far as an image's manifest. Only loopback addresses are ever dialled or looked up.

import { createHash } from 'node:crypto';
import http from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { checkServerIdentity, type PeerCertificate } from 'node:tls';
import semver from 'semver';
import { errorMessage } from '../../errors.js';
import { isLoopback } from '../listening.js';
import { certificatesIn } from '../pem.js';
import type { Process } from '../process.js';
import { proxyFor } from '../proxy.js';
import { registryHosts, type RegistryHost } from './hosts-file.js';
import { parseReference, type Reference } from './reference.js';

const TIMEOUT_MS = 10_000;
const NOT_TLS = /wrong version number|packet length too long/;
const NOT_DIALLED = 'not dialled';

export interface Attempt {
  method: 'HEAD' | 'GET';
  url: string;
  /** An HTTP status; `not dialled` for an endpoint beyond loopback, which counts as unreachable; or an error. */
  outcome: number | string;
  /** The proxy that the request would have gone through. */
  proxy?: string;
}

export interface Pull {
  /** The URL, without its query, that gave the manifest. Unset when the pull failed. */
  from: string | undefined;
  /** Every endpoint that was or would have been contacted, as host and port, in order and once each. */
  contacted: string[];
  attempts: Attempt[];
}

interface Answer {
  outcome: Attempt['outcome'];
  digest: string;
  body?: Buffer;
  challenge?: string;
}

type Endpoint = RegistryHost & { roots: string[] };

/** Rejects when containerd would fail before it asks anyone, as for a CA file that it cannot read. */
export async function pullImage(self: Process, configPath: string, image: string): Promise<Pull> {
  const reference = parseReference(image);
  const hosts = registryHosts(self, configPath, reference.registry).map((host) => ({
    ...host,
    roots: trustedRoots(self, host),
  }));
  const resolver = new Resolver(self, reference);
  const pulling = hosts.filter(({ capabilities }) => capabilities.includes('pull'));
  const resolving = pulling.filter(({ capabilities }) => reference.digest ?? capabilities.includes('resolve'));
  // Whichever host names the digest, the content comes from the first that has it.
  const resolved = await resolver.first(resolving, 'HEAD', reference.digest ?? reference.tag);
  const fetched = resolved && (await resolver.first(pulling, 'GET', reference.digest ?? resolved.digest));
  const intact = fetched?.digest === (reference.digest ?? resolved?.digest);
  return { from: intact ? fetched?.url : undefined, contacted: [...resolver.contacted], attempts: resolver.attempts };
}

function trustedRoots({ disk, machine, identity }: Process, { caFiles }: RegistryHost): string[] {
  const own = caFiles?.flatMap((file) => {
    const found = certificatesIn(disk.read(file));
    if (found.length === 0) throw new Error(`unable to load CA cert "${file}"`);
    return found.map(String);
  });
  // On Windows, until 2.3, a host's own CAs go into an empty pool.
  return own && semver.lt(identity.version, '2.3.0') ? own : [...(own ?? []), ...machine.rootCertificates()];
}

class Resolver {
  readonly attempts: Attempt[] = [];
  readonly contacted = new Set<string>();

  constructor(
    private readonly self: Process,
    private readonly reference: Reference,
  ) {}

  async first(hosts: Endpoint[], method: Attempt['method'], object: string) {
    for (const host of hosts) {
      const found = await this.ask(host, method, object);
      if (found) return found;
    }
    return undefined;
  }

  /** Answers a Bearer challenge with a token. From 2.1 the host's headers go to the token server too, wherever it is. */
  private async authorized(host: Endpoint, method: string, url: string): Promise<Answer> {
    const first = await request(host, method, url);
    const realm = /^Bearer .*?realm="([^"]+)"/i.exec(first.challenge ?? '')?.[1];
    if (first.outcome !== 401 || !realm) return first;
    const headers = semver.gte(this.self.identity.version, '2.1.0') ? host.headers : {};
    const granted = await request({ ...host, headers }, 'GET', realm);
    if (granted.outcome !== 200) return { outcome: `failed to fetch anonymous token: ${granted.outcome}`, digest: '' };
    const { token } = JSON.parse(String(granted.body)) as { token: string };
    return request({ ...host, headers: { ...host.headers, Authorization: [`Bearer ${token}`] } }, method, url);
  }

  private async ask(host: Endpoint, method: Attempt['method'], object: string) {
    const { registry, repository } = this.reference;
    const isSource = host.host === registry || (registry === 'docker.io' && host.host === 'registry-1.docker.io');
    const query = isSource ? '' : `?ns=${encodeURIComponent(registry)}`;
    for (const scheme of host.schemes) {
      const url = `${scheme}://${host.host}${host.path}/${repository}/manifests/${object}`;
      if (scheme) this.contacted.add(host.host);
      const { outcome, digest } = await this.authorized(host, method, url + query).catch((error: unknown) => ({
        outcome: errorMessage(error),
        digest: '',
      }));
      const proxy = outcome === NOT_DIALLED ? proxyFor(this.self.context.env, url) : undefined;
      this.attempts.push({ method, url: url + query, outcome, ...(proxy && { proxy }) });
      if (outcome === 200) return { url, digest };
      if (!NOT_TLS.test(String(outcome))) break;
    }
    return undefined;
  }
}

async function request(host: Endpoint, method: string, text: string): Promise<Answer> {
  if (text.startsWith(':')) throw new Error('unsupported protocol scheme ""');
  const url = new URL(text);
  const address = url.hostname === 'localhost' ? '127.0.0.1' : url.hostname;
  if (!isLoopback(address)) return { outcome: NOT_DIALLED, digest: '' };
  const options = {
    method,
    hostname: address,
    agent: false,
    headers: { host: url.host, 'user-agent': 'containerd', ...host.headers },
    ca: host.roots,
    rejectUnauthorized: !host.skipVerify,
    checkServerIdentity: (_: string, certificate: PeerCertificate) => checkServerIdentity(url.hostname, certificate),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  };
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    (url.protocol === 'https:' ? https : http).request(url, options, resolve).on('error', reject).end();
  });
  const body = await buffer(response);
  const digest = method === 'HEAD' ? String(response.headers['docker-content-digest']) : contentDigest(body);
  return { outcome: response.statusCode ?? 0, digest, body, challenge: response.headers['www-authenticate'] };
}

export const contentDigest = (content: string | Buffer) =>
  `sha256:${createHash('sha256').update(content).digest('hex')}`;
