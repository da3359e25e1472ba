// Turns a kubeconfig's user into the credentials that kubectl would send.

import { createSecureContext } from 'node:tls';
import { z } from 'zod';
import { parseJson } from '../../model/util/json.js';
import { runPlugin, type PluginCluster } from './exec-plugin.js';
import { Kubeconfig, type KubeconfigEntry, type UserFields } from './kubeconfig.js';
import {
  bearer,
  cachedLogin,
  staticLogin,
  type Credentials,
  type ExpiringCredentials,
  type Headers,
  type Login,
} from './login.js';

type User = KubeconfigEntry<UserFields>;

/** Encodes a header's value. Node writes headers as Latin-1, and the API server reads them as UTF-8. */
const asHeader = (text: string) => Buffer.from(text).toString('latin1');

/** Shares exec plugin logins among a command's clients, so that a person logs in only once. */
const pluginLogins = new Map<string, Login>();

/** Builds the login for the kubeconfig's user called `name`. */
export function buildLogin(user: User, name: string, cluster: PluginCluster): Login {
  if (!user.fields.exec) return newLogin(user, name, cluster);
  const key = JSON.stringify([user.file, user.fields, cluster]);
  const login = pluginLogins.get(key) ?? newLogin(user, name, cluster);
  pluginLogins.set(key, login);
  return login;
}

function newLogin(user: User, name: string, cluster: PluginCluster): Login {
  const impersonation = impersonationHeaders(user);
  // Like kubectl, send no credentials over plain HTTP. Such a server is "kubectl proxy", which has its own.
  if (cluster.endpoint.server.startsWith('http:')) return staticLogin({ headers: impersonation });
  const fetch = credentialSource(user, name, cluster);
  return cachedLogin(async () => {
    const own = await fetch();
    if (/[^\t -~]/.test(String(own.headers?.authorization))) {
      throw user.fault('its token has a line break or a special character. Correct it');
    }
    return { ...own, headers: { ...own.headers, ...impersonation } };
  });
}

function credentialSource(
  user: User,
  name: string,
  cluster: PluginCluster,
): () => ExpiringCredentials | Promise<ExpiringCredentials> {
  const { exec, 'auth-provider': provider } = user.fields;
  if (exec && provider) throw user.fault('it has both exec and auth-provider. Keep one');
  const read = () => ({ headers: readAuthorization(user), ...readCertificate(user) });
  const { headers, cert } = read();
  if (provider && provider.name !== 'oidc') {
    throw user.fault(`kubectl no longer has the auth-provider "${provider.name}". Use your cloud's exec plugin`);
  }
  if (provider && !headers) return () => ({ ...read(), ...readIdToken(user, name) });
  if (headers ?? cert) return read;
  if (exec) return () => runPlugin(user, exec, cluster);
  throw user.fault('it has no credentials. Give it a token, a client certificate or an exec plugin');
}

function readAuthorization(user: User): Headers | undefined {
  const { token, tokenFile, username, password } = user.fields;
  const hasPassword = Boolean(username || password);
  if (hasPassword && (token || tokenFile)) throw user.fault('it has both a token and a username or password. Keep one');
  if (username) return { authorization: `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}` };
  try {
    if (tokenFile) return bearer(user.read('tokenFile', tokenFile).toString());
  } catch (error) {
    if (!token) throw error;
  }
  return token ? bearer(token) : undefined;
}

function readCertificate(user: User): Credentials {
  const { fields } = user;
  const cert = user.pem('client-certificate', fields['client-certificate'], fields['client-certificate-data']);
  if (!cert) return {};
  const key = user.pem('client-key', fields['client-key'], fields['client-key-data']);
  if (!key) throw user.fault('it has a client-certificate and no client-key. Add the key');
  try {
    createSecureContext({ cert, key });
  } catch {
    throw user.fault('its client-certificate and client-key are not a pair in PEM with no passphrase. Correct them');
  }
  return { cert, key };
}

/** Reads the OIDC token. Renewal is left to kubectl, since a refresh token may work once and must then be saved. */
function readIdToken(user: User, name: string): Credentials {
  const token = new Kubeconfig(user.file).user(name)?.fields['auth-provider']?.config['id-token'] ?? '';
  const claims = parseJson(
    z.object({ exp: z.number() }),
    Buffer.from(token.split('.')[1] ?? '', 'base64url').toString(),
  );
  if (claims && claims.exp * 1000 > Date.now()) return { headers: bearer(token) };
  throw user.fault('the id-token of its auth-provider has expired. Run "kubectl version" to renew it, or use exec');
}

function impersonationHeaders(user: User): Headers {
  const { as, 'as-uid': uid, 'as-groups': groups, 'as-user-extra': extra } = user.fields;
  const headers = Object.entries({
    user: as ? [as] : [],
    uid: uid ? [uid] : [],
    group: groups,
    ...Object.fromEntries(Object.entries(extra).map(([key, values]) => [`extra-${escapeKey(key)}`, values])),
  }).filter(([, values]) => values.length > 0);
  if (!as && headers.length > 0) throw user.fault('as-uid, as-groups and as-user-extra need a user in "as". Add it');
  return Object.fromEntries(headers.map(([name, values]) => [`impersonate-${name}`, values.map(asHeader)]));
}

const escapeKey = (key: string) => encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
