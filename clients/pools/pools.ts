import { poolHolder, type PoolRef } from '../../model/contract/pools.js';
import type { DrainRule } from '../../model/drain/eviction.js';
import { slotLabelPatch } from '../../model/kubernetes/node.js';
import type { Node } from '../../model/kubernetes/objects.js';
import {
  buildDrainRule,
  rulesForMachine,
  selectsNamespaces,
  type MachineDrainRule,
} from '../../model/pools/cluster-api/drain-rules.js';
import { CLUSTER_LABEL, DEPLOYMENT_LABEL, templateRevision } from '../../model/pools/cluster-api/objects.js';
import type {
  CapiCluster,
  CapiMachine,
  MachineGroup,
  ObjectRef,
  TemplateRevision,
} from '../../model/pools/cluster-api/objects.js';
import type { ControlPlane } from '../../model/pools/cluster-api/preflight.js';
import { resolvedMaxSurge } from '../../model/pools/cluster-api/strategy.js';
import type { Manifest } from '../../model/pools/fields.js';
import { configPoolRef, type MachineResources } from '../../model/pools/moves/machine-resources.js';
import { WORKER_SELECTOR } from '../../model/pools/own-worker.js';
import { buildPool, findNode, type Member, type Pool } from '../../model/pools/pool.js';
import { findProvider } from '../../model/pools/providers/index.js';
import { keepsSlot, type MachineToDelete } from '../../model/pools/record.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import { listSome } from '../../model/util/text.js';
import type { Cluster } from '../cluster/cluster.js';
import { patchNode, type PatchForNode } from '../cluster/nodes.js';
import type { Kube } from '../kube/client.js';
import { tolerating } from '../kube/errors.js';
import { Namespaces, Nodes, Pods } from '../kube/resources.js';
import { Management } from './management.js';
import { PoolRecords } from './records.js';

export const poolSelector = ({ pool }: PoolRef) => ({ labelSelector: `${DEPLOYMENT_LABEL}=${pool}` });

/**
 * Reads and changes pools. Their objects are in the management cluster and their Nodes in the workload cluster, which
 * may be the same one.
 */
export class Pools {
  readonly management: Management;
  readonly records: PoolRecords;

  constructor(
    readonly cluster: Cluster,
    management: Kube = cluster.kube,
  ) {
    this.management = new Management(management);
    this.records = new PoolRecords(cluster.kube, cluster.namespace);
  }

  async deployments(namespace: string): Promise<MachineGroup[]> {
    return (await this.management.core('MachineDeployment', namespace)).list();
  }

  /**
   * Reads a pool. The MachineDeployment is read first, so that nothing else is older than its status. Machines are read
   * before MachineSets, so that each Machine's owner is found.
   */
  async find(ref: PoolRef): Promise<Pool | undefined> {
    const { namespace } = ref;
    const deployment = await (await this.management.core('MachineDeployment', namespace)).get(ref.pool);
    if (!deployment) return undefined;
    const machines = await (await this.management.core<CapiMachine>('Machine', namespace)).list(poolSelector(ref));
    const [sets, cluster, nodes, workers] = await Promise.all([
      (await this.management.core('MachineSet', namespace)).list(poolSelector(ref)),
      this.capiCluster(deployment.spec.clusterName, namespace),
      this.nodes(),
      // A user who only reads a pool's status may not be allowed to list pods.
      tolerating([403], this.cluster.kube.of(Pods, this.cluster.namespace).list({ labelSelector: WORKER_SELECTOR })),
    ]);
    const pool = buildPool({ deployment, cluster, sets, machines, nodes, workers, now: Date.now() });
    const [template, members] = await Promise.all([
      this.providerTemplate(pool.revision.infrastructure, namespace),
      Promise.all(pool.members.map((member) => this.withInfraMachine(member, namespace))),
    ]);
    return { ...pool, template, members };
  }

  async get(ref: PoolRef): Promise<Pool> {
    const pool = await this.find(ref);
    if (pool) return pool;
    const known = listSome(
      (await this.deployments(ref.namespace)).map(({ metadata }) => metadata.name),
      10,
    );
    const hint = known ? `It has ${known}.` : 'It has none. Use -n to name another namespace.';
    throw new CasementError(
      'UnknownPool',
      `There is no MachineDeployment ${ref.pool} in namespace ${ref.namespace}. ${hint}`,
    );
  }

  nodes(): Promise<Node[]> {
    return this.cluster.kube.of(Nodes).list();
  }

  async capiCluster(name: string, namespace: string): Promise<CapiCluster | undefined> {
    return (await this.management.core<CapiCluster>('Cluster', namespace)).get(name);
  }

  async controlPlane(cluster: CapiCluster | undefined): Promise<ControlPlane> {
    const ref = cluster?.spec?.controlPlaneRef;
    const [object, serverVersion] = await Promise.all([
      ref && this.management.get(ref, cluster.metadata.namespace ?? ''),
      this.cluster.kube.version(),
    ]);
    return { cluster, object, serverVersion };
  }

  /**
   * Throws if the Cluster's Nodes are in another cluster than this worker's. They would seem to be missing, and their
   * machines would be deleted without a drain.
   */
  async assertServed(clusterName: string, namespace: string): Promise<void> {
    const all = await (
      await this.management.core<CapiMachine>('Machine', namespace)
    ).list({ labelSelector: `${CLUSTER_LABEL}=${clusterName}` });
    const joined = all.filter(({ status, metadata }) => status?.nodeRef && !metadata.deletionTimestamp);
    const nodes = await this.nodes();
    if (joined.length === 0 || joined.some((machine) => findNode(machine, nodes))) return;
    const remedy = 'Use --cluster to name the cluster that has them.';
    throw new CasementError(
      'OtherCluster',
      `The Nodes of Cluster ${clusterName} are not in cluster ${this.cluster.name}. ${remedy}`,
    );
  }

  /** Counts the entries of a configuration pool that the namespace's other MachineDeployments need. */
  async demandOfOthers({ pool, namespace }: PoolRef, configPool: string): Promise<number> {
    const others = (await this.deployments(namespace)).filter(({ metadata }) => metadata.name !== pool);
    const demands = others.map(async (deployment) => {
      const template = await this.providerTemplate(templateRevision(deployment).infrastructure, namespace);
      const { replicas = 1 } = deployment.spec;
      return configPoolRef(template)?.name === configPool ? replicas + resolvedMaxSurge(deployment, replicas) : 0;
    });
    return (await Promise.all(demands)).reduce((sum, demand) => sum + demand, 0);
  }

  /**
   * Reads everything that a new machine of this revision is created from. An object in `planned` need not exist yet.
   */
  async machineResources(
    ref: PoolRef,
    { cluster }: Pick<Pool, 'cluster'>,
    revision: TemplateRevision,
    planned: Partial<MachineResources> = {},
  ): Promise<MachineResources> {
    const read = (to?: ObjectRef) => to && this.management.get(to, ref.namespace);
    const [template, bootstrap, controlPlane] = await Promise.all([
      planned.template ?? read(revision.infrastructure),
      planned.bootstrap ?? read(revision.bootstrap),
      this.controlPlane(cluster),
    ]);
    const named = configPoolRef(template);
    const [configPool, others] = named
      ? await Promise.all([planned.configPool ?? read(named), this.demandOfOthers(ref, named.name)])
      : [];
    return { revision, template, bootstrap, controlPlane, configPool, others };
  }

  /**
   * Returns a function that says how Cluster API would drain each pod of this machine. MachineDrainRules do not exist
   * before v1.9.
   */
  async drainRule({ cluster }: Pool, { machine }: Member): Promise<DrainRule> {
    const all = await this.management.core<MachineDrainRule>('MachineDrainRule', machine.metadata.namespace ?? '').then(
      (collection) => collection.list(),
      (error: unknown) => {
        if (hasReason(error, 'KindNotServed')) return [];
        throw error;
      },
    );
    const rules = rulesForMachine(all, machine, cluster);
    return buildDrainRule(rules, rules.some(selectsNamespaces) ? await this.cluster.kube.of(Namespaces).list() : []);
  }

  /**
   * Sets a Machine's annotations, or removes those that are `null`. A new Machine with the same name is not changed.
   */
  async annotate(
    { namespace }: PoolRef,
    { name, uid }: Pick<MachineToDelete, 'name' | 'uid'>,
    annotations: Record<string, string | null>,
  ) {
    const machines = await this.management.core<CapiMachine>('Machine', namespace);
    await tolerating([404], machines.patch(name, { metadata: { uid, annotations } }));
  }

  /** Patches the machine's Node. A new Node with the same name is not changed. */
  changeNode({ node: own }: MachineToDelete, patchFor: PatchForNode): Promise<Node | undefined> {
    const nodes = this.cluster.kube.of(Nodes);
    const read = async () => {
      const node = own && (await nodes.get(own.name));
      return node?.metadata.uid === own?.uid ? node : undefined;
    };
    return patchNode(nodes, read, patchFor);
  }

  /**
   * Removes the pool from the slots Lease, unless its record still needs the slot. Returns true if that freed a slot.
   */
  async dropSlot(ref: PoolRef): Promise<boolean> {
    const holder = poolHolder(ref);
    if (!(await this.cluster.slots.holders()).includes(holder)) return false;
    const holders = await this.cluster.slots.update(async (before) =>
      keepsSlot(await this.records.find(ref)) ? before : before.filter((name) => name !== holder),
    );
    return !holders.includes(holder);
  }

  /**
   * Releases the slot at a user's request. The record is changed first, so that a Lease that is rebuilt from it does
   * not bring the slot back.
   */
  async releaseSlot(ref: PoolRef): Promise<void> {
    const { disruption } = await this.records.update(ref, (record) => ({
      disruption: record.disruption && { ...record.disruption, holdsSlot: false },
    }));
    if (disruption?.machineToDelete)
      await this.changeNode(disruption.machineToDelete, (node) => slotLabelPatch(node, false));
    await this.dropSlot(ref);
  }

  private async withInfraMachine(member: Member, namespace: string): Promise<Member> {
    if (member.works) return member;
    const [infraMachine, template] = await Promise.all([
      this.management.get(member.machine.spec.infrastructureRef, namespace),
      this.providerTemplate(member.revision.infrastructure, namespace),
    ]);
    return { ...member, infraMachine, template };
  }

  /** Reads a machine template, but only of a provider whose fields Casement knows. */
  private async providerTemplate(ref: ObjectRef, namespace: string): Promise<Manifest | undefined> {
    return findProvider(ref.kind) && this.management.get(ref, namespace);
  }
}
