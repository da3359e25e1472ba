// Without its serving certificate a node runs pods, but nobody can read their logs or exec into them.

import type { ReasonAndMessage } from '../contract/progress.js';
import type { CertificateSigningRequest } from '../kubernetes/objects.js';

const reason = 'WaitingForServingCertificate';

export const NO_SERVING_CERTIFICATE: ReasonAndMessage = {
  reason,
  message: 'The kubelet has no serving certificate yet',
};

const createdAt = ({ metadata }: CertificateSigningRequest) => Date.parse(metadata.creationTimestamp ?? '');

/** Returns the kubelet's latest request since its start, unless it is signed. The API server cuts times to the second. */
export function unsignedRequest(all: CertificateSigningRequest[], nodeName: string, kubeletStartedAt = Infinity) {
  const own = all
    .filter(({ spec }) => spec.signerName.endsWith('/kubelet-serving') && spec.username === `system:node:${nodeName}`)
    .filter((csr) => createdAt(csr) + 1000 > kubeletStartedAt);
  const latest = own.filter((csr) => createdAt(csr) === Math.max(...own.map(createdAt)));
  return latest.some(({ status }) => status?.certificate) ? undefined : latest[0];
}

export function servingCertificateWaitReason(
  { metadata, status }: CertificateSigningRequest,
  notApprovedBecause?: string,
): ReasonAndMessage {
  const ended = status?.conditions?.find(({ type }) => type === 'Denied' || type === 'Failed');
  const state = ended
    ? `is ${ended.type}: ${ended.message ?? ended.reason ?? 'no reason is given'}`
    : notApprovedBecause
      ? `is not approved, since ${notApprovedBecause}`
      : 'is not signed yet';
  return { reason, message: `The request for the kubelet's serving certificate (${metadata.name}) ${state}` };
}
