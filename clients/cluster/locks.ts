import { API_GROUP } from '../../model/contract/names.js';
import type { Lease } from '../../model/kubernetes/objects.js';
import type { Collection } from '../kube/client.js';
import { tolerating } from '../kube/errors.js';

const WORKFLOW_ANNOTATION = `${API_GROUP}/workflow`;
const RANK_ANNOTATION = `${API_GROUP}/rank`;

export interface HostLockHolder {
  workflowId: string;
  runId: string;
  rank: number;
}

const leaseName = (host: string) => `casement-claim-${host}`;

function readHolder({ metadata: { annotations = {} }, spec }: Lease): HostLockHolder {
  const workflowId = annotations[WORKFLOW_ANNOTATION] ?? '';
  return { workflowId, runId: spec?.holderIdentity ?? '', rank: Number(annotations[RANK_ANNOTATION] ?? 0) };
}

/** The hosts' locks. Each busy host has a Lease that names the one run that may change it. */
export class HostLocks {
  constructor(private readonly leases: Collection<Lease>) {}

  async holder(host: string): Promise<HostLockHolder | undefined> {
    const lease = await this.leases.get(leaseName(host));
    return lease && readHolder(lease);
  }

  /** Takes the lock if it is free or held by the run `replacing`, and returns whoever holds it afterwards. */
  async take(host: string, run: HostLockHolder, replacing?: string): Promise<HostLockHolder> {
    const name = leaseName(host);
    const annotations = { [WORKFLOW_ANNOTATION]: run.workflowId, [RANK_ANNOTATION]: String(run.rank) };
    for (;;) {
      const present = await this.leases.get(name);
      if (present && present.spec?.holderIdentity !== replacing) return readHolder(present);
      const metadata = { name, annotations, resourceVersion: present?.metadata.resourceVersion };
      const lease = { metadata, spec: { holderIdentity: run.runId } };
      if (await tolerating([409], present ? this.leases.replace(lease) : this.leases.create(lease))) return run;
    }
  }

  async release(host: string, runId: string): Promise<void> {
    const lease = await this.leases.get(leaseName(host));
    if (lease?.spec?.holderIdentity !== runId) return;
    const preconditions = { resourceVersion: lease.metadata.resourceVersion };
    await this.leases.delete(lease.metadata.name, { preconditions });
  }
}
