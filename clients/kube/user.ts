// Turns a kubeconfig's user into the credentials that kubectl would send.

import { createSecureContext } from 'node:tls';
import { z } from 'zod';
import { parseJson } from '../../model/util/json.js';
import { runPlugin, type PluginCluster } from './exec-plugin.js';
import { loadKubeconfig, type User } from './kubeconfig.js';
import { bearer, cachedLogin, type Credentials, type Login } from './login.js';

/** Encodes a header's value. Node writes headers as Latin-1, and the API server reads them as UTF-8. */
const asHeader = (text: string) => Buffer.from(text).toString('latin1');

/** Shares exec plugin logins among a command's clients, so that a person logs in only once. */
const pluginLogins = new Map<string, Login>();

export function buildLogin(user: User, cluster: PluginCluster): Login {
  const id = JSON.stringify([user.file, user.fields, cluster]);
  const shared = pluginLogins.get(id);
  if (shared) return shared;
  const fetch = credentialSource(user, cluster);
  const login = cachedLogin(async () => {
    const credentials = await fetch();
    if (!/[^\t -~]/.test(credentials.authorization ?? '')) return credentials;
    throw user.fault('its token has a line break or a special character. Correct it');
  });
  if (user.fields.exec) pluginLogins.set(id, login);
  return login;
}

function credentialSource(user: User, cluster: PluginCluster): () => Credentials | Promise<Credentials> {
  const { exec, 'auth-provider': provider } = user.fields;
  if (exec && provider) throw user.fault('it has both exec and auth-provider. Keep one');
  const read = () => ({ authorization: readAuthorization(user), ...readCertificate(user) });
  const { authorization, cert } = read();
  if (provider && provider.name !== 'oidc') {
    throw user.fault(`kubectl no longer has the auth-provider "${provider.name}". Use your cloud's exec plugin`);
  }
  if (provider && !authorization) return () => ({ ...read(), authorization: bearer(readIdToken(user)) });
  if (authorization ?? cert) return read;
  if (exec) return () => runPlugin(user, exec, cluster);
  throw user.fault('it has no credentials. Give it a token, a client certificate or an exec plugin');
}

function readAuthorization(user: User): string | undefined {
  const { token, tokenFile, username, password } = user.fields;
  const hasPassword = Boolean(username || password);
  if (hasPassword && (token || tokenFile)) throw user.fault('it has both a token and a username or password. Keep one');
  if (username) return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
  try {
    if (tokenFile) return bearer(user.read('tokenFile', tokenFile).toString());
  } catch (error) {
    if (!token) throw error;
  }
  return token ? bearer(token) : undefined;
}

function readCertificate(user: User): Credentials {
  const cert = user.pem('client-certificate');
  if (!cert) return {};
  const key = user.pem('client-key');
  if (!key) throw user.fault('it has a client-certificate and no client-key. Add the key');
  try {
    createSecureContext({ cert, key });
  } catch {
    throw user.fault('its client-certificate and client-key are not a pair in PEM with no passphrase. Correct them');
  }
  return { cert, key };
}

/** Reads the OIDC token. Renewal is left to kubectl, since a refresh token may work once and must then be saved. */
function readIdToken(user: User): string {
  const latest = loadKubeconfig(user.file).users.find(({ name }) => name === user.name);
  const token = latest?.fields['auth-provider']?.config['id-token'] ?? '';
  const payload = Buffer.from(token.split('.')[1] ?? '', 'base64url').toString();
  const claims = parseJson(z.object({ exp: z.number() }), payload);
  if (claims && claims.exp * 1000 > Date.now()) return token;
  throw user.fault('the id-token of its auth-provider has expired. Run "kubectl version" to renew it, or use exec');
}

export function impersonationHeaders(user: User): Record<string, string[]> {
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
