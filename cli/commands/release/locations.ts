// The folders and addresses that the release commands are given. No message repeats an address: it may hold a password.

import { stat } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import { usage } from '../../shared/input.js';

export const looksLikeUrl = (text: string) => /^(file:|https?:|[a-z][a-z0-9+.-]+:\/\/)/i.test(text);

/** The URL of a folder that must exist on this machine. */
export async function folderUrl(dir: string, complaint: string): Promise<string> {
  const stats = await stat(dir).catch(() => undefined);
  if (!stats?.isDirectory()) throw usage(complaint);
  return pathToFileURL(dir).href;
}

/** An address that may go into a release; nothing if it has none of the `protocols`. */
export function publicUrl(flag: string, text: string, protocols: string[]): string | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !protocols.includes(url.protocol) || (url.protocol === 'file:' && url.host)) return undefined;
  if (url.username || url.password || url.search || url.hash) {
    throw usage(
      `${flag} must have no user, password, "?" or "#", since anyone who may read the release sees it. ` +
        'Allow anonymous downloads, or use a folder that every worker can read.',
    );
  }
  return `${url.protocol}//${url.host}${url.pathname}`;
}
