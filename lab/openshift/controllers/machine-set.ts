import type { Kube } from '../../../clients/kube/client.js';
import { Nodes } from '../../../clients/kube/resources.js';
import { isReady } from '../../../model/kubernetes/objects.js';
import type { Controller } from '../../controllers/loop.js';
import { MACHINE_NAMESPACE, Machines, MachineSets, type MachineObject, type MachineSet } from '../resources.js';

/** Keeps the number of Machines. One that is being deleted is replaced at once, and a failed one is not. */
export function machineSetController(kube: Kube): Controller<MachineSet> {
  const [sets, machines] = [kube.of(MachineSets, MACHINE_NAMESPACE), kube.of(Machines, MACHINE_NAMESPACE)];
  return {
    name: 'machine-set',
    of: sets,
    alsoOn: [machines, kube.of(Nodes)],
    async reconcile(set) {
      const { name, uid, deletionTimestamp } = set.metadata;
      if (deletionTimestamp) return;
      const own = (await machines.list()).filter(
        ({ metadata }) => !metadata.deletionTimestamp && metadata.ownerReferences?.some((owner) => owner.uid === uid),
      );
      const { replicas = 1 } = set.spec;
      for (let count = own.length; count < replicas; count++) await machines.create(newMachine(set));
      for (const { metadata } of inOrderOfKeeping(own, set).slice(replicas)) await machines.delete(metadata.name);

      const readyNodes = (await kube.of(Nodes).list()).filter(isReady).map(({ metadata }) => metadata.name);
      const ready = own.filter(({ status }) => readyNodes.includes(status?.nodeRef?.name ?? '')).length;
      if (set.status?.replicas === own.length && set.status.readyReplicas === ready) return;
      const status = { replicas: own.length, readyReplicas: ready, availableReplicas: ready };
      await sets.patch(name, { status }, 'status');
    },
  };
}

function newMachine({ metadata: { name, uid }, spec: { template } }: MachineSet) {
  const { apiVersion, kind } = MachineSets;
  const ownerReferences = [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }];
  const { labels, annotations } = template.metadata ?? {};
  return { metadata: { generateName: `${name}-`, labels, annotations, ownerReferences }, spec: template.spec };
}

function inOrderOfKeeping(machines: MachineObject[], { spec }: MachineSet): MachineObject[] {
  const dispensable = ({ metadata, status }: MachineObject) => {
    if (metadata.annotations?.['machine.openshift.io/delete-machine']) return 2;
    return status?.phase === 'Running' ? 0 : 1;
  };
  const born = ({ metadata }: MachineObject) => Date.parse(metadata.creationTimestamp ?? '');
  const direction = spec.deletePolicy === 'Oldest' ? -1 : 1;
  return machines.toSorted((a, b) => dispensable(a) - dispensable(b) || direction * (born(a) - born(b)));
}
