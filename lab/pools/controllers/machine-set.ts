import type { Controller } from '../../controllers/loop.js';
import { inPlaceFields } from '../fields.js';
import {
  CLUSTER_LABEL,
  CORE_GROUP,
  DEPLOYMENT_LABEL,
  apiGroupName,
  NO_CREATION,
  referenceTo,
  SET_LABEL,
} from '../kinds.js';
import type { Cluster, ControlPlane, Machine, MachineSet, PoolObject, Reference, Template } from '../objects.js';
import { MACHINE_FINALIZER } from './machine-deletion.js';
import { preflightFailures } from './preflight.js';
import { setStatus, settlingTimes } from './replica-status.js';
import { holds, readReports } from './status.js';
import { controlledBy, createdAt, isAnnotated, isDeleting, ownerReference, randomSuffix, type World } from './world.js';

const FINALIZER = `${CORE_GROUP}/machineset`;

type Marks = Record<'labels' | 'annotations', Record<string, string>>;

/**
 * Keeps the number of Machines at `replicas`. A Machine that is being deleted counts until it is gone, and a failed one
 * always counts.
 */
export class MachineSetController implements Controller<MachineSet> {
  readonly name = 'machine-set';
  readonly of;
  readonly alsoOn;
  /**
   * The labels and annotations that each Machine got from the template, so that one removed there is removed from the
   * Machine too.
   */
  private readonly passedOn = new Map<string, Marks>();

  constructor(private readonly world: World) {
    const { sets, machines, clusters, controlPlanes } = world.kinds;
    this.of = world.everywhere(sets).live();
    this.alsoOn = [machines, clusters, controlPlanes].map((kind) => world.everywhere<PoolObject>(kind));
  }

  async reconcile(found: MachineSet, lookAgainIn: (ms: number) => void): Promise<void> {
    const { world } = this;
    const cluster = await world.activeCluster(found);
    if (!cluster) return;
    const set = await world.hold(found, FINALIZER);
    const machines = await world.ownedBy(set, world.kinds.machines);
    if (isDeleting(set) && machines.length === 0) return world.release(set, FINALIZER);
    for (const machine of machines) await this.passOn(set, machine);

    const surplus = machines.length - (isDeleting(set) ? 0 : set.spec.replicas);
    for (const machine of this.inOrderOfDeletion(set, machines).slice(0, Math.max(0, surplus)))
      await world.delete(machine);
    const preflightError = surplus < 0 && !isAnnotated(set, NO_CREATION) ? await this.grow(set, cluster, -surplus) : '';
    for (const ms of settlingTimes(world.version, set, machines)) lookAgainIn(ms);
    await world.setStatus(set, setStatus(world.version, set, machines, preflightError));
  }

  /** Creates Machines. If it may not, it returns the reason. */
  private async grow(set: MachineSet, cluster: Cluster, count: number): Promise<string> {
    const { world } = this;
    const controlPlane = await world.resolve<ControlPlane>(cluster, cluster.spec.controlPlaneRef);
    if (cluster.spec.controlPlaneRef && !controlPlane) throw new Error('the control plane does not exist');
    const failures = preflightFailures(set, cluster, controlPlane);
    if (failures.length > 0) return failures.join('; ');
    const { spec } = set.spec.template;
    for (let made = 0; made < count; made++) {
      const name = `${set.metadata.name.slice(0, 57)}-${randomSuffix()}`;
      const [infrastructure, bootstrap] = await Promise.all([
        this.template(set, spec.infrastructureRef),
        spec.bootstrap.configRef && this.template(set, spec.bootstrap.configRef),
      ]);
      const configRef = bootstrap && (await this.clone(set, bootstrap, name));
      const infrastructureRef = await this.clone(set, infrastructure, name);
      this.passedOn.set(name, labelsAndAnnotations(set));
      await world.beside(set, world.kinds.machines).create({
        metadata: {
          name,
          ...labelsAndAnnotations(set),
          ownerReferences: controlledBy(set),
          finalizers: [MACHINE_FINALIZER],
        },
        spec: { ...spec, bootstrap: { ...spec.bootstrap, configRef }, infrastructureRef },
      });
    }
    return '';
  }

  private async template(set: MachineSet, reference: Reference): Promise<Template> {
    const template = await this.world.resolve<Template>(set, reference);
    if (!template) throw new Error(`${reference.kind} ${reference.name} does not exist`);
    return template;
  }

  private async clone(set: MachineSet, template: Template, name: string): Promise<Reference> {
    const { world } = this;
    const kind = world.findKind({ ...template, kind: template.kind?.replace(/Template$/, '') });
    if (!kind) throw new Error(`${template.kind ?? ''} is not a template`);
    const annotations = {
      [`${CORE_GROUP}/cloned-from-name`]: template.metadata.name,
      [`${CORE_GROUP}/cloned-from-groupkind`]: `${template.kind ?? ''}.${apiGroupName(template)}`,
    };
    const metadata = {
      name,
      labels: labelsAndAnnotations(set).labels,
      annotations,
      ownerReferences: [ownerReference(set)],
    };
    await world.beside(set, kind).create({ metadata, spec: template.spec.template.spec });
    const namespace = world.version === 'v1beta1' ? set.metadata.namespace : undefined;
    return { ...referenceTo(world.version, kind, name), namespace };
  }

  private async passOn(set: MachineSet, machine: Machine): Promise<void> {
    const { metadata } = machine;
    const [before, now] = [this.passedOn.get(metadata.name), labelsAndAnnotations(set)];
    const merged = (field: keyof Marks) => {
      const others = Object.entries(metadata[field] ?? {}).filter(([key]) => !(key in (before?.[field] ?? {})));
      const all = { ...Object.fromEntries(others), ...now[field] };
      return Object.keys(all).length > 0 ? all : undefined;
    };
    await this.world.update(machine, {
      metadata: isDeleting(machine) ? {} : { labels: merged('labels'), annotations: merged('annotations') },
      spec: { ...machine.spec, ...inPlaceFields(set.spec.template.spec) },
    });
    this.passedOn.set(metadata.name, now);
  }

  /** Sorts the Machines in the order of their deletion. Even the policy `Random` sorts by name. */
  private inOrderOfDeletion({ spec }: MachineSet, machines: Machine[]): Machine[] {
    const urgency = (machine: Machine) => {
      if (isDeleting(machine)) return 3;
      if (isAnnotated(machine, `${CORE_GROUP}/delete-machine`)) return 2;
      return holds(readReports(this.world.version, machine).modern, 'NodeHealthy') ? 0 : 1;
    };
    const direction = { Oldest: 1, Newest: -1 }[spec.deletion?.order ?? spec.deletePolicy ?? ''] ?? 0;
    return machines.toSorted(
      (one, other) =>
        urgency(other) - urgency(one) ||
        (urgency(one) === 0 ? direction * (createdAt(one) - createdAt(other)) : 0) ||
        (one.metadata.name < other.metadata.name ? -1 : 1),
    );
  }
}

function labelsAndAnnotations({ metadata, spec }: MachineSet): Marks {
  const { labels, annotations = {} } = spec.template.metadata ?? {};
  const deployment = metadata.labels?.[DEPLOYMENT_LABEL];
  const own = { [CLUSTER_LABEL]: spec.clusterName, [SET_LABEL]: metadata.name };
  return { labels: { ...labels, ...own, ...(deployment && { [DEPLOYMENT_LABEL]: deployment }) }, annotations };
}
