// Puts files on a host by name, apart from any target. The manifest lists them, so removal deletes them.

import { win32 } from 'node:path';
import { PATHS } from '../../model/desired-state/paths.js';
import { ancestry, directory } from '../../model/desired-state/resources.js';
import { CasementError } from '../../model/util/errors.js';
import { MissingSchema, buildPayload, type Payload } from './inbox.js';
import type { HostSession } from './session.js';

/** Puts the files on the host, and deletes everything else in the folder `exclusive`. */
export async function putFiles(session: HostSession, files: Payload[], exclusive?: string): Promise<void> {
  const folders = [...files.map(({ name }) => win32.dirname(name)), ...(exclusive ? [exclusive] : [])];
  const request = {
    files: files.map(({ name, sha256 }) => ({ name, sha256 })),
    directories: [...new Set(folders.flatMap(ancestry))].sort().map((name) => directory(name)),
    exclusive,
  };
  await session.deliver(files, true, () => session.change({ operation: 'put', request }, MissingSchema));
}

export async function replaceFolder(session: HostSession, path: string, files: Record<string, Buffer>): Promise<void> {
  const folder = win32.resolve(path);
  const payloads = Object.entries(files).map(([name, content]) => buildPayload(win32.join(folder, name), content));
  const hasFileOutside = payloads.some(({ name }) => !name.startsWith(`${folder}\\`));
  const holdsStateFolder = `${PATHS.state}\\`.startsWith(win32.join(folder, '\\'));
  if (hasFileOutside || holdsStateFolder) {
    const message = `Cannot replace ${folder}: its files must lie inside it, and ${PATHS.state} must not.`;
    throw new CasementError('InvalidRequest', message);
  }
  await putFiles(session, payloads, folder);
}
