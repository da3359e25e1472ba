export { clusterMutex } from './cluster-mutex.js';
export { deconfigureNode } from './deconfigure-node.js';
export { drainNode } from './drain-node.js';
export { provisionNode } from './provision-node.js';
export { rebootNode } from './reboot-node.js';
export { reconcileCluster } from './reconcile-cluster.js';
export { uncordonNode } from './uncordon-node.js';
export { upgradeNode } from './upgrade-node.js';
