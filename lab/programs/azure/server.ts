// The node manager's `--secure-port`, with authentication and authorisation delegated to the API server.

import type { Kube } from '../../../clients/kube/client.js';
import { ConfigMaps, resource } from '../../../clients/kube/resources.js';
import type { KubeObject } from '../../../model/kubernetes/objects.js';
import { errorMessage } from '../../errors.js';
import { createAuthority } from '../../util/pki.js';
import type { Flags } from '../flags.js';
import { listen, NOT_FOUND, type Reply, type Request } from '../listening.js';
import type { Process } from '../process.js';

interface User {
  username: string;
  groups?: string[];
}

type Review = KubeObject & { status: { authenticated?: boolean; user?: User; allowed?: boolean } };

const TokenReviews = resource<Review>('authentication.k8s.io/v1', 'TokenReview', 'tokenreviews');
const AccessReviews = resource<Review>('authorization.k8s.io/v1', 'SubjectAccessReview', 'subjectaccessreviews');
const ANONYMOUS = { username: 'system:anonymous', groups: ['system:unauthenticated'] };
const PAGES = new Map([
  ['/healthz', 'ok'],
  ['/metrics', 'kubernetes_build_info{platform="windows/amd64"} 1\n'],
]);

export async function serveSecurely(self: Process, flags: Flags, kube: Kube): Promise<void> {
  const port = Number(flags.text('secure-port') ?? 0);
  if (port === 0) return;
  if (!flags.isOn('authentication-skip-lookup') && !flags.isOn('authentication-tolerate-lookup-failure')) {
    await kube
      .of(ConfigMaps, 'kube-system')
      .get('extension-apiserver-authentication')
      .catch((cause: unknown) => {
        throw new Error(`unable to load configmap based request-header-client-ca-file: ${errorMessage(cause)}`, {
          cause,
        });
      });
  }
  const authority = await createAuthority('localhost-ca');
  const pair = await authority.issue({ commonName: 'localhost', hosts: ['localhost', '127.0.0.1'] }, 'serverAuth');
  const open = flags.list('authorization-always-allow-paths') ?? ['/healthz', '/readyz', '/livez'];
  const address = flags.text('bind-address') ?? '';
  listen(self, { address, port, tls: () => pair, answer: (request) => answer(kube, open, request) });
}

async function answer(kube: Kube, open: string[], { url = '', headers }: Request): Promise<Reply> {
  const path = url.replace(/\?.*/, '');
  const user = await authenticate(kube, headers.authorization?.replace(/^Bearer /, ''));
  if (!user) return { status: 401, body: 'Unauthorized' };
  const refusal = open.includes(path) ? undefined : await authorise(kube, user, path);
  const body = PAGES.get(path);
  return refusal ?? (body === undefined ? NOT_FOUND : { status: 200, body });
}

async function authenticate(kube: Kube, token: string | undefined): Promise<User | undefined> {
  if (!token) return ANONYMOUS;
  const review = await kube
    .of(TokenReviews)
    .create({ spec: { token } })
    .catch(() => undefined);
  return review?.status.authenticated ? review.status.user : undefined;
}

async function authorise(kube: Kube, { username, groups }: User, path: string): Promise<Reply | undefined> {
  if (groups?.includes('system:masters')) return undefined;
  const spec = { user: username, groups, nonResourceAttributes: { path, verb: 'get' } };
  try {
    const { status } = await kube.of(AccessReviews).create({ spec });
    return status.allowed
      ? undefined
      : { status: 403, body: `forbidden: User "${username}" cannot get path "${path}"` };
  } catch (error) {
    return { status: 500, body: errorMessage(error) };
  }
}
