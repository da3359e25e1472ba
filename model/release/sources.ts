import { posix } from 'node:path';
import { fullVersion, type ReleaseVersions } from './versions.js';

/** One file that a project publishes, and the programs in it. */
export interface Download {
  url: string;
  /** The name of the file beside it that holds its checksum. */
  checksumFile: string;
  programs: { name: string; member?: string }[];
}

function singleProgram(name: string, url: string, checksumFile = `${posix.basename(url)}.sha256`): Download {
  return { url, checksumFile, programs: [{ name }] };
}

export function officialDownloads({ kubernetesVersion, containerdVersion }: ReleaseVersions): Download[] {
  const kubernetesRelease = `https://dl.k8s.io/release/${kubernetesVersion}/bin/windows/amd64`;
  const containerdRelease = `https://github.com/containerd/containerd/releases/download/v${containerdVersion}`;
  const containerdArchive = `containerd-${containerdVersion}-windows-amd64.tar.gz`;
  return [
    ...['kubelet', 'kube-log-runner'].map((name) => singleProgram(name, `${kubernetesRelease}/${name}.exe`)),
    {
      url: `${containerdRelease}/${containerdArchive}`,
      checksumFile: `${containerdArchive}.sha256sum`,
      programs: ['containerd', 'containerd-shim-runhcs-v1'].map((name) => ({ name, member: `bin/${name}.exe` })),
    },
  ];
}

export function optionalDownloads(versions: { windowsExporter?: string; ecrCredentialProvider?: string }): Download[] {
  const downloads: Download[] = [];
  if (versions.windowsExporter !== undefined) {
    const version = fullVersion('--windows-exporter', versions.windowsExporter, '0.31.8');
    const folder = `https://github.com/prometheus-community/windows_exporter/releases/download/v${version}`;
    const url = `${folder}/windows_exporter-${version}-amd64.exe`;
    downloads.push(singleProgram('windows_exporter', url, 'sha256sums.txt'));
  }
  if (versions.ecrCredentialProvider !== undefined) {
    const version = fullVersion('--ecr-credential-provider', versions.ecrCredentialProvider, 'v1.36.2');
    const folder = `https://artifacts.k8s.io/binaries/cloud-provider-aws/v${version}/windows/amd64`;
    downloads.push(singleProgram('ecr-credential-provider', `${folder}/ecr-credential-provider-windows-amd64`));
  }
  return downloads;
}

export const urlUnder = (base: string, path: string) =>
  `${base.replace(/\/$/, '')}/${path.split('/').map(encodeURIComponent).join('/')}`;

/** Lists where a mirror or folder may keep a download. The bare name is last, as kubelet.exe's has no version. */
export function copyUrls(url: string, base: string): string[] {
  const { host, pathname } = new URL(url);
  const root = base.replace(/\/$/, '');
  return [`${root}${pathname}`, `${root}/${host}${pathname}`, `${root}/${posix.basename(url)}`];
}
