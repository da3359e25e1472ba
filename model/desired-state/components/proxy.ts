import { z } from 'zod';
import { sha256 } from '../../util/hash.js';
import { PATHS } from '../paths.js';
import { textFile, type DesiredResource } from '../resources.js';

/** Go refuses any other character in a user name or password, and then uses no proxy at all. */
export const PROXY_URL =
  /^https?:\/\/(([A-Za-z0-9._~!$&'()*+,;=:-]|%[0-9A-Fa-f]{2})+@)?([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?\/?$/;

export const ProxyCredentialsSchema = z.object({ http: z.string().optional(), https: z.string().optional() });

/** The proxy settings that are safe to show and store. The URLs contain no user or password. */
export const PublicProxySchema = z.object({
  httpProxy: z.string().optional().describe('The URL of the proxy for HTTP.'),
  httpsProxy: z.string().optional().describe('The URL of the proxy for HTTPS.'),
  noProxy: z.string().optional().describe('What is reached directly.'),
  machineWide: z.boolean().describe('True if the variables are also set for the whole machine.'),
  needsCredentials: z
    .boolean()
    .optional()
    .describe('True if the proxy has a login. The Secret casement-proxy-credentials holds it.'),
});

export type ProxyCredentials = z.infer<typeof ProxyCredentialsSchema>;
export type Proxy = z.infer<typeof PublicProxySchema> & { credentials?: ProxyCredentials };

const USER_INFO = /(?<=:\/\/)(.*)@/;

/** Moves the credentials out of the URLs. `login`, from a Secret, is used for each URL that has none of its own. */
export function splitProxyCredentials(given: Proxy, login?: { username: string; password: string }): Proxy | undefined {
  const { httpProxy, httpsProxy, noProxy, machineWide } = given;
  if (!httpProxy && !httpsProxy) return undefined;
  const shared = login && `${encodeURIComponent(login.username)}:${encodeURIComponent(login.password)}`;
  const [http, https] = [httpProxy, httpsProxy].map((url) => (url ? (USER_INFO.exec(url)?.[1] ?? shared) : undefined));
  return {
    httpProxy: httpProxy?.replace(USER_INFO, ''),
    httpsProxy: httpsProxy?.replace(USER_INFO, ''),
    noProxy,
    machineWide,
    ...((http ?? https) && { needsCredentials: true, credentials: { http, https } }),
  };
}

function proxyVariables({ httpProxy, httpsProxy, noProxy }: Proxy, { http, https }: ProxyCredentials = {}) {
  const withUser = (url?: string, user?: string) => (user ? url?.replace('://', () => `://${user}@`) : url);
  const all = { HTTP_PROXY: withUser(httpProxy, http), HTTPS_PROXY: withUser(httpsProxy, https), NO_PROXY: noProxy };
  return Object.entries(all).flatMap(([name, value]) => (value ? [{ name, value }] : []));
}

function environmentText(proxy: Proxy): string {
  return proxyVariables(proxy, proxy.credentials)
    .map(({ name, value }) => `${name}=${value}`)
    .join('\n');
}

/** Gives a service the proxy variables. They are sent as a file, so that a target holds only their hash. */
export const proxyEnvironment = (proxy?: Proxy) => (proxy ? { environment: sha256(environmentText(proxy)) } : {});

export function proxyResources(proxy?: Proxy): DesiredResource[] {
  if (!proxy) return [];
  // Every user can read machine variables, so they get no credentials.
  const shared = proxy.machineWide ? proxyVariables(proxy) : [];
  return [
    textFile(PATHS.serviceEnvironment, environmentText(proxy)),
    ...shared.map((variable) => ({ kind: 'machineVariable', ...variable }) as const),
  ];
}
