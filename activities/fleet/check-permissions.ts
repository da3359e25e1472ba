import pLimit from 'p-limit';
import type { Cluster } from '../../clients/cluster/cluster.js';
import { hasCode } from '../../clients/kube/errors.js';
import { comparisonResult, failed, skipped, type CheckResult } from '../../model/checks/results.js';
import { describePermission, workerPermissions, type Permission } from '../../model/kubernetes/permissions.js';
import { count, listSome } from '../../model/util/text.js';

const REVIEWS_AT_ONCE = 8;
const API_VERSION = 'authorization.k8s.io/v1';

/** Asks the API server whether an action is allowed. An access review stores nothing. */
async function isAllowed({ kube, namespace }: Cluster, resourceAttributes: Permission, account?: string) {
  const kind = account ? 'SubjectAccessReview' : 'SelfSubjectAccessReview';
  const subject = account && {
    user: `system:serviceaccount:${namespace}:${account}`,
    groups: ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${namespace}`],
  };
  const { status } = await kube.transport.json<{ status: { allowed: boolean } }>({
    method: 'POST',
    path: `/apis/${API_VERSION}/${kind.toLowerCase()}s`,
    body: { apiVersion: API_VERSION, kind, spec: { resourceAttributes, ...subject } },
  });
  return status.allowed;
}

/** Checks that the ServiceAccount, or the caller if none is given, has every permission that a worker needs. */
export async function checkPermissions(cluster: Cluster, account?: string): Promise<CheckResult> {
  const who = account ? `ServiceAccount ${cluster.namespace}/${account}` : 'the worker';
  try {
    const needed = workerPermissions(cluster.namespace, await cluster.settings.openShift.isDetected());
    const allowed = await pLimit(REVIEWS_AT_ONCE).map(needed, (one) => isAllowed(cluster, one, account));
    const denied = needed.filter((_, index) => !allowed[index]).map(describePermission);
    return comparisonResult('RBAC', denied.length > 0 ? 'failed' : 'ok', {
      found: denied.length > 0 ? `${who} may not ${listSome(denied, 8)}` : `${who} has them all`,
      required: count(needed.length, 'permission'),
      remedy: "Install Casement's RBAC again",
    });
  } catch (error) {
    return account && hasCode(error, 403) ? skipped('RBAC', `you may not ask about ${who}`) : failed('RBAC', error);
  }
}
