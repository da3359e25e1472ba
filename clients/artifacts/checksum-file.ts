import { posix } from 'node:path';
import { inMiB, LIMITS } from '../../model/api/limits.js';
import { CasementError } from '../../model/util/errors.js';
import { decodeText, isNotText, NOT_TEXT } from '../../model/util/text.js';
import { displayUrl, readWhole } from './source.js';

const DIGEST = /(?<![0-9a-z])[0-9a-f]{64}(?![0-9a-z])/i;

/** Reads the SHA-256 of the file at `url` from the checksum file beside it. */
export async function readChecksum(url: string, checksumFile: string): Promise<string> {
  const checksumUrl = `${posix.dirname(url)}/${checksumFile}`;
  const name = posix.basename(url);
  const [digest, ...others] = digestsFor(name, await readChecksumFile(checksumUrl));
  if (!digest) throw invalid(checksumUrl, `holds no SHA-256 for ${name}`);
  if (others.length > 0) throw invalid(checksumUrl, `holds more than one SHA-256 for ${name}`);
  return digest;
}

/** Reads a list of digests, and returns a function that finds one by file name. A file need not be listed. */
export async function readChecksumList(url: string): Promise<(fileName: string) => string | undefined> {
  const lines = splitLines(await readChecksumFile(url));
  if (!lines.some((line) => DIGEST.test(line))) throw invalid(url, 'holds no SHA-256');
  return (fileName) => {
    const digests = new Set(lines.filter((line) => mentions(line, fileName)).map(digestIn));
    if (digests.has(undefined)) throw invalid(url, `has a line for ${fileName} with no SHA-256 in it`);
    if (digests.size > 1) throw invalid(url, `holds more than one SHA-256 for ${fileName}`);
    return [...digests][0];
  };
}

/** Reads a bare digest, and any line with a digest and the file's name: sha256sum, openssl, Get-FileHash. */
export function digestsFor(fileName: string, content: Buffer): string[] {
  // sha256sum calls its standard input "-".
  const isBare = (line: string) => /^[\s*-]*$/.test(line.replace(DIGEST, ''));
  const lines = splitLines(content).filter((line) => isBare(line) || mentions(line, fileName));
  return [...new Set(lines.flatMap((line) => digestIn(line) ?? []))];
}

async function readChecksumFile(url: string): Promise<Buffer> {
  const content = await readWhole(url, LIMITS.checksumFileBytes);
  if (!content) throw invalid(url, `is too big to be a checksum file: the limit is ${inMiB(LIMITS.checksumFileBytes)}`);
  if (isNotText(decodeText(content))) throw invalid(url, NOT_TEXT);
  return content;
}

const invalid = (url: string, what: string) => new CasementError('ChecksumInvalid', `${displayUrl(url)} ${what}.`);

const digestIn = (line: string) => DIGEST.exec(line)?.[0].toLowerCase();

function mentions(line: string, fileName: string): boolean {
  const words = line.toLowerCase().split(/[^\w.+-]+/);
  return words.includes(fileName.toLowerCase());
}

function splitLines(content: Buffer): string[] {
  return decodeText(content)
    .split('\n')
    .filter((line) => !line.trim().startsWith('#'));
}
