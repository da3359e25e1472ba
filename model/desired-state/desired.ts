import { win32 } from 'node:path';
import { compareVersions } from '../api/versions.js';
import type { ClusterFacts } from '../kubernetes/cluster-facts.js';
import { hybridOverlay } from '../openshift/overlay.js';
import { platformResources, withDirectMetadata } from '../platforms/platforms.js';
import { fingerprint } from '../util/hash.js';
import { memoize, weakMemoize } from '../util/memoize.js';
import { csiProxy, ecrProvider, exporter } from './components/add-on-services.js';
import { containerdConfiguration } from './components/containerd.js';
import {
  KUBELET_PORT,
  kubeletArguments,
  kubeletConfiguration,
  logRunner,
  type NodeAddress,
} from './components/kubelet.js';
import { proxyEnvironment, proxyResources } from './components/proxy.js';
import { readBundle } from './components/trust.js';
import { PATHS } from './paths.js';
import {
  ancestry,
  CNI_STATE,
  directory,
  program,
  service,
  textFile,
  type DesiredFile,
  type DesiredResource,
  type HostResource,
  type Target,
} from './resources.js';
import type { Revision } from './revision.js';

interface DesiredResources {
  resources: DesiredResource[];
}

/** A host's desired state, computed without any download. Files inside archives therefore have no hash yet. */
export type DesiredHost = Omit<Target, 'resources'> & DesiredResources;

/** What the kubelet keeps in its root folder. The `_state` files are its managers' checkpoints. */
const KUBELET_STATE = [
  'pods',
  'pods-api',
  'pod-resources',
  'plugins',
  'plugins_registry',
  'device-plugins',
  'checkpoints',
  'image_manager',
  '*_manager_state',
  '*_pods_state',
];
/** A pod's log folder ends in its UID, and a container's log in its ID. Both start with hexadecimal digits. */
const ID_START = '[0-9a-f]'.repeat(8);

function runtime({ facts, release, settings }: Revision): DesiredResource[] {
  const configuration = containerdConfiguration(release.containerdVersion, settings.pauseImage, !!facts.overlay);
  const flags = ['--config', PATHS.containerdConfig, '--log-file', PATHS.containerdLog, '--run-service'];
  return [
    { kind: 'feature', name: 'Containers' },
    directory(PATHS.registries),
    directory(PATHS.containerdState, { protect: true, sweep: ['io.containerd.*'] }),
    program(PATHS.containerd, release, ['containerd']),
    program(PATHS.shim, release, ['containerd']),
    textFile(PATHS.containerdConfig, configuration, ['containerd']),
    { kind: 'defenderExclusion', name: PATHS.containerd },
    ...service('containerd', 'container runtime', [PATHS.containerd, ...flags], {
      dependsOn: [],
      programs: [PATHS.containerd],
      leftovers: [PATHS.shim],
      logFile: PATHS.containerdLog,
      ...proxyEnvironment(settings.proxy),
    }),
  ];
}

/** DaemonSets fill these folders, so their contents are never drift. Removal spares files added after the join. */
const POD_NETWORK = [
  directory(PATHS.cniBin, { protect: true, sweep: ['*.exe'] }),
  directory(PATHS.cniConfig, { protect: true, sweep: ['*.conf', '*.conflist', '*.json', '*kubeconfig*'] }),
  CNI_STATE,
];

/**
 * Lists the CAs that sign the API server's client certificate. Other signers in OpenShift's bundle are left out,
 * because one of them is renewed under a new name every two weeks.
 */
function apiServerSigners({ kubeletClientCa, caBundle }: ClusterFacts): string[] {
  const { subjects } = readBundle(kubeletClientCa ?? caBundle);
  const own = subjects.filter((subject) => subject.includes('kube-apiserver-to-kubelet-signer'));
  return own.length > 0 ? own : subjects;
}

/**
 * Lists what the kubelet reads only at start. Before 1.36 it reloads its client CA, but keeps asking clients for the CA
 * subjects that it started with.
 */
function loadedAtStart({ release, facts, settings: { cloudConfig } }: Revision) {
  const reloads = compareVersions(release.kubernetesVersion, '1.36.0') >= 0;
  const subjects = reloads ? [] : apiServerSigners(facts).map(fingerprint).sort();
  const loadsAtStart = [...subjects, ...(cloudConfig ? [cloudConfig.hash] : [])];
  return loadsAtStart.length > 0 ? { loadsAtStart } : {};
}

function kubelet(revision: Revision, node: NodeAddress): DesiredResource[] {
  const { facts, release, settings } = revision;
  const command = [...logRunner(PATHS.kubeletLog, revision), PATHS.kubelet, ...kubeletArguments(revision, node)];
  const dated = ['kubelet-client-2*.pem', 'kubelet-server-2*.pem'];
  return [
    directory(PATHS.staticPods),
    // Containers reach their volumes under this folder as an ordinary user, so only the key folder is protected.
    directory(PATHS.kubeletRoot, { sweep: KUBELET_STATE }),
    directory(PATHS.kubeletCertificates, { protect: true, stale: ['kubelet*'], dated }),
    directory(PATHS.podLogs, { protect: true, sweep: [`*_*_${ID_START}*`] }),
    directory(PATHS.containerLogs, { protect: true, sweep: [`*_*_*-${ID_START}*.log`] }),
    program(PATHS.kubelet, release, ['kubelet']),
    program(PATHS.logRunner, release, ['kubelet']),
    textFile(PATHS.kubeletConfig, kubeletConfiguration(facts, settings.kubelet), ['kubelet']),
    ...ecrProvider(release, settings),
    { kind: 'firewallRule', name: 'Casement-kubelet', port: KUBELET_PORT },
    ...service('kubelet', 'kubelet', command, {
      dependsOn: ['containerd'],
      programs: [PATHS.kubelet],
      leftovers: [],
      logFile: PATHS.kubeletLog,
      ...proxyEnvironment(settings.proxy),
      ...loadedAtStart(revision),
    }),
  ];
}

/** Adds every ancestor folder, parents first, so that removal knows which folders Casement created. */
function withParents(resources: DesiredResource[]): DesiredResource[] {
  const declared = new Map(resources.filter(({ kind }) => kind === 'directory').map((folder) => [folder.name, folder]));
  const others = resources.filter(({ kind }) => kind !== 'directory');
  const files = others.filter(({ kind }) => kind === 'file');
  const paths = new Set([...declared.keys(), ...files.map(({ name }) => win32.dirname(name))].flatMap(ancestry));
  return [...[...paths].sort().map((path) => declared.get(path) ?? directory(path)), ...others];
}

export function desiredHost(given: Revision, node: NodeAddress): DesiredHost {
  const revision = { ...given, settings: withDirectMetadata(given.settings) };
  const { release, settings } = revision;
  const { overlay } = revision.facts;
  const credentials = [PATHS.kubeconfig, PATHS.bootstrapKubeconfig].map((path) => win32.basename(path));
  const resources = withParents([
    directory(PATHS.k8s, { protect: true, stale: credentials }),
    ...proxyResources(settings.proxy),
    ...runtime(revision),
    ...kubelet(revision, node),
    ...(overlay ? hybridOverlay(revision, node, overlay.serviceNetwork) : POD_NETWORK),
    ...platformResources({ platform: settings.platform, machine: node.machine }),
    ...csiProxy(release),
    ...exporter(release, settings),
  ]);
  const { name, kubernetesVersion, containerdVersion } = release;
  const state = { release: name, kubernetesVersion, containerdVersion, platform: settings.platform, resources };
  return { fingerprint: fingerprint(state), ...state };
}

/**
 * Caches fingerprints by a revision's content, because each step reads the revision's objects again. Only the
 * fingerprints are kept, not each host's desired state.
 */
const fingerprintsByContent = memoize<string, Map<string, string>>(() => new Map());
const contentFingerprint = weakMemoize((part: object) => fingerprint(part));

function cachedFingerprint({ release, facts, settings }: Revision, key: string, compute: () => string): string {
  const known = fingerprintsByContent([release, facts, settings].map(contentFingerprint).join());
  const answer = known.get(key) ?? compute();
  known.set(key, answer);
  return answer;
}

export function nodeFingerprint(revision: Revision, node: NodeAddress): string {
  const key = [node.nodeName, node.nodeIP, node.machine].join();
  return cachedFingerprint(revision, key, () => desiredHost(revision, node).fingerprint);
}

/**
 * Fingerprints the desired state that all hosts share. It ignores `loadsAtStart`: if a rotated CA counted as a new
 * rollout, it would lift a halt and void an approval.
 */
export function fleetFingerprint(revision: Revision): string {
  return cachedFingerprint(revision, 'fleet', () => {
    const desired = desiredHost(revision, { nodeName: '', nodeIP: '' });
    const resources = desired.resources.map((resource) => ({ ...resource, loadsAtStart: undefined }));
    return fingerprint({ ...desired, fingerprint: undefined, resources });
  });
}

export function listDesiredFiles({ resources }: DesiredResources): DesiredFile[] {
  return resources.filter((resource) => resource.kind === 'file');
}

/** Returns a file's hash if that needs no download. An archive member's is known only if the host already has it. */
export function knownHash(file: DesiredFile, committed: Target | null): string | undefined {
  if (!('artifact' in file.content && file.content.artifact.member)) return file.source;
  const files = committed?.resources.filter((resource) => resource.kind === 'file');
  return files?.find(({ source }) => source === file.source)?.sha256;
}

/** Turns a desired state into a target by replacing each file's content with its hash. */
export function resolveTarget<T extends DesiredResources>(desired: T, getHash: (file: DesiredFile) => string) {
  const resources = desired.resources.map((resource): HostResource => {
    if (resource.kind !== 'file') return resource;
    const { kind, name, source, text, restarts, live, logsInTo } = resource;
    return { kind, name, source, text, restarts, sha256: getHash(resource), live, logsInTo };
  });
  const rest: Omit<T, 'resources'> = desired;
  return { ...rest, resources };
}
