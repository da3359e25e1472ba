import { createReadStream } from 'node:fs';
import { posix } from 'node:path';
import { PassThrough } from 'node:stream';
import { Parser, type ReadEntry } from 'tar';
import { CasementError } from '../../model/errors.js';

const FILE_TYPES = ['File', 'OldFile', 'ContiguousFile'];

/** Streams one regular file out of a tar archive, compressed or not. Nothing is unpacked under the archive's names. */
export async function* readMember(archivePath: string, member: string): AsyncGenerator<Buffer> {
  const content = new PassThrough();
  const fail = (message: string) => content.destroy(new CasementError('ArtifactMissing', message));
  let found = false;

  // The archive has passed its checksum, so how well it compresses is no cause for suspicion.
  const parser = new Parser({ strict: true, maxDecompressionRatio: Infinity });
  parser.on('entry', (entry: ReadEntry) => {
    if (found || !FILE_TYPES.includes(entry.type) || posix.normalize(entry.path) !== posix.normalize(member)) {
      entry.resume();
      return;
    }
    found = true;
    entry.pipe(content);
  });
  parser.on('error', (error: Error) => fail(`${member} cannot be read from it as a tar archive (${error.message}).`));
  parser.on('end', () => {
    if (!found) fail(`its archive has no file ${member}.`);
  });

  const archive = createReadStream(archivePath);
  archive.on('error', (error) => content.destroy(error)).pipe(parser);
  try {
    yield* content;
  } finally {
    archive.destroy();
  }
}
