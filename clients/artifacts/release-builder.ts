import type { Artifact } from '../../model/api/release.js';
import { hasCategory } from '../../model/contract/reasons/index.js';
import { copyUrls, type Download } from '../../model/release/sources.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import { readChecksum } from './checksum-file.js';
import { readUrl } from './source.js';
import { hashStream } from './store.js';

/**
 * Pins a download to its published checksum. With `copyBase`, a mirror's or folder's URL, the copy there is used,
 * and is also read in full: a bad copy is better found now than by a worker in the middle of a rollout.
 */
export async function pinDownload(download: Download, copyBase?: string): Promise<Artifact[]> {
  const { url, sha256 } = await (copyBase ? pinCopy(download, copyBase) : pinOfficial(download));
  return download.programs.map(({ name, member }) => ({ name, url, sha256, ...(member && { member }) }));
}

async function pinOfficial(download: Download) {
  try {
    return { url: download.url, sha256: await readChecksum(download.url, download.checksumFile) };
  } catch (error) {
    const remedy = isMissing(error)
      ? 'Check that this version has been released.'
      : 'Check the connection and HTTPS_PROXY; where the internet is closed, use --mirror or --from.';
    throw explainDownloadError(download, error, remedy);
  }
}

async function pinCopy(download: Download, base: string) {
  try {
    const { url, sha256 } = await findChecksum(download, base);
    const actual = await hashStream(readUrl(url));
    if (actual !== sha256) {
      throw new CasementError(
        'ChecksumMismatch',
        `${url} has SHA-256 ${actual}, but its checksum file says ${sha256}.`,
      );
    }
    return { url, sha256 };
  } catch (error) {
    const remedy =
      error instanceof CasementError && error.retryable
        ? 'Check the address, and that this machine may read it.'
        : `Copy ${download.url} and its ${download.checksumFile} file there, side by side.`;
    throw explainDownloadError(download, error, remedy);
  }
}

async function findChecksum(download: Download, base: string) {
  const misses: string[] = [];
  for (const url of copyUrls(download.url, base)) {
    try {
      return { url, sha256: await readChecksum(url, download.checksumFile) };
    } catch (error) {
      if (!isMissing(error)) throw error;
      misses.push(`  ${error.message}\n`);
    }
  }
  throw new CasementError('ArtifactMissing', `its checksum file was not found.\n${misses.join('')}`);
}

export const isMissing = (error: unknown) => hasReason(error, 'ArtifactMissing');

export function explainDownloadError(
  { programs }: Pick<Download, 'programs'>,
  error: unknown,
  remedy: string,
): unknown {
  if (!(error instanceof CasementError)) return error;
  const names = programs.map(({ name }) => name).join(' and ');
  const gap = error.message.endsWith('\n') ? '' : ' ';
  // A proxy's fault comes with a remedy of its own.
  const message = hasCategory(error.reason, 'proxy') ? error.message : `${error.message}${gap}${remedy}`;
  return new CasementError(error.reason, `${names}: ${message}`, { retryable: error.retryable });
}
