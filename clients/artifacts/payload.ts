import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Artifact } from '../../model/api/release.js';
import { PAYLOAD_FILES, type PayloadFile, type PayloadVersions } from '../../model/release/payload.js';
import { containerdVersionIn, kubernetesVersionIn, programFault } from '../../model/release/programs.js';
import { urlUnder } from '../../model/release/sources.js';
import { CasementError } from '../../model/util/errors.js';
import { sha256 } from '../../model/util/hash.js';
import { readChecksumList } from './checksum-file.js';
import { errorCode } from './failure.js';
import { readProgram } from './program.js';

const CHECKSUM_LIST = 'sha256sum';
const REMEDY = "Copy /payload out of WMCO's image again, whole, as `podman cp CONTAINER:/payload .` does.";

export interface WmcoPayload {
  artifacts: Artifact[];
  versions: PayloadVersions;
  /** The files for which the payload has no checksum. */
  unverified: string[];
}

/** Reads WMCO's payload from `dir`, which is that folder or the image's root, and which workers find at `base`. */
export async function readPayload(dir: string, base: string): Promise<WmcoPayload> {
  const prefix = await findPayload(dir);
  const problems = new Set<string>();
  const noteProblem = (path: string) => (error: unknown) => {
    if (!(error instanceof CasementError)) throw error;
    problems.add(error.reason === 'ArtifactDamaged' ? `${path} ${error.message}.` : error.message);
    return undefined;
  };
  const list = await firstPresent(dir, [prefix + CHECKSUM_LIST]);
  const findDigest = list ? await readChecksumList(fileUrl(dir, list)).catch(noteProblem(list)) : undefined;

  const payload: WmcoPayload = { artifacts: [], versions: {}, unverified: [] };
  for (const file of PAYLOAD_FILES) {
    const path = await firstPresent(dir, candidatePaths(file, prefix));
    if (!path) {
      problems.add(`${candidatePaths(file, prefix)[1] ?? ''} is missing, and so is its .tar.gz.`);
      continue;
    }
    const read = await readVerified(fileUrl(dir, path), file, findDigest).catch(noteProblem(path));
    if (!read) continue;
    payload.artifacts.push({ name: file.artifact, url: urlUnder(base, path), ...read.pin });
    Object.assign(payload.versions, versionsIn(file, read.content));
    if (!read.verified) payload.unverified.push(file.fileName);
  }
  if (problems.size === 0) return payload;
  const lines = [...problems].map((problem) => `  ${problem}\n`).join('');
  throw new CasementError('PayloadDamaged', `The payload in ${dir} cannot be used:\n${lines}${REMEDY}`);
}

async function readVerified(url: string, { fileName }: PayloadFile, findDigest?: (name: string) => string | undefined) {
  const { pin, content } = await readProgram(url, fileName);
  const expected = findDigest?.(fileName);
  const fault = expected ? mismatch(content, expected) : visibleFault(fileName, content);
  if (fault) throw new CasementError('ArtifactDamaged', pin.member ? `holds a file that ${fault}` : fault);
  return { pin, content, verified: expected !== undefined };
}

function mismatch(content: Buffer, expected: string): string | undefined {
  const actual = sha256(content);
  return actual === expected ? undefined : `has SHA-256 ${actual}, but ${CHECKSUM_LIST} says ${expected}`;
}

function visibleFault(fileName: string, content: Buffer): string | undefined {
  return fileName.endsWith('.exe') || content.length === 0 ? programFault(content) : undefined;
}

function versionsIn({ artifact }: PayloadFile, content: Buffer): PayloadVersions {
  if (artifact === 'kubelet') return { kubernetes: kubernetesVersionIn(content) };
  return artifact === 'containerd' ? { containerd: containerdVersionIn(content) } : {};
}

/** Returns the relative path from `dir` to the payload folder. */
async function findPayload(dir: string): Promise<string> {
  const pathsUnder = (prefix: string) => PAYLOAD_FILES.flatMap((file) => candidatePaths(file, prefix));
  for (const prefix of ['payload/', '']) {
    if (await firstPresent(dir, pathsUnder(prefix))) return prefix;
  }
  throw new CasementError(
    'Usage',
    `${dir} holds no WMCO payload. Give the folder that has kube-node/ and containerd/ in it, ` +
      "or the root of WMCO's unpacked image.",
  );
}

const candidatePaths = ({ paths }: PayloadFile, prefix: string) => paths.map((path) => prefix + path);

const fileUrl = (dir: string, path: string) => pathToFileURL(join(dir, path)).href;

/** Returns the first path that exists. An inaccessible file counts, so that reading it reports the real error. */
async function firstPresent(dir: string, paths: string[]): Promise<string | undefined> {
  for (const path of paths) {
    const isAbsent = (error: unknown) => ['ENOENT', 'ENOTDIR'].includes(errorCode(error));
    if (!(await stat(join(dir, path)).then(() => false, isAbsent))) return path;
  }
  return undefined;
}
