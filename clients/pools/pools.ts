import { poolHolder, type PoolRef } from '../../model/contract/pools.js';
import type { DrainRule } from '../../model/drain/eviction.js';
import { slotLabelPatch } from '../../model/kubernetes/node.js';
import type { Node } from '../../model/kubernetes/objects.js';
import { buildDrainRule, rulesForMachine, type MachineDrainRule } from '../../model/pools/cluster-api/drain-rules.js';
import { CLUSTER_LABEL, DEPLOYMENT_LABEL, templateRevision } from '../../model/pools/cluster-api/objects.js';
import type { CapiCluster, CapiMachine, ObjectRef } from '../../model/pools/cluster-api/objects.js';
import { rollingUpdateBounds } from '../../model/pools/cluster-api/strategy.js';
import type { Manifest } from '../../model/pools/fields.js';
import type { PoolFile } from '../../model/pools/file/rules.js';
import { WORKER_SELECTOR } from '../../model/pools/own-worker.js';
import { buildPool, findNode, type Member, type Pool } from '../../model/pools/pool.js';
import { findProvider } from '../../model/pools/providers/index.js';
import { keepsSlot, type MachineToDelete } from '../../model/pools/record.js';
import { configPoolRef } from '../../model/pools/resources.js';
import { reportPool, type PoolReport } from '../../model/pools/status/report.js';
import { CasementError, ignoring } from '../../model/util/errors.js';
import { listSome } from '../../model/util/text.js';
import type { Cluster } from '../cluster/cluster.js';
import { patchNode, type PatchForNode } from '../cluster/nodes.js';
import type { Kube } from '../kube/client.js';
import { tolerating } from '../kube/errors.js';
import { Namespaces, Nodes, Pods } from '../kube/resources.js';
import { Management } from './management.js';
import { PoolRecords } from './records.js';

export const poolSelector = ({ pool }: PoolRef) => ({ labelSelector: `${DEPLOYMENT_LABEL}=${pool}` });

/** Reads and changes pools. Their objects are in the management cluster, and their Nodes may be in another one. */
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

  async find(ref: PoolRef): Promise<Pool | undefined> {
    const { namespace } = ref;
    // Read the MachineDeployment first, so that nothing else is older than its status.
    const deployment = await (await this.management.core('MachineDeployment', namespace)).get(ref.pool);
    if (!deployment) return undefined;
    // Read Machines before MachineSets, so that each Machine's owner is found.
    const machines = await this.management.list<CapiMachine>('Machine', namespace, poolSelector(ref));
    const [sets, cluster, nodes, workers] = await Promise.all([
      this.management.list('MachineSet', namespace, poolSelector(ref)),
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
    const known = listSome(await this.names(ref.namespace), 10);
    const hint = known ? `It has ${known}.` : 'It has none. Use -n to name another namespace.';
    const message = `There is no MachineDeployment ${ref.pool} in namespace ${ref.namespace}. ${hint}`;
    throw new CasementError('UnknownPool', message);
  }

  async names(namespace: string): Promise<string[]> {
    return (await this.management.list('MachineDeployment', namespace)).map(({ metadata }) => metadata.name);
  }

  async report(ref: PoolRef): Promise<PoolReport> {
    const pool = await this.get(ref);
    const [resources, record, holders] = await Promise.all([
      this.machineResources(ref, pool),
      this.records.get(ref),
      this.cluster.slots.holders(),
    ]);
    const holdsSlot = holders.includes(poolHolder(ref)) && keepsSlot(await this.records.find(ref));
    return reportPool(ref, pool, resources, { record, holdsSlot });
  }

  nodes(): Promise<Node[]> {
    return this.cluster.kube.of(Nodes).list();
  }

  async capiCluster(name: string, namespace: string): Promise<CapiCluster | undefined> {
    return (await this.management.core<CapiCluster>('Cluster', namespace)).get(name);
  }

  /**
   * Throws if the Cluster's Nodes are in another cluster than this worker's. They would seem to be missing, and their
   * machines would be deleted without a drain.
   */
  async assertServed(clusterName: string, namespace: string): Promise<void> {
    const labelSelector = `${CLUSTER_LABEL}=${clusterName}`;
    const all = await this.management.list<CapiMachine>('Machine', namespace, { labelSelector });
    const joined = all.filter(({ status, metadata }) => status?.nodeRef && !metadata.deletionTimestamp);
    const nodes = await this.nodes();
    if (joined.length === 0 || joined.some((machine) => findNode(machine, nodes))) return;
    const cause = `The Nodes of Cluster ${clusterName} are not in cluster ${this.cluster.name}.`;
    throw new CasementError('OtherCluster', `${cause} Use --cluster to name the cluster that has them.`);
  }

  /** Counts the entries of a configuration pool that the namespace's other MachineDeployments need. */
  private async demandOfOthers({ pool, namespace }: PoolRef, configPool: string): Promise<number> {
    const all = await this.management.list('MachineDeployment', namespace);
    const others = all.filter(({ metadata }) => metadata.name !== pool);
    const demands = others.map(async (other) => {
      const template = await this.providerTemplate(templateRevision(other).infrastructure, namespace);
      if (configPoolRef(template)?.name !== configPool) return 0;
      const { replicas = 1 } = other.spec;
      return replicas + rollingUpdateBounds(other, replicas).maxSurge;
    });
    return (await Promise.all(demands)).reduce((sum, demand) => sum + demand, 0);
  }

  /** Reads everything that a new machine of this revision is created from. An object in `planned` need not exist. */
  async machineResources(ref: PoolRef, pool: Pick<Pool, 'cluster' | 'revision'>, planned: Partial<PoolFile> = {}) {
    const { cluster, revision } = pool;
    const read = (to?: ObjectRef) => to && this.management.get(to, ref.namespace);
    const [template, bootstrap, object, serverVersion] = await Promise.all([
      planned.template ?? read(revision.infrastructure),
      planned.bootstrap ?? read(revision.bootstrap),
      read(cluster?.spec?.controlPlaneRef),
      this.cluster.kube.version(),
    ]);
    const named = configPoolRef(template);
    const [configPool, others] = named
      ? await Promise.all([planned.configPool ?? read(named), this.demandOfOthers(ref, named.name)])
      : [];
    const provider = findProvider(revision.infrastructure.kind);
    const controlPlane = { cluster, object, serverVersion };
    return { revision, provider, template, bootstrap, controlPlane, configPool, others };
  }

  /** Returns a function that says how Cluster API would drain each pod of this machine. */
  async drainRule({ cluster }: Pool, { machine }: Member): Promise<DrainRule> {
    const listing = this.management.list<MachineDrainRule>('MachineDrainRule', machine.metadata.namespace ?? '');
    // MachineDrainRules do not exist before v1.9.
    const rules = rulesForMachine((await ignoring(['KindNotServed'], listing)) ?? [], machine, cluster);
    const needsNamespaces = rules.some(({ spec }) => spec.pods?.some((one) => one.namespaceSelector));
    return buildDrainRule(rules, needsNamespaces ? await this.cluster.kube.of(Namespaces).list() : []);
  }

  /** Sets a Machine's annotation, or removes it if that is `null`. A new Machine with the same name is not changed. */
  async annotate({ namespace }: PoolRef, { name, uid }: Member | MachineToDelete, key: string, value: string | null) {
    const machines = await this.management.core('Machine', namespace);
    await tolerating([404], machines.patch(name, { metadata: { uid, annotations: { [key]: value } } }));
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

  /** Removes the pool from the slots Lease, unless its record still needs the slot. Says whether that freed one. */
  async dropSlot(ref: PoolRef): Promise<boolean> {
    const holder = poolHolder(ref);
    if (!(await this.cluster.slots.holders()).includes(holder)) return false;
    const holders = await this.cluster.slots.update(async (before) =>
      keepsSlot(await this.records.find(ref)) ? before : before.filter((name) => name !== holder),
    );
    return !holders.includes(holder);
  }

  /** Releases the slot for a user. The record changes first, so that a Lease rebuilt from it does not have the slot. */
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
