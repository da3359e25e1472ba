import { statSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Artifact } from '../../model/api/release.js';
import { containerdVersionIn, kubernetesVersionIn, programFault } from '../../model/release/programs.js';
import { urlUnder } from '../../model/release/sources.js';
import { CasementError } from '../../model/util/errors.js';
import { sha256 } from '../../model/util/hash.js';
import { readProgram } from './archive.js';
import { readChecksumList } from './checksum-file.js';
import { errorCode } from './request.js';

const REMEDY = "Copy /payload out of WMCO's image again, whole, as `podman cp CONTAINER:/payload .` does.";

/** Describes a file of WMCO's payload, with each path that it may have there, compressed or not. */
function file(fileName: string, ...folders: string[]) {
  const paths = folders.flatMap((folder) => [`${folder}${fileName}.tar.gz`, `${folder}${fileName}`]);
  return { name: fileName.replace(/\.exe$/, ''), fileName, paths };
}

const PAYLOAD_FILES = [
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

/** Reads WMCO's payload from `dir`, which is that folder or the image's root, and which workers find at `base`. */
export async function readPayload(dir: string, base: string) {
  const prefix = findPayload(dir);
  const fileUrl = (path: string) => pathToFileURL(join(dir, path)).href;
  const problems = new Set<string>();
  const noteProblem = (error: unknown) => {
    if (!(error instanceof CasementError)) throw error;
    problems.add(`  ${error.message}\n`);
    return undefined;
  };
  const list = `${prefix}sha256sum`;
  const findDigest = isPresent(dir, list) ? await readChecksumList(fileUrl(list)).catch(noteProblem) : undefined;

  const artifacts: Artifact[] = [];
  const versions: { kubernetes?: string; containerd?: string } = {};
  const unverified: string[] = [];
  async function add({ name, fileName, paths }: (typeof PAYLOAD_FILES)[number]) {
    const path = paths.map((one) => prefix + one).find((one) => isPresent(dir, one));
    if (!path)
      throw new CasementError('ArtifactMissing', `${prefix}${paths[1] ?? ''} is missing, and so is its .tar.gz.`);
    const digest = findDigest?.(fileName);
    const findFault = (content: Buffer) => {
      // With no digest, only the damage that shows can be found.
      if (!digest) return fileName.endsWith('.exe') || content.length === 0 ? programFault(content) : undefined;
      const actual = sha256(content);
      return actual === digest ? undefined : `has SHA-256 ${actual}, but sha256sum says ${digest}`;
    };
    const { pin, content } = await readProgram(fileUrl(path), fileName, findFault, path);
    artifacts.push({ name, url: urlUnder(base, path), ...pin });
    if (name === 'kubelet') versions.kubernetes = kubernetesVersionIn(content);
    if (name === 'containerd') versions.containerd = containerdVersionIn(content);
    if (!digest) unverified.push(fileName);
  }
  for (const one of PAYLOAD_FILES) await add(one).catch(noteProblem);
  if (problems.size === 0) return { artifacts, versions, unverified };
  const message = `The payload in ${dir} cannot be used:\n${[...problems].join('')}${REMEDY}`;
  throw new CasementError('PayloadDamaged', message);
}

/** Returns the relative path from `dir` to the payload folder. */
function findPayload(dir: string): string {
  for (const prefix of ['payload/', '']) {
    if (PAYLOAD_FILES.some(({ paths }) => paths.some((path) => isPresent(dir, prefix + path)))) return prefix;
  }
  const remedy = "Give the folder that has kube-node/ and containerd/ in it, or the root of WMCO's unpacked image.";
  throw new CasementError('Usage', `${dir} holds no WMCO payload. ${remedy}`);
}

/** An inaccessible file counts as present, so that reading it reports the real error. */
function isPresent(dir: string, path: string): boolean {
  try {
    statSync(join(dir, path));
    return true;
  } catch (error) {
    return !['ENOENT', 'ENOTDIR'].includes(errorCode(error));
  }
}
