// Chooses the API server and the identity, as kubectl does: from a kubeconfig's context, or from the pod's account.

import { X509Certificate } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { proxyFor } from '../../model/release/proxy.js';
import { listSome } from '../../model/util/text.js';
import { Kubeconfig, kubeconfigError, type ClusterFields, type KubeconfigEntry } from './kubeconfig.js';
import { bearer, cachedLogin, staticLogin, type Login } from './login.js';
import type { ApiEndpoint } from './route.js';
import { buildLogin } from './user.js';

const ACCOUNT_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';

export interface Access {
  context: string;
  endpoint: ApiEndpoint;
  login: Login;
}

export function loadAccess(file?: string, context?: string, accountFolder = ACCOUNT_FOLDER): Access {
  const config = new Kubeconfig(file);
  const name = [context, config.currentContext].find(Boolean);
  if (name) return contextAccess(config, name);
  const account = podAccount(accountFolder);
  if (account) return account;
  const names = listSome(config.contextNames);
  throw kubeconfigError(
    names
      ? `There is no current context in ${config.sources}. Pass --context, or run "kubectl config use-context", with one of: ${names}.`
      : `No Kubernetes cluster is configured in ${config.sources}. Set KUBECONFIG or pass --kubeconfig.`,
  );
}

function contextAccess(config: Kubeconfig, name: string): Access {
  const context = config.context(name);
  if (!context) {
    const names = listSome(config.contextNames);
    const remedy = names ? `Pass --context with one of: ${names}` : 'Check KUBECONFIG or --kubeconfig';
    throw kubeconfigError(`There is no context "${name}" in ${config.sources}. ${remedy}.`);
  }
  const lacks = (kind: 'cluster' | 'user') =>
    kubeconfigError(
      `Context "${name}" names ${kind} "${context[kind]}", which is not in ${config.sources}. Add it there.`,
    );
  const cluster = config.cluster(context.cluster);
  if (!cluster) throw lacks('cluster');
  const endpoint = buildEndpoint(cluster);
  const user = config.user(context.user);
  if (user) return { context: name, endpoint, login: buildLogin(user, context.user, { ...cluster.fields, endpoint }) };
  if (endpoint.server.startsWith('http:')) return { context: name, endpoint, login: staticLogin({}) };
  throw lacks('user');
}

function buildEndpoint(cluster: KubeconfigEntry<ClusterFields>): ApiEndpoint {
  const { fields } = cluster;
  const url = URL.parse(fields.server);
  if (!url || !['https:', 'http:'].includes(url.protocol)) throw cluster.fault('its server must be https://HOST:PORT');
  if (url.username) throw cluster.fault('its server has a login in it. Give that to the user');
  const ca = cluster.pem(
    'certificate-authority',
    fields['certificate-authority'],
    fields['certificate-authority-data'],
  );
  const skipsVerification = fields['insecure-skip-tls-verify'];
  if (ca && skipsVerification) throw cluster.fault('it has both a CA and insecure-skip-tls-verify. Keep the CA');
  try {
    if (ca) new X509Certificate(ca.toString());
  } catch {
    throw cluster.fault('its certificate-authority is no PEM certificate. Correct it');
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
  const [token, ca] = [join(folder, 'token'), join(folder, 'ca.crt')];
  if (!host || !port || !existsSync(token)) return undefined;
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return {
    context: 'in-cluster',
    endpoint: { server, ca: existsSync(ca) ? readFileSync(ca) : undefined },
    login: cachedLogin(() => ({ headers: bearer(readFileSync(token, 'utf8')) })),
  };
}
