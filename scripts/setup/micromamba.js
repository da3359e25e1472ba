import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

const RELEASE_URL = 'https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0';
const DOWNLOAD_TIMEOUT_MS = 5 * 60_000;
const REMEDY = 'Install micromamba, mamba or conda, then run `npm run setup`.';

/** @type {Partial<Record<NodeJS.Architecture, string>>} */
const PLATFORMS = { x64: 'linux-64', arm64: 'linux-aarch64', ppc64: 'linux-ppc64le' };

/**
 * Takes micromamba from its makers' release, or from the copy of that release at CASEMENT_MICROMAMBA_URL.
 * Nothing is written until the checksum holds.
 * @param {string} folder
 */
export async function downloadMicromamba(folder) {
  const platform = PLATFORMS[process.arch];
  if (!platform) throw new Error(`micromamba has no release for ${process.arch}. ${REMEDY}`);
  const release = (process.env.CASEMENT_MICROMAMBA_URL || RELEASE_URL).replace(/\/+$/, '');
  const url = `${release}/micromamba-${platform}`;
  console.error(`► Downloading ${url}`);

  const published = /^[0-9a-f]{64}\b/i.exec((await download(`${url}.sha256`)).toString().trim())?.[0].toLowerCase();
  if (!published) throw new Error(`${url}.sha256 holds no checksum. ${REMEDY}`);
  const program = await download(url);
  const actual = createHash('sha256').update(program).digest('hex');
  if (actual !== published) {
    throw new Error(`${url} has SHA-256 ${actual}, not the published ${published}, so it was not run. ${REMEDY}`);
  }

  const path = join(folder, 'micromamba');
  writeFileSync(path, program, { mode: 0o755 });
  return path;
}

/** @param {string} url */
async function download(url) {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) });
    const body = Buffer.from(await response.arrayBuffer());
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    return body;
  } catch (error) {
    // fetch says only "fetch failed"; the reason is in the cause.
    const reason = error instanceof Error && error.cause instanceof Error ? error.cause : error;
    const why = reason instanceof Error ? reason.message : String(reason);
    throw new Error(`${url} could not be downloaded (${why.trim()}). ${REMEDY}`, { cause: error });
  }
}
