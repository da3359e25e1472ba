import { inMiB, LIMITS } from '../../model/api/limits.js';
import { CasementError } from '../../model/util/errors.js';
import { sha256 } from '../../model/util/hash.js';
import { findArchiveMember, isGzip } from './archive.js';
import { readWhole } from './source.js';

export interface Program {
  /** What a release says about the file that the URL serves. */
  pin: { sha256: string; member?: string };
  /** The program itself, out of its archive. */
  content: Buffer;
}

/** Reads a program, plain or from a .tar.gz. The caller puts the file's name before an ArtifactDamaged message. */
export async function readProgram(url: string, fileName: string): Promise<Program> {
  const served = await readWhole(url, LIMITS.artifactBytes);
  if (!served)
    throw new CasementError(
      'ArtifactDamaged',
      `is too big to be ${fileName}: the limit is ${inMiB(LIMITS.artifactBytes)}`,
    );
  const pin = { sha256: sha256(served) };
  if (!isGzip(served) && !url.endsWith('.tar.gz')) return { pin, content: served };
  const { member, content } = findArchiveMember(served, fileName, LIMITS.artifactBytes);
  return { pin: { ...pin, member }, content };
}
