// A container registry for tests: manifests only, over HTTPS on loopback, with a CA of its own.

import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { base64 } from '../cluster/kubeconfig.js';
import { imageManifest, MEDIA_TYPE } from '../programs/registries/manifest.js';
import { contentDigest } from '../programs/registries/pull.js';
import { createAuthority } from '../util/pki.js';
import { LOOPBACK } from '../util/ports.js';

interface Login {
  username: string;
  password: string;
}

export interface Registry {
  /** Address and port. */
  readonly host: string;
  /** In PEM. */
  readonly ca: string;
  readonly requests: { method?: string; url: string; authorization?: string; status: number }[];
  /** The Basic credentials that it demands, if any. A test may change them. */
  login: Login | undefined;
  /** If set, it names this token server in its challenge, as a registry with token login does. */
  tokenRealm?: string;
  /** Stores an image and gives its digest, which depends only on the last part of the repository and on the tag. */
  push(repository: string, tag?: string): string;
  stop(): Promise<void>;
}

export async function startRegistry({ login }: { login?: Login } = {}): Promise<Registry> {
  const authority = await createAuthority(`lab registry ${crypto.randomUUID()}`);
  const pair = await authority.issue({ commonName: 'registry', hosts: [LOOPBACK, 'localhost'] }, 'serverAuth');
  const manifests = new Map<string, string>();
  const server = createServer(pair, ({ method, url = '', headers: { authorization } }, response) => {
    const wanted = registry.login && `Basic ${base64(`${registry.login.username}:${registry.login.password}`)}`;
    const manifest = manifests.get(url.replace(/\?.*/, ''));
    const challenge = registry.tokenRealm ? `Bearer realm="${registry.tokenRealm}",service="lab"` : 'Basic realm="lab"';
    if (wanted && authorization !== wanted) response.writeHead(401, { 'www-authenticate': challenge });
    else if (!manifest) response.writeHead(404);
    else response.writeHead(200, { 'content-type': MEDIA_TYPE, 'docker-content-digest': contentDigest(manifest) });
    registry.requests.push({ method, url, authorization, status: response.statusCode });
    response.end(response.statusCode === 200 ? manifest : undefined);
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  const registry: Registry = {
    host: `${LOOPBACK}:${(server.address() as AddressInfo).port}`,
    ca: authority.cert,
    requests: [],
    login,
    push(repository, tag = 'latest') {
      const manifest = imageManifest(repository, tag);
      for (const object of [tag, contentDigest(manifest)])
        manifests.set(`/v2/${repository}/manifests/${object}`, manifest);
      return contentDigest(manifest);
    },
    async stop() {
      server.closeAllConnections();
      await once(server.close(), 'close');
    },
  };
  return registry;
}
