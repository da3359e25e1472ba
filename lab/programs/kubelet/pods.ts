import { createHash } from 'node:crypto';
import { win32 } from 'node:path';
import type { Kube } from '../../../clients/kube/client.js';
import { tolerating } from '../../../clients/kube/errors.js';
import { watch, type WatchEvent } from '../../../clients/kube/watch.js';
import { isReady, qualifiedName } from '../../../model/kubernetes/objects.js';
import { errorMessage } from '../../errors.js';
import { isNodeManagerImage } from '../azure/container.js';
import type { Cri } from '../cri.js';
import { hasProgram, passesReadiness } from '../images.js';
import { runningPrograms, type Process } from '../process.js';
import { ImageManager } from './image-manager.js';
import { keepManagerRunning } from './node-manager-pod.js';
import { findRuntime, type OwnNode } from './node.js';
import type { KubeletOptions } from './options.js';
import { KubeletPods, statusFor, type KubeletPod, type PodState } from './pod-status.js';
import { nodeResources } from './resources.js';
import { MIRROR_ANNOTATION, readStaticPods } from './static-pods.js';

const KILLED_EXIT_CODE = 137;
const START_ERROR_EXIT_CODE = 128;

const mirrorHash = (pod: KubeletPod) => pod.metadata.annotations?.[MIRROR_ANNOTATION];
const hasFinished = (pod: KubeletPod) => pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed';

/** A static pod keeps its sandbox however often its mirror is deleted. */
function sandboxId(pod: KubeletPod): string {
  return createHash('sha256')
    .update(mirrorHash(pod) ?? pod.metadata.uid ?? '')
    .digest('hex');
}

/** Makes the runtime's sandboxes match the pods bound to this node, and reports on them. */
export class PodManager {
  private pods: Map<string | undefined, KubeletPod> | undefined;
  private readonly endingSince = new Map<string, number>();
  private readonly images: ImageManager;

  constructor(
    private readonly self: Process,
    private readonly options: KubeletOptions,
    private readonly kube: Kube,
    private readonly node: OwnNode,
  ) {
    this.images = new ImageManager(self);
  }

  follow(onChange: () => void): Promise<void> {
    return watch(this.kube.of(KubeletPods), {
      signal: this.self.signal,
      fromCache: true,
      fieldSelector: `spec.nodeName=${this.node.name}`,
      onEvent: (event) => {
        this.record(event);
        onChange();
      },
      onError: (error) => this.self.complain('Failed to watch pods', errorMessage(error)),
    });
  }

  /** Gives whether every pod was settled already. */
  async sync(): Promise<boolean> {
    const runtime = findRuntime(this.self, this.options);
    if (!runtime || !this.pods) return false;
    const bound = [...this.pods.values()];
    const statics = readStaticPods(this.self, this.options.config.staticPodPath, this.node);
    const wanted = new Set([...bound.filter((pod) => !mirrorHash(pod)), ...statics].map(sandboxId));
    for (const id of runtime.sandboxes().keys()) if (!wanted.has(id)) this.removeSandbox(runtime, id);

    const unmirrored = statics.filter((pod) => !bound.some((other) => qualifiedName(other) === qualifiedName(pod)));
    await Promise.all([
      ...unmirrored.map((pod) => this.attempt(pod, () => this.collection(pod).create(pod))),
      ...bound.map((pod) => this.attempt(pod, () => this.syncPod(runtime, pod, wanted.has(sandboxId(pod))))),
    ]);
    return bound.every(
      (pod) => isReady(pod) && !pod.metadata.deletionTimestamp && runtime.sandboxes().has(sandboxId(pod)),
    );
  }

  private record(event: WatchEvent<KubeletPod>): void {
    if (event.type === 'LISTED') this.pods = new Map(event.items.map((pod) => [pod.metadata.uid, pod]));
    else if (event.type === 'DELETED') this.pods?.delete(event.object.metadata.uid);
    else this.pods?.set(event.object.metadata.uid, event.object);
  }

  /** A conflict means that the watch is behind; the next pass sees the newer pod. */
  private async attempt(pod: KubeletPod, step: () => Promise<unknown>): Promise<void> {
    const problem = await tolerating([404, 409], step()).then(() => undefined, errorMessage);
    if (problem) this.self.complain(`Error syncing pod ${qualifiedName(pod)}`, problem);
  }

  private async syncPod(runtime: Cri, pod: KubeletPod, wanted: boolean): Promise<void> {
    const deleting = pod.metadata.deletionTimestamp !== undefined;
    if (mirrorHash(pod) && (deleting || !wanted)) return this.deleteNow(pod);
    if (deleting) return this.terminate(runtime, pod);
    const rejection = hasFinished(pod) ? undefined : this.admissionError(pod);
    if (rejection) return this.reject(pod, rejection);
    if (!hasFinished(pod)) return this.report(pod, await this.keepRunning(runtime, pod));
    if (runtime.sandboxes().has(sandboxId(pod))) this.removeSandbox(runtime, sandboxId(pod));
  }

  /** Pods are admitted in the order of their creation, also again after the kubelet's restart. */
  private admissionError(pod: KubeletPod): string | undefined {
    const capacity = Number(nodeResources(this.options.config).allocatable.pods);
    const rank = ({ metadata, status }: KubeletPod) =>
      `${metadata.creationTimestamp ?? ''}${status?.startTime ? 0 : 1}${metadata.name}`;
    const used = [...(this.pods?.values() ?? [])].filter(
      (other) => !hasFinished(other) && rank(other) < rank(pod),
    ).length;
    if (used < capacity) return undefined;
    return `Pod was rejected: Node didn't have enough resource: pods, requested: 1, used: ${used}, capacity: ${capacity}`;
  }

  private async reject({ metadata }: KubeletPod, message: string): Promise<void> {
    const status = { phase: 'Failed', reason: 'OutOfpods', message };
    const patch = { metadata: { resourceVersion: metadata.resourceVersion }, status };
    await this.kube.of(KubeletPods, metadata.namespace).patch(metadata.name, patch, 'status');
  }

  /** Gives the pod's state if its containers cannot start. */
  private async prepare(runtime: Cri, pod: KubeletPod): Promise<PodState | undefined> {
    const id = sandboxId(pod);
    const noPause = await this.images.ensure(runtime, id, runtime.images.pause);
    if (noPause) throw new Error(`failed to get sandbox image: ${noPause}`);
    for (const { image, imagePullPolicy } of pod.spec.containers) {
      const why = await this.images.ensure(runtime, id, image, imagePullPolicy);
      if (why) return { kind: 'waiting', reason: 'ErrImagePull', why };
    }
    const lacksProgram = pod.spec.containers.some(({ command }) => !hasProgram(command?.[0]));
    return lacksProgram ? { kind: 'ended', exitCode: START_ERROR_EXIT_CODE, reason: 'StartError' } : undefined;
  }

  private async keepRunning(runtime: Cri, pod: KubeletPod): Promise<PodState> {
    const id = sandboxId(pod);
    const images = pod.spec.containers.map(({ image }) => image);
    const hostNetwork = pod.spec.hostNetwork ?? false;
    const sandbox = runtime.sandboxes().get(id);
    if (sandbox) {
      const hostIP = this.node.address;
      const podIP = hostNetwork ? hostIP : runtime.network.leasedAddress(id);
      const manager = pod.spec.containers.find(({ image }) => isNodeManagerImage(image));
      if (!manager)
        return { kind: 'running', ready: images.every((image) => passesReadiness(this.self.machine, image)), podIP };
      const shim = runningPrograms(this.self.machine).get(sandbox.pid);
      if (!shim) return { kind: 'waiting', why: 'Starting its containers' };
      return keepManagerRunning({ kube: this.kube, runtime, shim, pod, hostIP, podIP }, manager);
    }
    try {
      const stuck = await this.prepare(runtime, pod);
      if (stuck) return stuck;
      this.self.signal.throwIfAborted();
      runtime.run({ id, images, hostNetwork });
      this.self.disk.makeFolder(this.podFolder(id));
      return { kind: 'waiting', why: 'Starting its containers' };
    } catch (error) {
      this.self.complain(`Failed to create sandbox for pod ${qualifiedName(pod)}`, errorMessage(error));
      return { kind: 'waiting', why: errorMessage(error) };
    }
  }

  /** Containers end when their preStop sleep does, or are killed when the grace period runs out. */
  private async terminate(runtime: Cri, pod: KubeletPod): Promise<void> {
    const id = sandboxId(pod);
    const needs = Math.max(...pod.spec.containers.map(({ lifecycle }) => lifecycle?.preStop?.sleep?.seconds ?? 0));
    const grace = pod.metadata.deletionGracePeriodSeconds ?? 0;
    const since = this.endingSince.get(id) ?? Date.now();
    this.endingSince.set(id, since);
    if (runtime.sandboxes().has(id) && Date.now() < since + Math.min(needs, grace) * 1000) return;
    this.removeSandbox(runtime, id);
    if (!hasFinished(pod)) await this.report(pod, { kind: 'ended', exitCode: needs > grace ? KILLED_EXIT_CODE : 0 });
    await this.deleteNow(pod);
  }

  private removeSandbox(runtime: Cri, id: string): void {
    runtime.remove(id);
    this.self.disk.remove(this.podFolder(id));
    this.endingSince.delete(id);
  }

  private async report(pod: KubeletPod, state: PodState): Promise<void> {
    const status = statusFor(pod, state, this.node.address);
    const { name, resourceVersion } = pod.metadata;
    if (status) await this.collection(pod).patch(name, { metadata: { resourceVersion }, status }, 'status');
  }

  private async deleteNow(pod: KubeletPod): Promise<void> {
    const { name, uid, deletionGracePeriodSeconds } = pod.metadata;
    // With no grace left, only a finalizer can be holding it.
    if (deletionGracePeriodSeconds === 0) return;
    await this.collection(pod).delete(name, { gracePeriodSeconds: 0, preconditions: { uid } });
  }

  private podFolder(id: string): string {
    return win32.join(this.options.rootFolder, 'pods', id);
  }

  private collection(pod: KubeletPod) {
    return this.kube.of(KubeletPods, pod.metadata.namespace);
  }
}
