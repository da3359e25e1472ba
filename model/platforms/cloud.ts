// On a cloud, a new node can run workloads only after the cloud controller has initialised it.

import { NODE_MANAGER } from '../contract/names.js';
import type { ReasonAndMessage } from '../contract/progress.js';
import { isReady, qualifiedName, type Node, type Pod } from '../kubernetes/objects.js';
import { findController } from '../kubernetes/pods.js';

const UNINITIALIZED_TAINT = 'node.cloudprovider.kubernetes.io/uninitialized';
const AZURE_LABELS = [
  'node.kubernetes.io/instance-type',
  'topology.kubernetes.io/region',
  'topology.kubernetes.io/zone',
];

function whyNoManager(pods: Pod[]): string {
  const pod = pods.find((one) => findController(one)?.name.startsWith('cloud-node-manager'));
  if (!pod) {
    const remedy = "Check azure.enabled in the chart (or deploy/azure.yaml), and the fleet's azure.nodeManager";
    return `no pod of Azure's node manager is on it. ${remedy}. Then read the events of DaemonSet ${NODE_MANAGER}`;
  }
  const waiting = pod.status?.containerStatuses?.[0]?.state?.waiting?.reason;
  const state = isReady(pod) ? 'runs, but has not initialised it' : `is not ready${waiting ? ` (${waiting})` : ''}`;
  return `pod ${qualifiedName(pod)} ${state}. Read its log`;
}

/**
 * Returns why the cloud has not initialised the Node yet. Casement never removes the taint itself, because the
 * controller initialises only a Node that has it.
 */
export function cloudWaitReason(node: Node, pods: Pod[], platform = 'none'): ReasonAndMessage | undefined {
  if (platform === 'none') return undefined;
  const waitFor = (message: string): ReasonAndMessage => ({ reason: 'WaitingForCloud', message });
  if (node.spec?.taints?.some(({ key }) => key === UNINITIALIZED_TAINT)) {
    const why = platform === 'azure' ? whyNoManager(pods) : `check that the ${platform} cloud controller manager runs`;
    return waitFor(`The Node still has the taint ${UNINITIALIZED_TAINT}: ${why}`);
  }
  const lacking = [
    ...(node.spec?.providerID ? [] : ['providerID']),
    ...AZURE_LABELS.filter((label) => !node.metadata.labels?.[label]),
  ];
  if (platform !== 'azure' || lacking.length === 0) return undefined;
  const remedy = `Only a Node with the taint ${UNINITIALIZED_TAINT} gets them. Delete the Node, and it registers with that taint again`;
  return waitFor(`The Node lacks ${lacking.join(', ')}. ${remedy}`);
}
