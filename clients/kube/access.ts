// Chooses the API server and the identity, as kubectl does: from a kubeconfig's context, or from the pod's account.

import { X509Certificate } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { proxyFor } from '../../model/release/proxy.js';
import { listSome } from '../../model/util/text.js';
import { kubeconfigError, loadKubeconfig, type ClusterFields, type KubeconfigEntry } from './kubeconfig.js';
import { bearer, cachedLogin } from './login.js';
import type { Access, ApiEndpoint } from './transport.js';
import { buildLogin, impersonationHeaders } from './user.js';

const ACCOUNT_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';

export function loadAccess(file?: string, contextName?: string, accountFolder = ACCOUNT_FOLDER): Access {
  const config = loadKubeconfig(file);
  const name = [contextName, config.currentContext].find(Boolean);
  const access = name ? contextAccess(config, name) : podAccount(accountFolder);
  if (access) return access;

  const names = listSome([...new Set(config.contexts.map((entry) => entry.name))]);
  if (name) {
    const remedy = names ? `Pass --context with one of: ${names}` : 'Check KUBECONFIG or --kubeconfig';
    throw kubeconfigError(`There is no context "${name}" in ${config.sources}. ${remedy}.`);
  }
  throw kubeconfigError(
    names
      ? `There is no current context in ${config.sources}. Pass --context, or run "kubectl config use-context", with one of: ${names}.`
      : `No Kubernetes cluster is configured in ${config.sources}. Set KUBECONFIG or pass --kubeconfig.`,
  );
}

function contextAccess(config: ReturnType<typeof loadKubeconfig>, name: string): Access | undefined {
  const context = config.contexts.find((entry) => entry.name === name)?.context;
  if (!context) return undefined;
  const lacks = (kind: 'cluster' | 'user') =>
    kubeconfigError(
      `Context "${name}" names ${kind} "${context[kind]}", which is not in ${config.sources}. Add it there.`,
    );
  const cluster = config.clusters.find((entry) => entry.name === context.cluster);
  if (!cluster) throw lacks('cluster');
  const endpoint = buildEndpoint(cluster);
  const user = config.users.find((entry) => entry.name === context.user);
  const access = { context: name, endpoint, impersonation: user && impersonationHeaders(user) };
  // Like kubectl, send no credentials over plain HTTP. Such a server is "kubectl proxy", which has its own.
  if (endpoint.server.startsWith('http:')) return { ...access, login: cachedLogin(() => ({})) };
  if (!user) throw lacks('user');
  return { ...access, login: buildLogin(user, { ...cluster.fields, endpoint }) };
}

function buildEndpoint(cluster: KubeconfigEntry<ClusterFields>): ApiEndpoint {
  const { fields } = cluster;
  const url = URL.parse(fields.server);
  if (!url || !['https:', 'http:'].includes(url.protocol)) throw cluster.fault('its server must be https://HOST:PORT');
  if (url.username)
    throw cluster.fault('its server URL contains a user name. Move the credentials to the entry in users');
  const ca = cluster.pem('certificate-authority');
  const skipsVerification = fields['insecure-skip-tls-verify'];
  if (ca && skipsVerification) throw cluster.fault('it has both a CA and insecure-skip-tls-verify. Keep the CA');
  try {
    if (ca) new X509Certificate(ca.toString());
  } catch {
    throw cluster.fault('its certificate-authority is not a PEM certificate. Correct it');
  }
  const server = url.origin + url.pathname.replace(/\/+$/, '');
  const proxy = fields['proxy-url'] ? parseProxyUrl(cluster) : proxyFromEnvironment(url);
  return { server, ca, skipsVerification, serverName: fields['tls-server-name'] || undefined, proxy };
}

function parseProxyUrl(cluster: KubeconfigEntry<ClusterFields>): URL {
  const url = URL.parse(cluster.fields['proxy-url']);
  if (url && ['http:', 'https:', 'socks5:'].includes(url.protocol)) return url;
  throw cluster.fault('its proxy-url must be a URL that starts with http://, https:// or socks5://');
}

/** Reads the proxy variables, except in a worker's pod, where the chart sets HTTPS_PROXY only for downloads. */
function proxyFromEnvironment(server: URL): URL | undefined {
  const { KUBERNETES_SERVICE_HOST, CASEMENT_LISTEN } = process.env;
  const proxy = KUBERNETES_SERVICE_HOST && CASEMENT_LISTEN ? undefined : proxyFor(server, process.env);
  if (!proxy) return undefined;
  const [username = '', ...password] = (proxy.credentials ?? '').split(':').map(encodeURIComponent);
  return Object.assign(new URL(proxy.origin), { username, password: password.join(':') });
}

function podAccount(folder: string): Access | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = process.env;
  const token = join(folder, 'token');
  if (!host || !port || !existsSync(token)) return undefined;
  const ca = join(folder, 'ca.crt');
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return {
    context: 'in-cluster',
    endpoint: { server, ca: existsSync(ca) ? readFileSync(ca) : undefined },
    login: cachedLogin(() => ({ authorization: bearer(readFileSync(token, 'utf8')) })),
  };
}
