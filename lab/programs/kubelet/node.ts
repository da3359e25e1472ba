import type { Kube } from '../../../clients/kube/client.js';
import { retryingConflicts, tolerating } from '../../../clients/kube/errors.js';
import { Leases, Nodes } from '../../../clients/kube/resources.js';
import type { Condition, Node } from '../../../model/kubernetes/objects.js';
import { CLOUD_TAINT, PROVIDED_NODE_IP } from '../../cloud/initialise.js';
import { errorMessage } from '../../errors.js';
import { pause } from '../../util/waiting.js';
import { pipes, type Cri } from '../cri.js';
import type { Process } from '../process.js';
import { mergeConditions, timestamp } from './conditions.js';
import { nodeImages } from './image-manager.js';
import type { KubeletOptions } from './options.js';
import { nodeResources } from './resources.js';

const REGISTER_RETRY_MS = 500;
/** How often the Node is read back, to correct what the node controller wrote while this kubelet was silent. */
const READ_BACK_MS = 2000;

const NO_PRESSURE: Condition[] = [
  { type: 'MemoryPressure', status: 'False', reason: 'KubeletHasSufficientMemory' },
  { type: 'DiskPressure', status: 'False', reason: 'KubeletHasNoDiskPressure' },
  { type: 'PIDPressure', status: 'False', reason: 'KubeletHasSufficientPID' },
];

export function findRuntime(self: Process, options: KubeletOptions): Cri | undefined {
  const cri = pipes(self.machine).get(options.runtimePipe);
  return cri?.serving() ? cri : undefined;
}

/** The kubelet's Node and its Lease. */
export class OwnNode {
  readonly name: string;
  /** Unset when `--node-ip` names an address that the host lacks, or is left to a cloud that has not spoken yet. */
  address: string | undefined;
  uid = '';
  private posted = '';
  private readBackAt = 0;

  constructor(
    private readonly self: Process,
    private readonly options: KubeletOptions,
    private readonly kube: Kube,
  ) {
    const { nodeName, nodeIP } = options;
    const { addresses } = self.machine;
    this.name = nodeName;
    if (options.externalCloud && nodeIP === undefined) return;
    this.address = nodeIP === undefined ? addresses[0] : addresses.find((address) => address === nodeIP);
    if (!this.address)
      self.log(`failed to validate nodeIP: ${nodeIP ?? ''} not found in the host's network interfaces`);
  }

  /** Happens once in a kubelet's life: a Node deleted later stays deleted. One that exists keeps its labels and taints. */
  async register(): Promise<void> {
    const { self } = this;
    const nodes = this.kube.of(Nodes);
    for (;;) {
      self.signal.throwIfAborted();
      try {
        if (this.options.config.registerNode) await tolerating([409], nodes.create(this.initialNode()));
        this.uid = (await this.read()).metadata.uid ?? '';
        self.log(`Successfully registered node ${this.name}`);
        return;
      } catch (error) {
        self.complain('Unable to register node with API server', errorMessage(error));
        await pause(REGISTER_RETRY_MS, self.signal);
      }
    }
  }

  /** Waits until the cloud, where there is one, has given the Node an address. */
  async servingNames(): Promise<string[]> {
    const { signal } = this.self;
    while (this.options.externalCloud && !this.address && !signal.aborted) await pause(REGISTER_RETRY_MS, signal);
    return [this.name, ...(this.address ? [this.address] : [])];
  }

  /** Posts on the first call, and afterwards only when something differs. Gives whether the Node is Ready. */
  async syncStatus(): Promise<boolean> {
    const conditions = this.conditions();
    const isReady = conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
    const facts = this.facts();
    const summary = JSON.stringify([conditions, facts]);
    if (summary === this.posted && Date.now() < this.readBackAt) return isReady;
    this.readBackAt = Date.now() + READ_BACK_MS;
    await retryingConflicts(async () => {
      const node = await this.read();
      const addresses = this.addressesFor(node);
      const { merged, changed } = mergeConditions(node.status?.conditions, conditions);
      if (summary === this.posted && !changed) return;
      this.self.signal.throwIfAborted();
      const { resourceVersion } = node.metadata;
      const annotations = { [PROVIDED_NODE_IP]: this.providedAddress() ?? null };
      const status = { ...facts, addresses, conditions: withHeartbeat(merged) };
      await this.kube.of(Nodes).patch(this.name, { metadata: { resourceVersion, annotations }, status }, 'status');
    });
    this.posted = summary;
    return isReady;
  }

  async renewLease(): Promise<void> {
    const leases = this.kube.of(Leases, 'kube-node-lease');
    const renewTime = new Date().toISOString().replace('Z', '000Z');
    const spec = { holderIdentity: this.name, leaseDurationSeconds: 40, renewTime };
    if (await tolerating([404], leases.patch(this.name, { spec }))) return;
    const { uid } = (await this.read()).metadata;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'Node', name: this.name, uid }];
    await leases.create({ metadata: { name: this.name, ownerReferences }, spec });
  }

  private async read(): Promise<Node> {
    const node = await this.kube.of(Nodes).get(this.name);
    if (!node) throw new Error(`node "${this.name}" not found`);
    return node;
  }

  private initialNode(): object {
    const { config, externalCloud } = this.options;
    const labels = {
      'kubernetes.io/hostname': this.name,
      'kubernetes.io/os': 'windows',
      'kubernetes.io/arch': 'amd64',
      'beta.kubernetes.io/os': 'windows',
      'beta.kubernetes.io/arch': 'amd64',
      'node.kubernetes.io/windows-build': `10.0.${this.self.machine.build}`,
      ...this.options.labels,
    };
    const annotations = {
      'volumes.kubernetes.io/controller-managed-attach-detach': 'true',
      [PROVIDED_NODE_IP]: this.providedAddress(),
    };
    const taints = [...config.registerWithTaints, ...(externalCloud ? [CLOUD_TAINT] : [])];
    return {
      metadata: { name: this.name, labels, annotations },
      spec: { taints, providerID: config.providerID },
      status: {
        ...this.facts(),
        addresses: this.addressesFor(undefined),
        conditions: withHeartbeat(mergeConditions([], this.conditions()).merged),
      },
    };
  }

  private providedAddress(): string | undefined {
    return this.options.externalCloud ? this.options.nodeIP : undefined;
  }

  /** With an external cloud provider, the kubelet's own addresses only fill the gap until the cloud's come. */
  private addressesFor(node: Node | undefined): object[] | undefined {
    const present = node?.status?.addresses ?? [];
    if (this.options.externalCloud && present.length > 0) {
      this.address = present.find(({ type }) => type === 'InternalIP')?.address;
      return undefined;
    }
    const hostname = { type: 'Hostname', address: this.name };
    if (this.address) return [{ type: 'InternalIP', address: this.address }, hostname];
    return this.options.externalCloud ? undefined : [hostname];
  }

  private facts(): object {
    const { machine, identity } = this.self;
    const { config } = this.options;
    return {
      ...nodeResources(config),
      images: nodeImages(this.self),
      daemonEndpoints: { kubeletEndpoint: { Port: config.port } },
      nodeInfo: {
        kubeletVersion: identity.version,
        containerRuntimeVersion: `containerd://${findRuntime(this.self, this.options)?.version ?? 'Unknown'}`,
        operatingSystem: 'windows',
        architecture: 'amd64',
        osImage: 'Windows Server (simulated)',
        kernelVersion: `10.0.${machine.build}`,
        machineID: machine.hostname,
      },
    };
  }

  private conditions(): Condition[] {
    const problem = this.problem();
    const ready = problem
      ? { type: 'Ready', status: 'False', reason: 'KubeletNotReady', message: problem }
      : { type: 'Ready', status: 'True', reason: 'KubeletReady', message: 'kubelet is posting ready status' };
    return [...NO_PRESSURE, ready];
  }

  private problem(): string | undefined {
    const runtime = findRuntime(this.self, this.options);
    if (!runtime) return 'container runtime is down';
    if (runtime.network.ready()) return undefined;
    return 'container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:Network plugin returns error: cni plugin not initialized';
  }
}

function withHeartbeat(conditions: Condition[]): Condition[] {
  const isOwn = ({ type }: Condition) => type === 'Ready' || NO_PRESSURE.some((own) => own.type === type);
  return conditions.map((condition) =>
    isOwn(condition) ? { ...condition, lastHeartbeatTime: timestamp() } : condition,
  );
}
