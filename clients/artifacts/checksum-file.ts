import { CasementError } from '../../model/errors.js';
import { fileNameOf } from '../../model/release-sources.js';
import { displayUrl, readUrl } from './source.js';

const MAX_BYTES = 1024 * 1024;
const DIGEST = /(?<![0-9a-z])[0-9a-f]{64}(?![0-9a-z])/i;

/** The SHA-256 that the checksum file at `url + suffix` gives for the file at `url`. */
export async function readChecksum(url: string, suffix: string): Promise<string> {
  const invalid = (what: string) => new CasementError('ChecksumInvalid', `${displayUrl(url + suffix)} ${what}.`);
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of readUrl(url + suffix)) {
    size += chunk.length;
    if (size > MAX_BYTES) throw invalid('is too big to be a checksum file');
    chunks.push(chunk);
  }
  const name = fileNameOf(url);
  const [digest, ...others] = digestsFor(name, Buffer.concat(chunks));
  if (!digest) throw invalid(`holds no SHA-256 for ${name}`);
  if (others.length > 0) throw invalid(`holds more than one SHA-256 for ${name}`);
  return digest;
}

/** Reads a bare digest, and any line with a digest and the file's name: sha256sum, openssl, Get-FileHash. */
export function digestsFor(fileName: string, content: Buffer): string[] {
  const digests = decode(content)
    .split(/[\r\n]+/)
    .flatMap((line) => {
      const digest = DIGEST.exec(line)?.[0];
      if (!digest || line.trim().startsWith('#')) return [];
      const words: string[] = line.toLowerCase().match(/[\w.+-]+/g) ?? [];
      // sha256sum calls its standard input "-".
      const bare = /^[\s*-]*$/.test(line.replace(digest, ''));
      return bare || words.includes(fileName.toLowerCase()) ? [digest.toLowerCase()] : [];
    });
  return [...new Set(digests)];
}

/** Windows PowerShell's `>` writes UTF-16. */
function decode(content: Buffer): string {
  const mark = content.toString('hex', 0, 2);
  const encoding = mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8';
  return new TextDecoder(encoding).decode(content);
}
