// A Linux node with no host behind it: a Node, its Lease, and the status of its pods.

import { randomUUID } from 'node:crypto';
import { retryingConflicts, tolerating } from '../../clients/kube/errors.js';
import { Leases, Nodes } from '../../clients/kube/resources.js';
import type { Condition, Node } from '../../model/kubernetes/objects.js';
import { runController, type Surroundings } from '../controllers/loop.js';
import { IMAGES } from '../programs/images.js';
import { mergeConditions, timestamp } from '../programs/kubelet/conditions.js';
import { KubeletPods, statusFor, type KubeletPod, type PodState } from '../programs/kubelet/pod-status.js';
import { pause } from '../util/waiting.js';
import { UNINITIALIZED_TAINT } from './kinds.js';

const STEP_MS = 100;
const HEARTBEAT_MS = 3000;
const KILLED_EXIT_CODE = 137;
const CAPACITY = { cpu: '4', memory: '16Gi', 'ephemeral-storage': '100Gi', pods: '110' };

const STARTING = { type: 'Ready', status: 'False', reason: 'KubeletNotReady', message: 'the network is not ready' };
const READY = { type: 'Ready', status: 'True', reason: 'KubeletReady', message: 'kubelet is posting ready status' };
const SILENT = { type: 'Ready', status: 'Unknown', reason: 'NodeStatusUnknown', message: 'the kubelet has stopped' };

export interface NodeIdentity {
  name: string;
  address: string;
  providerID: string;
  version: string;
}

export class LinuxNode {
  private power = new AbortController();
  private running: Promise<unknown> = Promise.resolve();
  private uid: string | undefined;
  private readonly endingSince = new Map<string | undefined, number>();

  constructor(
    private readonly lab: Surroundings,
    readonly identity: NodeIdentity,
  ) {}

  powerOn(): void {
    this.power.abort();
    this.power = new AbortController();
    this.running = this.run(AbortSignal.any([this.lab.signal, this.power.signal]));
  }

  async powerOff(): Promise<void> {
    this.power.abort();
    await this.running;
  }

  /** Marks the Node as not Ready at once. The controller manager would do so only after several missed heartbeats. */
  async crash(): Promise<void> {
    await this.powerOff();
    await this.post(SILENT);
  }

  /** Deletes a Node that no Machine has found yet. It would otherwise keep the next server from using its name. */
  async removeIfUnclaimed(): Promise<void> {
    const nodes = this.lab.kube.of(Nodes);
    const node = await nodes.get(this.identity.name);
    const isUnclaimed = node?.spec?.taints?.some(({ key }) => key === UNINITIALIZED_TAINT.key);
    if (isUnclaimed && node?.metadata.uid === this.uid) await nodes.delete(this.identity.name);
  }

  private async run(signal: AbortSignal): Promise<void> {
    const { name } = this.identity;
    // While an earlier Node has the name, joining fails.
    while (!this.uid && !signal.aborted) {
      await this.register().catch(() => undefined);
      await pause(STEP_MS, signal);
    }
    const pods = runController(
      { ...this.lab, signal },
      {
        name: `kubelet ${name}`,
        of: this.lab.kube.of(KubeletPods),
        selector: { fieldSelector: `spec.nodeName=${name}` },
        reconcile: (pod, lookAgainIn) => this.syncPod(pod, lookAgainIn),
      },
    );
    while (!signal.aborted) {
      const [status] = await Promise.allSettled([this.post(READY), this.renewLease()]);
      await pause(status.status === 'fulfilled' ? HEARTBEAT_MS : STEP_MS, signal);
    }
    await pods;
  }

  private async register(): Promise<void> {
    const { name, address, providerID, version } = this.identity;
    const labels = { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', 'kubernetes.io/arch': 'amd64' };
    const nodeInfo = {
      kubeletVersion: version,
      containerRuntimeVersion: 'containerd://2.1.5',
      operatingSystem: 'linux',
      architecture: 'amd64',
      osImage: 'Linux (simulated)',
      bootID: randomUUID(),
    };
    const addresses = [
      { type: 'InternalIP', address },
      { type: 'Hostname', address: name },
    ];
    const conditions = mergeConditions([], [STARTING]).merged;
    const node = await this.lab.kube.of(Nodes).create({
      metadata: { name, labels },
      spec: { providerID, taints: [UNINITIALIZED_TAINT] },
      status: { capacity: CAPACITY, allocatable: CAPACITY, nodeInfo, addresses, conditions },
    });
    this.uid = node.metadata.uid;
  }

  /** Posts the Node's status. Like a kubelet, it does not register again when its Node is deleted. */
  private post(ready: Condition): Promise<unknown> {
    const nodes = this.lab.kube.of(Nodes);
    return retryingConflicts<Node | undefined>(async () => {
      const node = await nodes.get(this.identity.name);
      if (!node || node.metadata.uid !== this.uid) return undefined;
      const { merged, changed } = mergeConditions(node.status?.conditions, [
        { ...ready, lastHeartbeatTime: timestamp() },
      ]);
      return changed ? nodes.replace({ ...node, status: { ...node.status, conditions: merged } }, 'status') : node;
    });
  }

  private async renewLease(): Promise<void> {
    const { name } = this.identity;
    const leases = this.lab.kube.of(Leases, 'kube-node-lease');
    const renewTime = new Date().toISOString().replace('Z', '000Z');
    const lease = {
      metadata: { name, ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name, uid: this.uid }] },
      spec: { holderIdentity: name, leaseDurationSeconds: 40, renewTime },
    };
    if (!(await tolerating([404], leases.patch(name, lease)))) await leases.create(lease);
  }

  private async syncPod(pod: KubeletPod, lookAgainIn: (ms: number) => void): Promise<void> {
    if (pod.metadata.deletionTimestamp) return this.terminate(pod, lookAgainIn);
    const ready = pod.spec.containers.every(({ image }) => image !== IMAGES.neverReady);
    await this.report(pod, { kind: 'running', ready, podIP: undefined });
  }

  /** Containers end when their preStop sleep does, or are killed when the grace period runs out. */
  private async terminate(pod: KubeletPod, lookAgainIn: (ms: number) => void): Promise<void> {
    const { name, namespace, uid, deletionGracePeriodSeconds: grace = 0 } = pod.metadata;
    const needs = Math.max(...pod.spec.containers.map(({ lifecycle }) => lifecycle?.preStop?.sleep?.seconds ?? 0));
    const since = this.endingSince.get(uid) ?? Date.now();
    this.endingSince.set(uid, since);
    const leftMs = since + Math.min(needs, grace) * 1000 - Date.now();
    if (leftMs > 0) return lookAgainIn(leftMs);
    await this.report(pod, { kind: 'ended', exitCode: needs > grace ? KILLED_EXIT_CODE : 0 });
    const now = { gracePeriodSeconds: 0, preconditions: { uid } };
    if (grace > 0) await this.lab.kube.of(KubeletPods, namespace).delete(name, now);
  }

  private async report(pod: KubeletPod, state: PodState): Promise<void> {
    if (['Succeeded', 'Failed'].includes(pod.status?.phase ?? '')) return;
    const status = statusFor(pod, state, this.identity.address);
    const { name, namespace, resourceVersion } = pod.metadata;
    const pods = this.lab.kube.of(KubeletPods, namespace);
    if (status) await tolerating([404], pods.patch(name, { metadata: { resourceVersion }, status }, 'status'));
  }
}
