import fs from 'node:fs';
import { join, win32 } from 'node:path';
import { Acls } from './acls.js';
import { Win32Error } from './errors.js';
import { isWithin, ROOT } from './paths.js';
import type { SharedFolder } from './sandbox.js';
import { sameText } from './text.js';

export type Access = 'read' | 'write' | 'delete';

export interface OpenFile {
  path: string;
  access: readonly Access[];
  share: readonly Access[];
  /** A running program, which can be renamed though not deleted. */
  isImage?: boolean;
}

const MAX_LINKS = 32;

/** Drive C: as a folder of this machine: where a Windows path leads, what is open, and who may do what. */
export class Drive {
  readonly acls: Acls;
  readonly openFiles = new Set<OpenFile>();
  isFull = false;

  constructor(readonly folder: SharedFolder) {
    this.acls = new Acls((path) => this.entryKind(path) === 'folder');
  }

  /** Takes a Windows path or a real one. Gives it in full, spelt as it is on the drive. */
  fullPath(path: string, location = ROOT): string {
    const normal = this.normalize(path, location);
    const parts = normal.split('\\').slice(1).filter(Boolean);
    // Most paths are spelt rightly already.
    if (tryStat(join(this.folder.path, ...parts), fs.lstatSync)) return ROOT + parts.join('\\');
    let full = ROOT;
    let real = this.folder.path;
    for (const part of parts) {
      const name = spellingOnDisk(part, real);
      full = win32.join(full, name);
      real = join(real, name);
    }
    return full;
  }

  /** Like `fullPath`, but leaves the letter case alone. */
  normalize(path: string, location = ROOT): string {
    const bare = path.replace(/^(Microsoft\.PowerShell\.Core\\)?FileSystem::|^\\\\\?\\/i, '');
    const slashed = `${bare.replaceAll('\\', '/')}/`;
    const root = [this.folder.path, this.folder.alias].find((folder) => slashed.startsWith(`${folder}/`));
    const full = win32.resolve(location, root === undefined ? bare : ROOT + bare.slice(root.length));
    if (!isWithin(full, ROOT)) throw new Win32Error('pathNotFound', path);
    if (path === '' || /[<>:"|?*\p{Cc}]/u.test(full.slice(2))) throw new Win32Error('invalidName', path);
    return ROOT + full.slice(ROOT.length).replace(/[. ]+(?=\\|$)/g, '');
  }

  realPath(path: string): string {
    return this.below(this.folder.path, path);
  }

  /** Where the unprivileged PowerShell finds the same item. */
  scriptPath(path: string): string {
    return this.below(this.folder.alias, path);
  }

  /** Where a path ends up once links are followed, which must still be on the drive. */
  followLinks(path: string, hops = 0): string {
    if (path === ROOT) return ROOT;
    const direct = win32.join(this.followLinks(win32.dirname(path), hops), win32.basename(path));
    if (!this.isLink(direct)) return direct;
    if (hops > MAX_LINKS) throw new Win32Error('pathNotFound', path);
    const link = this.realPath(direct);
    const target = fs.readlinkSync(link);
    const real = target.startsWith('/') ? target : join(link, '..', target);
    if (!`${real}/`.startsWith(`${this.folder.path}/`)) throw new Win32Error('accessDenied', path);
    return this.followLinks(this.fullPath(real), hops + 1);
  }

  /** A link counts as what it points to, and a broken one as a file. */
  entryKind(path: string): 'file' | 'folder' | undefined {
    const real = this.realPath(path);
    if (!tryStat(real, fs.lstatSync)) return undefined;
    return tryStat(real, fs.statSync)?.isDirectory() ? 'folder' : 'file';
  }

  isLink(path: string): boolean {
    return tryStat(this.realPath(path), fs.lstatSync)?.isSymbolicLink() ?? false;
  }

  isRunning(path: string): boolean {
    return [...this.openFiles].some((open) => open.isImage && sameText(open.path, path));
  }

  /** Throws unless every open handle and this request put up with each other. */
  checkSharing({ path, access, share }: OpenFile): void {
    const isRefused = (wanted: readonly Access[], shared: readonly Access[]) =>
      wanted.some((one) => !shared.includes(one));
    for (const open of this.openFiles) {
      if (sameText(open.path, path) && (isRefused(access, open.share) || isRefused(open.access, share))) {
        throw new Win32Error('sharingViolation', path);
      }
    }
  }

  /** Gives the function that closes the file. */
  hold(file: OpenFile): () => void {
    this.checkSharing(file);
    this.openFiles.add(file);
    return () => this.openFiles.delete(file);
  }

  private below(root: string, path: string): string {
    return join(root, ...this.fullPath(path).split('\\').slice(1));
  }
}

function tryStat(real: string, stat: fs.StatSyncFn): fs.Stats | undefined {
  try {
    return stat(real, { throwIfNoEntry: false });
  } catch {
    return undefined; // A file in the middle of the path, or a loop of links.
  }
}

function spellingOnDisk(name: string, realFolder: string): string {
  if (tryStat(join(realFolder, name), fs.lstatSync) || !tryStat(realFolder, fs.statSync)?.isDirectory()) return name;
  return fs.readdirSync(realFolder).find((entry) => sameText(entry, name)) ?? name;
}
