import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Kube } from '../../clients/kube/client.js';
import { resource, Secrets, ServiceAccounts, WindowsFleets } from '../../clients/kube/resources.js';
import type { Condition, KubeObject } from '../../model/kube-objects.js';
import { LabError } from '../errors.js';
import { FLEET, NAMESPACE, WORKER_ACCOUNT } from '../names.js';
import { PACKAGE_ROOT } from '../paths.js';
import { apply, readManifests } from './apply.js';
import { base64 } from './kubeconfig.js';

const TOKEN_SECONDS = 365 * 24 * 3600;
const ESTABLISH_TIMEOUT_MS = 30_000;

const Definitions = resource<KubeObject & { status?: { conditions?: Condition[] | null } }>(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
  'customresourcedefinitions',
);

/** Installs the CRDs and RBAC exactly as they are shipped. */
export async function installCasement(kube: Kube): Promise<void> {
  for (const file of ['crds.yaml', 'rbac.yaml'])
    await apply(kube, readManifests(path.join(PACKAGE_ROOT, 'deploy', file)));
  const deadline = Date.now() + ESTABLISH_TIMEOUT_MS;
  while (!(await definitionsEstablished(kube))) {
    if (Date.now() > deadline) throw new LabError('LabFailed', 'The API server does not serve deploy/crds.yaml.');
    await sleep(100);
  }
}

async function definitionsEstablished(kube: Kube): Promise<boolean> {
  const established = ({ type, status }: Condition) => type === 'Established' && status === 'True';
  return (await kube.of(Definitions).list()).every((definition) => definition.status?.conditions?.some(established));
}

export async function workerToken(kube: Kube): Promise<string> {
  const request = {
    apiVersion: 'authentication.k8s.io/v1',
    kind: 'TokenRequest',
    spec: { expirationSeconds: TOKEN_SECONDS },
  };
  const accounts = kube.of(ServiceAccounts, NAMESPACE);
  return (await accounts.post<{ status: { token: string } }>(WORKER_ACCOUNT, 'token', request)).status.token;
}

export async function createFleet(kube: Kube, fleet: { release: string; port: number; privateKey: string }) {
  const data = { 'private-key.pem': base64(fleet.privateKey) };
  await kube.of(Secrets, NAMESPACE).create({ metadata: { name: 'cloud-private-key' }, data });
  await kube.of(WindowsFleets, NAMESPACE).create({
    metadata: { name: FLEET },
    spec: { release: fleet.release, ssh: { port: fleet.port }, allowManualHosts: true },
  });
}
