import type { Artifact } from '../../model/api/release.js';
import { programFault } from '../../model/release/programs.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import { readProgram } from './program.js';
import { explainDownloadError, isMissing } from './release-builder.js';

const NAME = 'csi-proxy';

/** Pins the first of `urls` that exists by hashing it, because CSI Proxy publishes no program and no checksum. */
export async function pinCsiProxy(urls: string[]): Promise<Artifact> {
  const misses: string[] = [];
  for (const url of new Set(urls)) {
    try {
      return await pin(url);
    } catch (error) {
      if (!isMissing(error)) throw failure(withUrl(url, error), misses);
      misses.push(`  ${error.message}\n`);
    }
  }
  throw failure(new CasementError('ArtifactMissing', `it was not found.\n${misses.join('')}`), []);
}

async function pin(url: string): Promise<Artifact> {
  const { pin, content } = await readProgram(url, `${NAME}.exe`);
  const fault = programFault(content);
  if (fault) throw new CasementError('ArtifactDamaged', pin.member ? `holds a ${pin.member} that ${fault}` : fault);
  return { name: NAME, url, ...pin };
}

function withUrl(url: string, error: unknown): unknown {
  return hasReason(error, 'ArtifactDamaged') ? new CasementError(error.reason, `${url} ${error.message}.`) : error;
}

function failure(error: unknown, misses: string[]): unknown {
  const remedy = `Give --csi-proxy the path or URL of ${NAME}.exe, or of a .tar.gz that holds it.`;
  const elsewhere = misses.length > 0 ? ` Tried first:\n${misses.join('').trimEnd()}` : '';
  return explainDownloadError({ programs: [{ name: NAME }] }, error, remedy + elsewhere);
}
