import { win32 } from 'node:path';
import type { ProcessHandle } from '../host/program.js';
import { Cni } from './cni.js';
import type { ContainerdConfig, CriConfig, ImagesConfig } from './containerd-config.js';
import { IMAGES, passesReadiness } from './images.js';
import { kubeProxyState } from './overlay/kube-proxy.js';
import { perMachine, type Process } from './process.js';
import { pullImage, type Pull } from './registries/pull.js';
import { BUNDLE_FILE, findShim, parseSandboxId } from './shim.js';

export interface SandboxSpec {
  id: string;
  images: string[];
  hostNetwork: boolean;
}

/** Each machine's named pipes. */
export const pipes = perMachine<string, Cri>();

/** Takes `\\.\pipe\name` in either slash. */
export function pipeName(address: string): string | undefined {
  return /^[\\/]{2}\.[\\/]pipe[\\/](.+)$/i.exec(address)?.[1]?.toLowerCase();
}

/** What containerd offers the kubelet. A sandbox runs for as long as its shim's process does. */
export class Cri {
  readonly network: Cni;
  readonly version: string;
  readonly images: ImagesConfig;

  constructor(
    private readonly self: Process,
    private readonly daemon: ContainerdConfig,
    private readonly config: CriConfig,
  ) {
    this.network = new Cni(self, config);
    this.version = self.identity.version;
    this.images = daemon.images;
  }

  serving(): boolean {
    return !this.self.signal.aborted && !this.self.context.killed.aborted;
  }

  /** Includes those that an earlier containerd started. */
  sandboxes(): Map<string, ProcessHandle> {
    const shims = this.self.machine.processes().flatMap((process) => {
      const id = parseSandboxId(process.args);
      return id === undefined ? [] : [[id, process] as const];
    });
    return new Map(shims);
  }

  /** Reads the registry's files afresh, as the real one does for each pull. */
  pull(image: string): Promise<Pull> {
    return pullImage(this.self, this.images.configPath, image);
  }

  /** Whether kube-proxy works here, so that Service addresses lead somewhere. */
  routesServices(): boolean {
    const { disk, machine } = this.self;
    const bundles = [...this.sandboxes().keys()].map((id) => win32.join(this.bundle(id), BUNDLE_FILE));
    const runs = bundles.some((file) => disk.isFile(file) && disk.read(file).includes(IMAGES.kubeProxy));
    return runs ? passesReadiness(machine, IMAGES.kubeProxy) : kubeProxyState({ machine }).serving;
  }

  run(sandbox: SandboxSpec): void {
    const { disk, machine, context } = this.self;
    const shim = findShim(this.self, this.config);
    if (!sandbox.hostNetwork) this.network.attach(sandbox.id);
    const bundle = this.bundle(sandbox.id);
    disk.write(win32.join(bundle, BUNDLE_FILE), JSON.stringify(sandbox.images));
    const where = ['-namespace', 'k8s.io', '-address', this.daemon.address, '-publish-binary', context.path];
    machine.spawn(shim, [...where, '-bundle', bundle, '-id', sandbox.id]);
  }

  remove(id: string): void {
    this.sandboxes().get(id)?.kill();
    this.network.detach(id);
    this.self.disk.remove(this.bundle(id));
  }

  private bundle(id: string): string {
    return win32.join(this.daemon.state, 'io.containerd.runtime.v2.task', 'k8s.io', id);
  }
}
