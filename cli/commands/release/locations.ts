// Checks the folders and URLs given to the release commands. No message repeats a URL, which may hold a password.

import { stat } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import { usageError } from '../../common/input.js';

export const looksLikeUrl = (text: string) => /^(file:|https?:|[a-z][a-z0-9+.-]+:\/\/)/i.test(text);

/** Returns the URL of a folder that must exist on this machine. */
export async function folderUrl(dir: string, errorMessage: string): Promise<string> {
  const stats = await stat(dir).catch(() => undefined);
  if (!stats?.isDirectory()) throw usageError(errorMessage);
  return pathToFileURL(dir).href;
}

/** Checks that a URL is safe to publish in a release. Returns `undefined` if it has none of the `protocols`. */
export function publicUrl(flag: string, text: string, protocols: string[]): string | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !protocols.includes(url.protocol) || (url.protocol === 'file:' && url.host)) return undefined;
  if (url.username || url.password || url.search || url.hash) {
    throw usageError(
      `${flag} must have no user, password, "?" or "#", since anyone who may read the release sees it. ` +
        'Allow anonymous downloads, or use a folder that every worker can read.',
    );
  }
  return `${url.protocol}//${url.host}${url.pathname}`;
}
