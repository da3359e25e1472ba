import 'reflect-metadata';
import { isDeepStrictEqual } from 'node:util';
import { Pkcs10CertificateRequest, SubjectAlternativeNameExtension } from '@peculiar/x509';
import type { HostRecord } from '../api/host.js';
import { BOOTSTRAP_SERVICE_ACCOUNT } from '../contract/names.js';
import { weakMemoize } from '../util/memoize.js';
import type { CertificateSigningRequest } from './objects.js';

const CLIENT_SIGNER = 'kubernetes.io/kube-apiserver-client-kubelet';
const SERVING_SIGNER = 'kubernetes.io/kubelet-serving';
const NODES_GROUP = 'system:nodes';
const NODE_USER_PREFIX = 'system:node:';
const CREDENTIAL_ID = 'authentication.kubernetes.io/credential-id';

/** The placeholder ID for tokens from Kubernetes before 1.30, which have none. */
const UNNAMED_TOKEN = 'unnamed';

export interface NodeRequest {
  csr: CertificateSigningRequest;
  nodeName: string;
  subject: Record<string, string[]>[];
  alternativeNames: { type: string; value: string }[];
}

function isPending({ status }: CertificateSigningRequest): boolean {
  return !status?.conditions?.some(({ type }) => ['Approved', 'Denied', 'Failed'].includes(type));
}

/** Parses a pending request for a kubelet certificate. Returns `undefined` for any other request. */
export const readNodeRequest = weakMemoize((csr: CertificateSigningRequest): NodeRequest | undefined => {
  if (!isPending(csr) || ![CLIENT_SIGNER, SERVING_SIGNER].includes(csr.spec.signerName)) return undefined;
  try {
    // The signer reads the first block of the PEM text, so a second one could hide behind it.
    const pem = Buffer.from(csr.spec.request, 'base64').toString();
    if (pem.split('-----BEGIN').length !== 2) return undefined;
    const request = new Pkcs10CertificateRequest(pem);
    const subject = request.subjectName.toJSON();
    const [commonName] = subject.flatMap((part) => part.CN ?? []);
    if (!commonName?.startsWith(NODE_USER_PREFIX)) return undefined;
    const alternativeNames = request.extensions
      .filter((extension) => extension instanceof SubjectAlternativeNameExtension)
      .flatMap((extension) => extension.names.toJSON());
    return { csr, nodeName: commonName.slice(NODE_USER_PREFIX.length), subject, alternativeNames };
  } catch {
    return undefined;
  }
});

function hasExactSubject({ subject, nodeName }: NodeRequest): boolean {
  const fields = subject.flatMap((part) => Object.entries(part));
  const written = fields.flatMap(([field, values]) => values.map((value) => `${field}=${value}`));
  return isDeepStrictEqual(written.sort(), [`CN=${NODE_USER_PREFIX}${nodeName}`, `O=${NODES_GROUP}`]);
}

function hasOnlyUsage({ csr }: NodeRequest, purpose: string): boolean {
  const usages = csr.spec.usages ?? [];
  const allowed = [purpose, 'digital signature', 'key encipherment'];
  return usages.includes(purpose) && usages.every((usage) => allowed.includes(usage));
}

function comesFromNode({ csr, nodeName }: NodeRequest): boolean {
  return csr.spec.username === NODE_USER_PREFIX + nodeName && (csr.spec.groups ?? []).includes(NODES_GROUP);
}

/** All joining hosts share one account, so the token's own ID is what ties a request to its host. */
function comesFromToken({ csr }: NodeRequest, host: HostRecord, namespace: string): boolean {
  const tokenId = csr.spec.extra?.[CREDENTIAL_ID]?.[0]?.replace(/^JTI=/, '') ?? UNNAMED_TOKEN;
  const account = `system:serviceaccount:${namespace}:${BOOTSTRAP_SERVICE_ACCOUNT}`;
  return csr.spec.username === account && (host.status.bootstrapTokenIds ?? []).includes(tokenId);
}

function whyNotClientCsr(request: NodeRequest, host: HostRecord, namespace: string): string | undefined {
  if (!hasOnlyUsage(request, 'client auth')) return 'its usages are not those of a client certificate';
  if (request.alternativeNames.length > 0) return 'a client certificate has no alternative names';
  if (comesFromNode(request) || comesFromToken(request, host, namespace)) return undefined;
  return 'it comes neither from the node nor from the token that its host was given';
}

function whyNotServingCsr(request: NodeRequest, { status }: HostRecord): string | undefined {
  if (!hasOnlyUsage(request, 'server auth')) return 'its usages are not those of a serving certificate';
  if (!comesFromNode(request)) return 'it does not come from the node';
  if (request.alternativeNames.length === 0) return 'it names no address';
  const own: Record<string, string[] | undefined> = { dns: status.names, ip: status.addresses };
  const foreign = request.alternativeNames.find(({ type, value }) => !own[type]?.includes(value));
  return foreign && `${foreign.value} is not one of the host's own names and addresses`;
}

/** Returns why the request must not be approved for this host, or `undefined` if it may be. */
export function whyNotApprovable(request: NodeRequest, host: HostRecord, namespace: string): string | undefined {
  if (request.nodeName !== host.status.nodeName) return 'it is for another node';
  if (!hasExactSubject(request)) return `its subject is not exactly the node's name and O=${NODES_GROUP}`;
  return request.csr.spec.signerName === CLIENT_SIGNER
    ? whyNotClientCsr(request, host, namespace)
    : whyNotServingCsr(request, host);
}

export function readTokenId(token: string): string {
  const claims = JSON.parse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString()) as { jti?: string };
  return claims.jti ?? UNNAMED_TOKEN;
}
