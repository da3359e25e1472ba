// What a cloud controller, or Azure's node manager, does for a new Node.

import type { Kube } from '../../clients/kube/client.js';
import { retryingConflicts } from '../../clients/kube/errors.js';
import { Nodes } from '../../clients/kube/resources.js';
import { watch, type WatchOptions } from '../../clients/kube/watch.js';
import type { Node } from '../../model/kubernetes/objects.js';
import type { Cloud, Machine } from '../host/index.js';
import { pause } from '../util/waiting.js';
import { formatProviderId } from './platforms.js';

export const CLOUD_TAINT = {
  key: 'node.cloudprovider.kubernetes.io/uninitialized',
  value: 'true',
  effect: 'NoSchedule',
};
export const PROVIDED_NODE_IP = 'alpha.kubernetes.io/provided-node-ip';

const RETRY_MS = 200;

export interface Instance extends Cloud {
  addresses: readonly string[];
}

const withoutMetadata = new WeakSet<Machine>();

/** Keeps the cloud from describing this host to its controller or node manager. Gives a function that ends the fault. */
export function failInstanceMetadata({ machine }: { machine: Machine }): () => void {
  withoutMetadata.add(machine);
  return () => void withoutMetadata.delete(machine);
}

export function readInstance(machine: Machine, platform: Cloud['platform']): Instance {
  const { cloud, addresses } = machine;
  if (cloud?.platform !== platform || withoutMetadata.has(machine))
    throw new Error('failure of getting instance metadata');
  return { ...cloud, addresses };
}

const isTainted = (node: Node) => node.spec?.taints?.some(({ key }) => key === CLOUD_TAINT.key) ?? false;

/** Calls `handle` again and again for each Node that has the taint, until the signal aborts or `handle` throws. */
export async function followTainted(
  kube: Kube,
  options: Omit<WatchOptions<Node>, 'onEvent'>,
  handle: (name: string) => Promise<void>,
): Promise<void> {
  const tainted = new Set<string>();
  const note = (node: Node) => (isTainted(node) ? tainted.add(node.metadata.name) : tainted.delete(node.metadata.name));
  void watch(kube.of(Nodes), {
    ...options,
    onEvent: (event) => {
      if (event.type === 'LISTED') {
        tainted.clear();
        event.items.forEach(note);
      } else if (event.type === 'DELETED') tainted.delete(event.object.metadata.name);
      else note(event.object);
    },
  });
  while (!options.signal.aborted) {
    for (const name of [...tainted]) await handle(name);
    await pause(RETRY_MS, options.signal);
  }
}

/** Needs `get` and `update` on nodes, then `patch` on their status, as the real ones do. */
export async function initialiseNode(kube: Kube, name: string, instance: Instance): Promise<void> {
  const nodes = kube.of(Nodes);
  await retryingConflicts(async () => {
    const node = await nodes.get(name);
    if (!node || !isTainted(node)) return;
    const addresses = nodeAddresses(node, instance);
    const taints = node.spec?.taints?.filter(({ key }) => key !== CLOUD_TAINT.key);
    const spec = { providerID: formatProviderId(instance), ...node.spec, taints };
    const labels = { ...node.metadata.labels, ...instanceLabels(instance) };
    await nodes.replace({ ...node, metadata: { ...node.metadata, labels }, spec });
    await nodes.patch(name, { status: { addresses } }, 'status');
  });
}

function instanceLabels({ instanceType, region, zone }: Instance): Record<string, string> {
  return {
    'node.kubernetes.io/instance-type': instanceType,
    ...(region && { 'topology.kubernetes.io/region': region }),
    ...(zone && { 'topology.kubernetes.io/zone': zone }),
  };
}

function nodeAddresses({ metadata }: Node, { platform, hostname, addresses }: Instance) {
  const provided = metadata.annotations?.[PROVIDED_NODE_IP];
  if (provided && !addresses.includes(provided)) throw new Error('failed to find kubelet node IP from cloud provider');
  return [
    { type: 'InternalIP', address: provided ?? addresses[0] },
    ...(platform === 'aws' || platform === 'gcp' ? [{ type: 'InternalDNS', address: hostname }] : []),
    { type: 'Hostname', address: metadata.name },
  ];
}
