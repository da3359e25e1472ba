import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import type { Kube } from '../../clients/kube/client.js';
import { tolerating } from '../../clients/kube/errors.js';
import { apply } from '../cluster/apply.js';
import { base64 } from '../cluster/kubeconfig.js';
import { LabError, errorMessage } from '../errors.js';
import { CLUSTER } from '../names.js';
import type { Lifetime } from '../util/lifetime.js';
import { createAuthority } from '../util/pki.js';
import { freePort, LOOPBACK } from '../util/ports.js';
import { pause } from '../util/waiting.js';
import { configPoolProblems, deploymentProblems, withDefaults } from './admission.js';
import { apiGroupName, POOL_NAMESPACE, poolKinds, referenceTo, type ApiVersion } from './kinds.js';
import type { ConfigPool, MachineDeployment } from './objects.js';

const START_TIMEOUT_MS = 30_000;

interface Review {
  apiVersion: string;
  kind: string;
  request: { uid: string; object: MachineDeployment | ConfigPool; oldObject: MachineDeployment | null };
}

/** Starts the webhook, and resolves once the API server calls it. */
export async function startWebhook(kube: Kube, version: ApiVersion, lifetime: Lifetime): Promise<void> {
  const authority = await createAuthority('pools-webhook');
  const certificate = await authority.issue({ commonName: 'pools-webhook', hosts: [LOOPBACK] }, 'serverAuth');
  const server = createServer(certificate, (incoming, reply) => {
    const answer = (body: unknown) => {
      const { apiVersion, kind, request } = body as Review;
      const response = { uid: request.uid, ...admit(version, request) };
      reply.setHeader('Content-Type', 'application/json').end(JSON.stringify({ apiVersion, kind, response }));
    };
    json(incoming)
      .then(answer)
      .catch(() => reply.destroy());
  });
  // Closing an idle connection could race with the API server's next call on it.
  server.keepAliveTimeout = 0;
  const port = await freePort();
  await once(server.listen(port, LOOPBACK), 'listening');
  lifetime.defer(() => server.close().closeAllConnections());
  await apply(kube, [configuration(version, `https://${LOOPBACK}:${port}/`, authority.cert)]);
  await untilConsulted(kube, version, lifetime.signal);
}

function admit(version: ApiVersion, { object, oldObject }: Review['request']): object {
  const refusal = (code: number, problems: string[]) => {
    const message = `${object.kind ?? ''} "${object.metadata.name}" is invalid: ${problems.join('; ')}`;
    return problems.length > 0 && { allowed: false, status: { code, message } };
  };
  try {
    if (object.kind !== 'MachineDeployment') {
      return refusal(422, configPoolProblems(object as ConfigPool)) || { allowed: true };
    }
    const filled = withDefaults(version, object as MachineDeployment);
    const patch = [
      { op: 'add', path: '/spec', value: filled.spec },
      { op: 'add', path: '/metadata/labels', value: filled.metadata.labels },
    ];
    const accepted = { allowed: true, patchType: 'JSONPatch', patch: base64(JSON.stringify(patch)) };
    return refusal(422, deploymentProblems(version, filled, oldObject ?? undefined)) || accepted;
  } catch (error) {
    return { ...refusal(400, [`a field is missing or malformed (${errorMessage(error)})`]) };
  }
}

function configuration(version: ApiVersion, url: string, ca: string) {
  const { deployments, configPools } = poolKinds(version);
  const rules = [deployments, configPools].map((kind) => ({
    apiGroups: [apiGroupName(kind)],
    apiVersions: ['*'],
    resources: [kind.plural],
    operations: ['CREATE', 'UPDATE'],
  }));
  const settings = { admissionReviewVersions: ['v1'], sideEffects: 'None', timeoutSeconds: 30 };
  return {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: 'lab-pools' },
    webhooks: [{ name: 'pools.lab.invalid', clientConfig: { url, caBundle: base64(ca) }, rules, ...settings }],
  };
}

/** Waits until the API server calls the webhook. Until then, the schema refuses a deployment without a selector. */
async function untilConsulted(kube: Kube, version: ApiVersion, signal: AbortSignal): Promise<void> {
  const { deployments, templates } = poolKinds(version);
  const infrastructureRef = referenceTo(version, templates, 'probe');
  const template = { spec: { clusterName: CLUSTER, bootstrap: { dataSecretName: 'probe' }, infrastructureRef } };
  const { apiVersion, kind } = deployments;
  const body = { apiVersion, kind, metadata: { name: 'probe' }, spec: { clusterName: CLUSTER, template } };
  const { path } = kube.of(deployments, POOL_NAMESPACE);
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await tolerating([422], kube.transport.json({ method: 'POST', path, query: { dryRun: 'All' }, body })))) {
    if (Date.now() > deadline) throw new LabError('LabFailed', "The API server does not call the pools' webhook.");
    await pause(50, signal);
    signal.throwIfAborted();
  }
}
