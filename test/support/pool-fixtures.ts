// Pools as Cluster API would leave them, for the rules that need no cluster.

import type { Node, Pod } from '../../model/kubernetes/objects.js';
import {
  templateRevision,
  type CapiCluster,
  type CapiMachine,
  type MachineGroup,
} from '../../model/pools/cluster-api/objects.js';
import { buildPool } from '../../model/pools/pool.js';
import type { PoolOperation } from '../../model/pools/record.js';

export const NOW = Date.parse('2026-03-01T12:00:00Z');
const VERSION = 'v1.34.1';

export interface MachineState {
  /** The name of its template, which also names its MachineSet. */
  template?: string;
  node?: 'ready' | 'down' | 'cordoned' | 'none' | 'namesake';
  kubelet?: string;
  deleting?: boolean;
  marked?: boolean;
  failure?: string;
  /** Its readiness gate is not met. */
  gated?: boolean;
  annotations?: Record<string, string>;
}

export interface PoolState {
  template?: string;
  replicas?: number;
  /** A rollout of Casement's is open. */
  held?: boolean;
  observed?: boolean;
  oldSetsFrozen?: boolean;
  /** The replicas that Casement has noted for its surge. */
  surgedTo?: number;
  rollingUpdate?: object;
  cluster?: object;
  spec?: object;
  /** The pods of Casement's own workers. */
  workers?: Pod[];
  otherNodes?: Node[];
}

function specOf(template: string) {
  const ref = (kind: string, name: string) => ({ apiVersion: 'infrastructure.cluster.x-k8s.io/v1beta1', kind, name });
  const bootstrap = {
    configRef: { ...ref('KubeadmConfigTemplate', 'join'), apiVersion: 'bootstrap.cluster.x-k8s.io/v1beta1' },
  };
  return { version: VERSION, infrastructureRef: ref('HCSMachineTemplate', template), bootstrap };
}

const groupSpec = (template: string, replicas: number) => ({
  clusterName: 'c',
  replicas,
  template: { spec: specOf(template) },
});
const ownedBy = (uid: string) => [{ apiVersion: '', kind: '', name: uid, uid }];

export const revision = (template: string) => templateRevision({ spec: groupSpec(template, 0) });

const conditionsOf = (gated = false) =>
  ['Ready', 'Available'].map((type) => ({
    type,
    status: gated ? 'False' : 'True',
    message: gated && type === 'Ready' ? '* Proved: Condition not yet reported' : '',
  }));

function machineOf(
  [name, { template = 'old', node, deleting, marked, failure, gated, annotations }]: [string, MachineState],
  index: number,
) {
  return {
    metadata: {
      ...{
        name,
        uid: name,
        ownerReferences: ownedBy(template),
        creationTimestamp: new Date(index * 1000).toISOString(),
      },
      deletionTimestamp: deleting ? 'now' : undefined,
      annotations: { ...annotations, ...(marked && { 'cluster.x-k8s.io/delete-machine': '' }) },
    },
    spec: { ...specOf(template), providerID: `hcs://${name}` },
    status: {
      nodeRef: node === 'none' ? undefined : { name },
      failureMessage: failure,
      v1beta2: { conditions: conditionsOf(gated) },
    },
  } as CapiMachine;
}

function nodesOf([name, { node = 'ready', kubelet = VERSION }]: [string, MachineState]): Node[] {
  const spec = {
    providerID: node === 'namesake' ? 'hcs://other' : `hcs://${name}`,
    unschedulable: node === 'cordoned',
  };
  const status = {
    conditions: [{ type: 'Ready', status: node === 'down' ? 'False' : 'True' }],
    nodeInfo: { kubeletVersion: kubelet },
  };
  return node === 'none' ? [] : [{ metadata: { name, uid: `node-${name}` }, spec, status }];
}

/** The machines are given by name, the oldest first. */
export function poolWith(machines: Record<string, MachineState>, state: PoolState = {}) {
  const all = Object.entries(machines);
  const { template = 'old', replicas = all.length, held, observed = true, oldSetsFrozen = true } = state;
  const { surgedTo, rollingUpdate = { maxSurge: 0, maxUnavailable: 1 } } = state;
  const strategy = { type: held ? 'OnDelete' : 'RollingUpdate', rollingUpdate };
  const note = {
    'casement.dev/rollout': JSON.stringify({
      version: 1,
      restore: 'RollingUpdate',
      previous: revision('old'),
      surgedTo,
    }),
  };
  const deployment: MachineGroup = {
    apiVersion: 'cluster.x-k8s.io/v1beta1',
    metadata: { name: 'workers', uid: 'workers', generation: 2, annotations: held ? note : {} },
    spec: { ...groupSpec(template, replicas), strategy, ...state.spec },
    status: { observedGeneration: observed ? 2 : 1 },
  };
  const templates = all.map(([, machine]) => machine.template ?? 'old');
  const sets = [...new Set([template, ...templates])].map((name) => ({
    metadata: {
      ...{ name, uid: name, ownerReferences: ownedBy('workers'), creationTimestamp: new Date(0).toISOString() },
      annotations: { 'cluster.x-k8s.io/disable-machine-create': String(name !== template && oldSetsFrozen) },
    },
    spec: groupSpec(name, templates.filter((one) => one === name).length),
  }));
  const cluster: CapiCluster = { metadata: { name: 'c' }, ...state.cluster };
  const [nodes, workers] = [[...all.flatMap(nodesOf), ...(state.otherNodes ?? [])], state.workers];
  return buildPool({ deployment, cluster, sets, machines: all.map(machineOf), nodes, workers, now: NOW });
}

export const NEW = { template: 'new' };

/** A pool in the middle of Casement's rollout from the template `old` to `new`. */
export const rolling = (machines: Record<string, MachineState>, state: PoolState = {}) =>
  poolWith(machines, { ...NEW, held: true, ...state });

/** The operation of that rollout, and the one that undoes it. */
export const upgrade: PoolOperation = {
  action: 'upgrade',
  target: revision('new'),
  repointed: true,
  awaitsNodes: true,
  options: {},
};
export const rollback: PoolOperation = { ...upgrade, action: 'rollback', target: revision('old') };
