import { retryingConflicts, tolerating } from '../../clients/kube/errors.js';
import type { ReadMode } from '../../clients/kube/informer-cache.js';
import { CertificateSigningRequests } from '../../clients/kube/resources.js';
import type { HostRecord } from '../../model/api/host.js';
import { readNodeRequest, whyNotApprovable, type NodeRequest } from '../../model/kubernetes/csr.js';
import type { Engine } from '../common/activity.js';

const APPROVED = {
  type: 'Approved',
  status: 'True',
  reason: 'CasementApproved',
  message: 'The request comes from this Windows host, and names nothing else.',
};

export async function pendingRequests({ cluster }: Engine, read: ReadMode): Promise<NodeRequest[]> {
  return (await cluster.requests.read(read)).flatMap((csr) => readNodeRequest(csr) ?? []);
}

/**
 * Approves a request that is strictly the host's own, and otherwise returns why not. It never denies one, because
 * another approver may know better. A request that has been decided meanwhile is left alone.
 */
export function approveFor({ cluster }: Engine, host: HostRecord, { csr: { metadata } }: NodeRequest) {
  const requests = cluster.kube.of(CertificateSigningRequests);
  return retryingConflicts(async (): Promise<string | undefined> => {
    const csr = await requests.get(metadata.name);
    const request = csr && readNodeRequest(csr);
    if (!request) return undefined;
    const whyNot = whyNotApprovable(request, host, cluster.namespace);
    if (whyNot) return whyNot;
    const status = { conditions: [...(csr.status?.conditions ?? []), APPROVED] };
    await tolerating([404], requests.replace({ ...csr, status }, 'approval'));
    return undefined;
  });
}

/** Approves the requests of a host that has a Node. A joining host's workflow approves its first certificate. */
export async function approveRenewals(engine: Engine, host: HostRecord, requests: NodeRequest[]): Promise<void> {
  const own = requests.filter(({ nodeName }) => host.spec.id && nodeName === host.status.nodeName);
  if (own.length === 0 || !(await engine.cluster.nodes.of(host))) return;
  const approve = async (request: NodeRequest) => {
    const whyNot = await approveFor(engine, host, request);
    if (whyNot) engine.log.warn({ csr: request.csr.metadata.name, host: host.name }, `Not approved: ${whyNot}`);
  };
  await Promise.all(own.map(approve));
}
