import { createReadStream } from 'node:fs';
import { posix } from 'node:path';
import { PassThrough } from 'node:stream';
import { gunzipSync } from 'node:zlib';
import { Parser, type ReadEntry } from 'tar';
import { inMiB, LIMITS } from '../../model/api/limits.js';
import { CasementError, errorMessage, hasReason } from '../../model/util/errors.js';
import { sha256 } from '../../model/util/hash.js';
import { errorCode } from './request.js';
import { readWhole } from './source.js';

const FILE_TYPES = ['File', 'OldFile', 'ContiguousFile'];
const GZIP_MAGIC = '1f8b';

type FaultFinder = (content: Buffer) => string | undefined;

/** Enforces the archive limits from the sizes in the headers, so that it refuses before it unpacks too much. */
function watchLimits(parser: Parser, refuse: (what: string) => void): void {
  let members = 0;
  let bytes = 0;
  function add(size: number): void {
    bytes += size;
    if (++members > LIMITS.archiveMembers) refuse(`has more than ${LIMITS.archiveMembers} members`);
    else if (bytes > LIMITS.unpackedBytes) refuse(`unpacks to more than ${inMiB(LIMITS.unpackedBytes)}`);
  }
  for (const event of ['entry', 'ignoredEntry']) parser.on(event, ({ size }: ReadEntry) => add(size));
  parser.on('meta', (text: string) => add(text.length));
}

/** Streams one regular file out of a tar archive, compressed or not. Nothing is unpacked under the archive's names. */
export async function* readMember(archivePath: string, member: string): AsyncGenerator<Buffer> {
  const content = new PassThrough();
  const fail = (message: string) => content.destroy(new CasementError('ArtifactMissing', message));
  const refuse = (what: string) =>
    content.destroy(new CasementError('LimitExceeded', `its archive ${what}, which is the limit.`));
  let found = false;

  // The ratio is not limited, because the limits on size already guard against an archive that expands too far.
  const parser = new Parser({ strict: true, maxDecompressionRatio: Infinity });
  watchLimits(parser, (what) => found || refuse(what));
  parser.on('entry', (entry: ReadEntry) => {
    const matches = FILE_TYPES.includes(entry.type) && posix.normalize(entry.path) === posix.normalize(member);
    if (found || !matches) return entry.resume();
    found = true;
    if (entry.size > LIMITS.artifactBytes) refuse(`has a ${member} of more than ${inMiB(LIMITS.artifactBytes)}`);
    else entry.pipe(content);
  });
  parser.on('error', (error: Error) => fail(`${member} cannot be read from it as a tar archive (${error.message}).`));
  // Any amount of padding may follow the mark that ends the members.
  for (const event of ['eof', 'end']) parser.on(event, () => found || fail(`its archive has no file ${member}.`));

  const archive = createReadStream(archivePath);
  archive.on('error', (error) => content.destroy(error)).pipe(parser);
  try {
    yield* content;
  } finally {
    archive.destroy();
  }
}

const damaged = (what: string) => new CasementError('ArtifactDamaged', what);

/** Finds the one file of this name in a .tar.gz, in any folder. It reads to the end, where gzip keeps its checksum. */
export function findArchiveMember(archive: Buffer, fileName: string, maxBytes: number) {
  const found: { member: string; chunks: Buffer[] }[] = [];
  const pastLimit = (what: string) => damaged(`${what}, which is the limit`);
  // The parser is given plain tar, so anything that still expands was compressed twice.
  const parser = new Parser({ strict: true, maxDecompressionRatio: 1 });
  watchLimits(parser, (what) => {
    throw pastLimit(what);
  });
  parser.on('entry', (entry: ReadEntry) => {
    const chunks: Buffer[] = [];
    const matches = FILE_TYPES.includes(entry.type) && posix.basename(entry.path).toLowerCase() === fileName;
    if (!matches) return entry.resume();
    found.push({ member: posix.normalize(entry.path), chunks });
    entry.on('data', (chunk: Buffer) => chunks.push(chunk));
  });
  try {
    // With no listener for its errors, the parser throws them.
    parser.end(gunzipSync(archive, { maxOutputLength: maxBytes }));
  } catch (error) {
    if (error instanceof CasementError) throw error;
    if (errorCode(error) === 'ERR_BUFFER_TOO_LARGE') throw pastLimit(`unpacks to more than ${inMiB(maxBytes)}`);
    throw damaged(`cannot be read as a .tar.gz archive (${errorMessage(error)})`);
  }
  const [only, ...others] = found;
  if (!only) throw damaged(`holds no ${fileName}`);
  if (others.length > 0) throw damaged(`holds more than one ${fileName}: ${found.map((one) => one.member).join(', ')}`);
  return { member: only.member, content: Buffer.concat(only.chunks) };
}

/** Reads and checks a program, plain or from a .tar.gz. Returns its content, and what a release pins for the URL. */
export async function readProgram(url: string, fileName: string, findFault: FaultFinder, label = url) {
  try {
    const served = await readWhole(url, LIMITS.artifactBytes);
    if (!served) throw damaged(`is too big to be ${fileName}: the limit is ${inMiB(LIMITS.artifactBytes)}`);
    const isArchive = served.toString('hex', 0, 2) === GZIP_MAGIC || url.endsWith('.tar.gz');
    const unpacked = isArchive ? findArchiveMember(served, fileName, LIMITS.artifactBytes) : undefined;
    const content = unpacked?.content ?? served;
    const fault = findFault(content);
    if (fault) throw damaged(unpacked ? `holds a ${unpacked.member} that ${fault}` : fault);
    return { content, pin: { sha256: sha256(served), member: unpacked?.member } };
  } catch (error) {
    throw hasReason(error, 'ArtifactDamaged') ? damaged(`${label} ${error.message}.`) : error;
  }
}
