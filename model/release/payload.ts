import { CasementError } from '../util/errors.js';
import { sha256 } from '../util/hash.js';
import { programFault } from './programs.js';
import { chooseVersions, type ReleaseVersions } from './sources.js';

/** Versions that were read from a payload's programs, or given as flags. */
export interface PayloadVersions {
  kubernetes?: string;
  containerd?: string;
}

/** Describes a file of WMCO's payload, with each path that it may have there, compressed or not. */
function file(fileName: string, ...folders: string[]) {
  const paths = folders.flatMap((folder) => [`${folder}${fileName}.tar.gz`, `${folder}${fileName}`]);
  return { name: fileName.replace(/\.exe$/, ''), fileName, paths };
}

export const PAYLOAD_FILES = [
  file('kubelet.exe', 'kube-node/'),
  file('kube-log-runner.exe', 'kube-node/'),
  file('kube-proxy.exe', 'kube-node/'),
  file('containerd.exe', 'containerd/'),
  file('containerd-shim-runhcs-v1.exe', 'containerd/'),
  file('hybrid-overlay-node.exe', ''),
  file('host-local.exe', 'cni/'),
  file('win-bridge.exe', 'cni/'),
  file('win-overlay.exe', 'cni/'),
  file('csi-proxy.exe', 'csi-proxy/'),
  // WMCO for OpenShift 4.16 and older keeps it at the top.
  file('windows_exporter.exe', 'windows-exporter/', ''),
  file('ecr-credential-provider.exe', ''),
  file('hns.psm1', 'powershell/'),
];

/** Checks a file against its digest. With no digest, it finds only the damage that shows. */
export function payloadFileFault(fileName: string, content: Buffer, digest?: string): string | undefined {
  if (!digest) return fileName.endsWith('.exe') || content.length === 0 ? programFault(content) : undefined;
  const actual = sha256(content);
  return actual === digest ? undefined : `has SHA-256 ${actual}, but sha256sum says ${digest}`;
}

const SOURCES = [
  { flag: 'kubernetes', program: 'kubelet.exe' },
  { flag: 'containerd', program: 'containerd.exe' },
] as const;

/** Chooses the release's versions. A flag overrides the version found in the program. */
export function payloadVersions(found: PayloadVersions, given: PayloadVersions): ReleaseVersions {
  const kubernetes = given.kubernetes ?? found.kubernetes;
  const containerd = given.containerd ?? found.containerd;
  if (kubernetes !== undefined && containerd !== undefined) return chooseVersions(kubernetes, containerd);
  const unknown = SOURCES.filter(({ flag }) => (given[flag] ?? found[flag]) === undefined);
  throw new CasementError(
    'Usage',
    `No version can be read from ${unknown.map(({ program }) => program).join(' or ')}. ` +
      `Give ${unknown.map(({ flag }) => `--${flag} VERSION`).join(' and ')}; ` +
      '`kubectl get nodes -o wide` shows the versions on a node that this WMCO built.',
  );
}

export function overrideWarnings(found: PayloadVersions, given: PayloadVersions): string[] {
  const numbers = (version: string) => /\d+\.\d+\.\d+/.exec(version)?.[0];
  return SOURCES.flatMap(({ flag, program }) => {
    const own = found[flag];
    const typed = given[flag];
    if (!own || !typed || numbers(own) === numbers(typed)) return [];
    return `${program} says that it is ${own}, but the release will say ${typed}, as --${flag} asks.`;
  });
}
