// Windows MachineSets as an administrator makes them, and the hosts behind their Machines.

import type { Kube } from '../../clients/kube/client.js';
import { formatProviderId, type Platform } from '../cloud/platforms.js';
import { apply } from '../cluster/apply.js';
import { LabError } from '../errors.js';
import type { LabHost, LabProfile } from '../hosts.js';
import { CLUSTER } from '../names.js';
import { PROFILE_ANNOTATION } from './instances.js';
import { Infrastructures, MACHINE_NAMESPACE, Machines, MachineSets, manifest, USER_DATA_SECRET } from './resources.js';
import type { MachineObject } from './resources.js';

const SET_LABEL = 'machine.openshift.io/cluster-api-machineset';

const PROVIDER_KINDS = {
  aws: 'AWSMachineProviderConfig',
  azure: 'AzureMachineProviderSpec',
  gcp: 'GCPMachineProviderSpec',
  vsphere: 'VSphereMachineProviderSpec',
  nutanix: 'NutanixMachineProviderConfig',
};

type Cluster = { kube: Kube };

export interface WindowsMachineSet {
  /** `winworker` unless given. Its Machines' names are six characters longer. */
  name?: string;
  replicas?: number;
  /** How the image differs from the usual host. */
  profile?: LabProfile;
  /** Further labels of the Machines. */
  labels?: Record<string, string>;
}

export async function readPlatform({ kube }: Cluster): Promise<Platform> {
  const found = await kube.of(Infrastructures).get('cluster');
  if (!found?.status?.platform) throw new LabError('Usage', 'This needs a lab with the distribution openshift.');
  return found.status.platform.toLowerCase() as Platform;
}

/** Gives its name. */
export async function createMachineSet(cluster: Cluster, wanted: WindowsMachineSet = {}): Promise<string> {
  const { name = 'winworker', replicas = 1, profile = {} } = wanted;
  const platform = await readPlatform(cluster);
  if (platform === 'none') throw new LabError('Usage', 'Machines need a lab with a platform.');
  const matchLabels = { 'machine.openshift.io/cluster-api-cluster': CLUSTER, [SET_LABEL]: name };
  const template = {
    metadata: {
      labels: { ...matchLabels, 'machine.openshift.io/os-id': 'Windows', ...wanted.labels },
      annotations: { [PROFILE_ANNOTATION]: JSON.stringify(profile) },
    },
    spec: {
      metadata: { labels: { 'node-role.kubernetes.io/worker': '' } },
      providerSpec: { value: { kind: PROVIDER_KINDS[platform], userDataSecret: { name: USER_DATA_SECRET } } },
    },
  };
  const spec = { replicas, selector: { matchLabels }, template };
  await apply(cluster.kube, [manifest(MachineSets, { namespace: MACHINE_NAMESPACE, name }, { spec })]);
  return name;
}

export async function scaleMachineSet({ kube }: Cluster, name: string, replicas: number): Promise<void> {
  await kube.of(MachineSets, MACHINE_NAMESPACE).patch(name, { spec: { replicas } });
}

/** Of one set, or all. Those that are being deleted are included. */
export function listMachines({ kube }: Cluster, setName?: string): Promise<MachineObject[]> {
  return kube.of(Machines, MACHINE_NAMESPACE).list({ labelSelector: setName && `${SET_LABEL}=${setName}` });
}

/** `undefined` until the Machine is provisioned. */
export function hostOfMachine({ hosts }: { hosts: readonly LabHost[] }, { spec }: MachineObject): LabHost | undefined {
  return hosts.findLast(({ profile: { cloud } }) => cloud && formatProviderId(cloud) === spec?.providerID);
}
