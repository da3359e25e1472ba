import ipaddr from 'ipaddr.js';
import { CasementError } from '../util/errors.js';

export interface DownloadProxy {
  /** The environment variable that names it. */
  variable: string;
  /** The proxy's URL without credentials, which is safe to show. */
  origin: string;
  /** `user:password`, decoded. */
  credentials?: string;
}

const NEVER_PROXIED = ['localhost', '127.0.0.0/8', '::1'];

/**
 * Chooses the proxy for a URL by Go's rules, which a cluster's variables are written for. The proxy-from-env package
 * would not do: it has no address ranges, and a domain in its NO_PROXY does not cover subdomains.
 */
export function proxyFor(url: URL, env: NodeJS.ProcessEnv): DownloadProxy | undefined {
  const proxy = setting(env, url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  const noProxy = setting(env, 'NO_PROXY')?.value.toLowerCase() ?? '';
  const exceptions = [...NEVER_PROXIED, ...(noProxy.match(/[^\s,]+/g) ?? [])];
  if (!proxy || exceptions.some((entry) => covers(entry, url))) return undefined;
  return parseProxy(proxy.variable, proxy.value);
}

/** Returns a URL's host in the form that a socket needs, without the brackets of an IPv6 address. */
export const socketHost = (url: URL) => withoutBrackets(url.hostname);

const withoutBrackets = (host: string) => host.replace(/^\[(.*)\]$/, '$1');

function setting(env: NodeJS.ProcessEnv, name: string) {
  return [name, name.toLowerCase()]
    .map((variable) => ({ variable, value: env[variable]?.trim() ?? '' }))
    .find(({ value }) => value);
}

function covers(entry: string, url: URL): boolean {
  if (entry === '*') return true;
  const [, name = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (url.port || (url.protocol === 'https:' ? '443' : '80'))) return false;
  const host = socketHost(url);
  if (ipaddr.isValid(host)) return coversAddress(withoutBrackets(name), host);
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function coversAddress(entry: string, host: string): boolean {
  const address = ipaddr.parse(host);
  const range = entry.includes('/') ? entry : `${entry}/${address.toByteArray().length * 8}`;
  if (!ipaddr.isValidCIDR(range)) return false;
  const [network, bits] = ipaddr.parseCIDR(range);
  return network.kind() === address.kind() && address.match(network, bits);
}

// No message repeats the value, which may hold a password.
function parseProxy(variable: string, value: string): DownloadProxy {
  const remedy =
    'Set it to http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, ' +
    'with any "/", "?", "#" or "%" in the user and password percent-encoded.';
  const invalid = (what: string) => new CasementError('ProxyInvalid', `${variable} ${what}. ${remedy}`);
  const address = value.includes('://') ? value : `http://${value}`;
  if (!URL.canParse(address)) throw invalid('is not a valid URL');
  const { protocol, origin, username, password, pathname, search, hash } = new URL(address);
  if (protocol !== 'http:' && protocol !== 'https:') throw invalid('does not name an http or https proxy');
  // In http://me:123/x@proxy, what parses as the host and port is the user and part of the password.
  if (pathname + search + hash !== '/') throw invalid('has something after its host and port');
  if (!username && !password) return { variable, origin };
  try {
    return { variable, origin, credentials: decodeURIComponent(`${username}:${password}`) };
  } catch {
    throw invalid('has a "%" that encodes nothing');
  }
}
