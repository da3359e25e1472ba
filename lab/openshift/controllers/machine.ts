// The Machine controller and the node linker.

import type { Collection, Kube } from '../../../clients/kube/client.js';
import { Nodes, Secrets } from '../../../clients/kube/resources.js';
import type { KubeObject, Node } from '../../../model/kubernetes/objects.js';
import { formatProviderId } from '../../cloud/platforms.js';
import { drainRound } from '../../controllers/drain.js';
import type { Controller } from '../../controllers/loop.js';
import type { Cloud } from '../../host/index.js';
import type { LabHost, LabProfile } from '../../hosts.js';
import { planInstance, type Instance } from '../instances.js';
import { decoded, MACHINE_NAMESPACE, Machines, type MachineObject } from '../resources.js';

const FINALIZER = 'machine.machine.openshift.io';
const MACHINE_ANNOTATION = 'machine.openshift.io/machine';

export interface Provider {
  kube: Kube;
  addHost(profile: LabProfile): Promise<LabHost>;
}

export class MachineController implements Controller<MachineObject> {
  readonly name = 'machine';
  readonly of: Collection<MachineObject>;
  readonly alsoOn: Collection<KubeObject>[];
  private readonly kube: Kube;
  /** By the Machine's UID. */
  private readonly instances = new Map<string | undefined, Instance & { host: LabHost }>();

  constructor(
    private readonly provider: Provider,
    private readonly platform: Cloud['platform'],
  ) {
    this.kube = provider.kube;
    this.of = this.kube.of(Machines, MACHINE_NAMESPACE);
    this.alsoOn = [this.kube.of(Nodes), this.kube.of(Secrets, MACHINE_NAMESPACE)];
  }

  async reconcile(machine: MachineObject): Promise<void> {
    const { deletionTimestamp, finalizers = [] } = machine.metadata;
    if (deletionTimestamp) return finalizers.includes(FINALIZER) ? this.terminate(machine) : undefined;
    if (!finalizers.includes(FINALIZER)) return this.setFinalizers(machine, [...finalizers, FINALIZER]);
    switch (machine.status?.phase) {
      case undefined:
        return this.setStatus(machine, { phase: 'Provisioning' });
      case 'Provisioning':
        return this.provision(machine);
      case 'Provisioned':
      case 'Running':
        return this.link(machine);
    }
  }

  private async provision(machine: MachineObject): Promise<void> {
    const { name, uid } = machine.metadata;
    let instance = this.instances.get(uid);
    if (!instance) {
      const userData = await this.readUserData(machine);
      const planned = planInstance(this.platform, machine, this.instances.size + 1);
      if (planned instanceof Error) {
        const failure = { errorReason: 'InvalidConfiguration', errorMessage: planned.message };
        return this.setStatus(machine, { phase: 'Failed', ...failure });
      }
      instance = { ...planned, host: await this.provider.addHost({ ...planned.profile, userData }) };
      this.instances.set(uid, instance);
    }
    await this.of.patch(name, { spec: { providerID: formatProviderId(instance.profile.cloud) } });
    const addresses = [...instance.names, { type: 'InternalIP', address: instance.host.address }];
    await this.setStatus(machine, { phase: 'Provisioned', addresses });
  }

  private async readUserData({ spec }: MachineObject): Promise<string> {
    const name = spec?.providerSpec?.value?.userDataSecret?.name;
    if (!name) return '';
    const userData = (await this.kube.of(Secrets, MACHINE_NAMESPACE).get(name))?.data?.userData;
    if (userData === undefined) throw new Error(`waiting for the key userData in Secret ${MACHINE_NAMESPACE}/${name}`);
    return decoded(userData);
  }

  /** A Machine whose Node is deleted stays Running, with its reference. */
  private async link(machine: MachineObject): Promise<void> {
    const node = (await this.kube.of(Nodes).list()).find((candidate) => belongsTo(candidate, machine));
    if (!node) return;
    const { name, uid, annotations } = node.metadata;
    if (!annotations?.[MACHINE_ANNOTATION]) await this.kube.of(Nodes).replace(marked(node, machine));
    if (machine.status?.nodeRef?.uid === uid) return;
    await this.setStatus(machine, { phase: 'Running', nodeRef: { kind: 'Node', name, uid } });
  }

  private async terminate(machine: MachineObject): Promise<void> {
    const { metadata, spec = {}, status = {} } = machine;
    if (status.phase !== 'Deleting') return this.setStatus(machine, { phase: 'Deleting', addresses: null });
    const { preDrain = [], preTerminate = [] } = spec.lifecycleHooks ?? {};
    if (status.nodeRef && !isExcludedFromDraining(machine)) {
      if (preDrain.length > 0) return;
      await this.drain(status.nodeRef.name);
    }
    if (preTerminate.length > 0) return;
    await this.destroy(machine);
    await this.setFinalizers(
      machine,
      metadata.finalizers?.filter((finalizer) => finalizer !== FINALIZER),
    );
  }

  /** Throws while pods remain. */
  private async drain(name: string): Promise<void> {
    if ((await drainRound(this.kube, name)).length > 0) throw new Error(`draining ${name}`);
  }

  private async destroy({ metadata, status }: MachineObject): Promise<void> {
    await this.instances.get(metadata.uid)?.host.stop();
    if (status?.nodeRef) await this.kube.of(Nodes).delete(status.nodeRef.name);
  }

  private async setFinalizers({ metadata: { name, resourceVersion } }: MachineObject, finalizers?: string[]) {
    await this.of.patch(name, { metadata: { resourceVersion, finalizers } });
  }

  private async setStatus({ metadata }: MachineObject, status: object): Promise<void> {
    await this.of.patch(metadata.name, { status }, 'status');
  }
}

const isExcludedFromDraining = ({ metadata }: MachineObject) =>
  metadata.annotations?.['machine.openshift.io/exclude-node-draining'] !== undefined;

function belongsTo(node: Node, { spec, status }: MachineObject): boolean {
  const internal = (addresses: { type: string; address: string }[] = []) =>
    addresses.filter(({ type }) => type === 'InternalIP').map(({ address }) => address);
  const { providerID } = (node.spec ?? {}) as { providerID?: string };
  if (providerID && providerID === spec?.providerID) return true;
  return internal(node.status?.addresses).some((address) => internal(status?.addresses).includes(address));
}

function marked(node: Node, { metadata, spec = {} }: MachineObject): Node {
  const labels = { ...node.metadata.labels, ...spec.metadata?.labels };
  const annotations = { ...node.metadata.annotations, [MACHINE_ANNOTATION]: `${MACHINE_NAMESPACE}/${metadata.name}` };
  const present = node.spec?.taints ?? [];
  const added = spec.taints?.filter(
    ({ key, effect }) => !present.some((own) => own.key === key && own.effect === effect),
  );
  const taints = [...present, ...(added ?? [])];
  return { ...node, metadata: { ...node.metadata, labels, annotations }, spec: { ...node.spec, taints } };
}
