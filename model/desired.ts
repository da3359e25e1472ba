import { win32 } from 'node:path';
import type { ClusterFacts } from './cluster-facts.js';
import { commandLine } from './command-line.js';
import { CONTAINERD_ARGUMENTS, containerdConfiguration } from './containerd.js';
import { CasementError } from './errors.js';
import { fingerprint, sha256 } from './hash.js';
import { KUBELET_PORT, kubeletArguments, kubeletConfiguration, type NodeAddress } from './kubelet.js';
import { PATHS } from './paths.js';
import type { Artifact, Release } from './release.js';
import { ancestry, directory, MANAGED_TAG, type FileResource, type Resource, type Target } from './resources.js';

export type Content = { text: string } | { artifact: Artifact };

export interface DesiredFile extends Omit<FileResource, 'sha256'> {
  content: Content;
}

type DesiredResource = Exclude<Resource, FileResource> | DesiredFile;

/** Computed without any download, so the hash of a file that comes out of an archive is not known yet. */
export interface Desired extends Omit<Target, 'resources'> {
  resources: DesiredResource[];
}

function textFile(name: string, text: string, restarts: string[]): DesiredFile {
  return { kind: 'file', name, source: sha256(text), text: true, restarts, content: { text } };
}

function program(name: string, release: Release, restarts: string[]): DesiredFile {
  const wanted = win32.basename(name, '.exe');
  const artifact = release.artifacts.find((candidate) => candidate.name === wanted);
  if (!artifact) throw new CasementError('InvalidRelease', `WindowsRelease ${release.name} has no artifact ${wanted}.`);
  const source = artifact.member ? `${artifact.sha256}/${artifact.member}` : artifact.sha256;
  return { kind: 'file', name, source, text: false, restarts, content: { artifact } };
}

function runtime(release: Release): DesiredResource[] {
  return [
    { kind: 'feature', name: 'Containers' },
    directory(PATHS.registries),
    directory(PATHS.containerdState, { protect: true, sweep: ['*'] }),
    directory(PATHS.containerdLogs, { protect: true, sweep: ['containerd*.log*'] }),
    program(PATHS.containerd, release, ['containerd']),
    program(PATHS.shim, release, ['containerd']),
    textFile(PATHS.containerdConfig, containerdConfiguration(release.containerdVersion), ['containerd']),
    { kind: 'defenderExclusion', name: PATHS.containerd },
    {
      kind: 'service',
      name: 'containerd',
      commandLine: commandLine([PATHS.containerd, ...CONTAINERD_ARGUMENTS]),
      description: `${MANAGED_TAG} container runtime`,
      dependsOn: [],
      programs: [PATHS.containerd],
      leftovers: [PATHS.shim],
      logFile: PATHS.containerdLog,
    },
  ];
}

/** The cluster's own DaemonSets fill these folders, so their contents are never drift. */
function podNetwork(): DesiredResource[] {
  return [
    directory(PATHS.cniBin, { protect: true, sweep: ['*.exe'] }),
    directory(PATHS.cniConfig, { protect: true, sweep: ['*.conf', '*.conflist', '*.json', '*kubeconfig*'] }),
    directory(PATHS.cniState, { protect: true, stale: ['*'] }),
  ];
}

function kubelet(cluster: ClusterFacts, release: Release, node: NodeAddress): DesiredResource[] {
  const logged = [PATHS.logRunner, `-log-file=${PATHS.kubeletLog}`];
  return [
    directory(PATHS.staticPods),
    // Containers reach their volumes under this folder as an ordinary user, so only the keys are locked away.
    directory(PATHS.kubeletRoot, { sweep: ['*'] }),
    directory(PATHS.kubeletCertificates, { protect: true, stale: ['kubelet*'] }),
    directory(PATHS.kubeletLogs, { protect: true, sweep: ['kubelet*.log*'] }),
    directory(PATHS.podLogs, { protect: true, sweep: ['*_*_*'] }),
    directory(PATHS.containerLogs, { protect: true, sweep: ['*_*_*.log'] }),
    program(PATHS.kubelet, release, ['kubelet']),
    program(PATHS.logRunner, release, ['kubelet']),
    textFile(PATHS.kubeletConfig, kubeletConfiguration(cluster), ['kubelet']),
    textFile(PATHS.kubeletCa, cluster.caBundle, ['kubelet']),
    { kind: 'firewallRule', name: 'Casement-kubelet', port: KUBELET_PORT },
    {
      kind: 'service',
      name: 'kubelet',
      commandLine: commandLine([...logged, PATHS.kubelet, ...kubeletArguments(node)]),
      description: `${MANAGED_TAG} kubelet`,
      dependsOn: ['containerd'],
      programs: [PATHS.kubelet],
      leftovers: [],
      logFile: PATHS.kubeletLog,
    },
  ];
}

/** Lists every folder above the others too, parents first, so that removal knows which ones Casement made. */
function withParents(resources: DesiredResource[]): DesiredResource[] {
  const declared = new Map(resources.filter(({ kind }) => kind === 'directory').map((folder) => [folder.name, folder]));
  const others = resources.filter(({ kind }) => kind !== 'directory');
  const files = others.filter(({ kind }) => kind === 'file');
  const paths = new Set([...declared.keys(), ...files.map(({ name }) => win32.dirname(name))].flatMap(ancestry));
  return [...[...paths].sort().map((path) => declared.get(path) ?? directory(path)), ...others];
}

export function desiredHost(cluster: ClusterFacts, release: Release, node: NodeAddress): Desired {
  const credentials = [PATHS.kubeconfig, PATHS.bootstrapKubeconfig].map((path) => win32.basename(path));
  const resources = withParents([
    directory(PATHS.k8s, { protect: true, stale: credentials }),
    ...runtime(release),
    ...podNetwork(),
    ...kubelet(cluster, release, node),
  ]);
  const { name, kubernetesVersion, containerdVersion } = release;
  const state = { release: name, kubernetesVersion, containerdVersion, resources };
  return { fingerprint: fingerprint(state), ...state };
}

/** Names the desired state of the fleet as a whole, apart from what differs between its hosts. */
export function fleetTarget(cluster: ClusterFacts, release: Release): string {
  return desiredHost(cluster, release, { nodeName: '', nodeIP: '' }).fingerprint;
}

export function filesOf({ resources }: Desired): DesiredFile[] {
  return resources.filter((resource) => resource.kind === 'file');
}

/** A file's hash, where it needs no download: either the source is the hash, or the host has had that member. */
export function knownHash(file: DesiredFile, committed: Target | null): string | undefined {
  if (!('artifact' in file.content && file.content.artifact.member)) return file.source;
  const files = committed?.resources.filter((resource) => resource.kind === 'file');
  return files?.find(({ source }) => source === file.source)?.sha256;
}

export function targetOf(desired: Desired, hashOf: (file: DesiredFile) => string): Target {
  const resources = desired.resources.map((resource): Resource => {
    if (resource.kind !== 'file') return resource;
    const { kind, name, source, text, restarts } = resource;
    return { kind, name, source, text, restarts, sha256: hashOf(resource) };
  });
  return { ...desired, resources };
}
