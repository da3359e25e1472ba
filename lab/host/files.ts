import fs from 'node:fs';
import { dirname, relative, win32 } from 'node:path';
import { USER_SID } from './acls.js';
import type { Access, Drive } from './drive.js';
import { Win32Error } from './errors.js';
import { isWithin, ROOT } from './paths.js';
import { type Descriptor, RIGHTS, SID } from './sddl.js';
import { sameText } from './text.js';

const EVERYONE = [SID.WD, SID.AU, SID.BU];
export const TOKENS = {
  system: [SID.SY, SID.BA, ...EVERYONE],
  administrator: [USER_SID, SID.BA, SID.NU, ...EVERYONE],
  user: [USER_SID, SID.NU, ...EVERYONE],
};

const RIGHT = { read: RIGHTS.CC, write: RIGHTS.DC, addFile: RIGHTS.DC, addFolder: RIGHTS.LC, delete: RIGHTS.SD };
const SHARE_ALL = ['read', 'write', 'delete'] as const;

export interface OpenOptions {
  access: readonly Access[];
  share: readonly Access[];
  create: 'never' | 'ifMissing' | 'new';
}

/** Windows' file operations, as one account may do them. Paths are full Windows paths. */
export class Files {
  constructor(
    readonly drive: Drive,
    private readonly token: readonly string[],
    private readonly options = { isSparedFullDisk: false },
  ) {}

  /** Makes the file if asked to, and keeps others out until `close`. */
  open(path: string, { access, share, create }: OpenOptions): { path: string; close: () => void } {
    const file = this.drive.followLinks(path);
    const kind = this.drive.entryKind(file);
    if (kind === 'folder') throw new Win32Error('accessDenied', path);
    if (kind && create === 'new') throw new Win32Error('fileExists', path);
    if (!kind && create === 'never') throw this.missing(file);
    if (!kind) this.create(file, RIGHT.addFile, (real) => fs.writeFileSync(real, ''));
    for (const one of access) this.demand(file, RIGHT[one]);
    return { path: file, close: this.drive.hold({ path: file, access, share }) };
  }

  /** Checks that the file could be read or written right now. */
  prepare(path: string, access: 'read' | 'write', share: readonly Access[] = ['read']): string {
    const file = this.open(path, { access: [access], share, create: access === 'read' ? 'never' : 'ifMissing' });
    file.close();
    return file.path;
  }

  read(path: string, share?: readonly Access[]): Buffer {
    return fs.readFileSync(this.drive.realPath(this.prepare(path, 'read', share)));
  }

  /** For a file that may be a program of real size. */
  readPieces(path: string, use: (piece: Buffer) => void): void {
    readInPieces(this.drive.realPath(this.prepare(path, 'read')), use);
  }

  write(path: string, content: string | Buffer, flag: 'w' | 'a' = 'w'): void {
    const real = this.drive.realPath(this.prepare(path, 'write'));
    if (flag === 'w') fs.truncateSync(real);
    if (content.length > 0) this.demandSpace(path);
    fs.appendFileSync(real, content);
  }

  /** A full disk still takes empty files and folders, which fit in NTFS's own table. The node's programs are spared. */
  demandSpace(path: string): void {
    if (this.drive.isFull && !this.options.isSparedFullDisk) throw new Win32Error('diskFull', path);
  }

  list(path: string): string[] {
    const folder = this.drive.followLinks(path);
    if (this.drive.entryKind(folder) !== 'folder') throw new Win32Error('pathNotFound', path);
    this.demand(folder, RIGHT.read);
    const names = fs.readdirSync(this.drive.realPath(folder));
    return names.sort((a, b) => a.localeCompare(b, 'en')).map((name) => win32.join(path, name));
  }

  makeFolder(path: string): void {
    this.create(this.resolveEntry(path), RIGHT.addFolder, (real) => fs.mkdirSync(real));
  }

  makeFolders(path: string): void {
    if (this.drive.entryKind(path) === 'folder') return;
    if (path !== ROOT) this.makeFolders(win32.dirname(path));
    this.makeFolder(path);
  }

  makeLink(path: string, target: string): void {
    const link = (real: string) => fs.symlinkSync(relative(dirname(real), this.drive.realPath(target)), real);
    this.create(this.resolveEntry(path), RIGHT.addFolder, link);
  }

  /** Deletes a file, an empty folder, or a link but not what it points to. */
  delete(path: string): void {
    const entry = this.existingEntry(path);
    this.demand(entry, RIGHT.delete);
    if (this.drive.isRunning(entry) || entry === ROOT) throw new Win32Error('accessDenied', path);
    this.drive.checkSharing({ path: entry, access: ['delete'], share: SHARE_ALL });
    const real = this.drive.realPath(entry);
    if (!this.isPlainFolder(entry)) fs.unlinkSync(real);
    else if (fs.readdirSync(real).length > 0) throw new Win32Error('folderNotEmpty', path);
    else fs.rmdirSync(real);
    this.drive.acls.removed(entry);
  }

  /** Deletes what it can, and gives the failures. */
  deleteTree(path: string): Win32Error[] {
    const failures: Win32Error[] = [];
    try {
      if (this.isPlainFolder(path)) failures.push(...this.list(path).flatMap((child) => this.deleteTree(child)));
      this.delete(path);
    } catch (error) {
      if (!(error instanceof Win32Error)) throw error;
      failures.push(error);
    }
    return failures;
  }

  /** Never replaces. The item keeps its ACL, and a running program keeps running. */
  move(source: string, destination: string): void {
    const from = this.existingEntry(source);
    const to = this.resolveEntry(destination);
    if (sameText(from, to)) return;
    this.demand(from, RIGHT.delete);
    this.drive.checkSharing({ path: from, access: ['delete'], share: SHARE_ALL });
    this.checkRoomFor(to, this.isPlainFolder(from) ? RIGHT.addFolder : RIGHT.addFile);
    const held = [...this.drive.openFiles].filter((open) => isWithin(open.path, from));
    if (isWithin(to, from) || held.some((open) => !sameText(open.path, from)))
      throw new Win32Error('accessDenied', source);
    this.drive.acls.moving(from, to);
    fs.renameSync(this.drive.realPath(from), this.drive.realPath(to));
    for (const open of held) open.path = to;
  }

  /** A new copy inherits its ACL; an overwritten file keeps its own. */
  copy(source: string, destination: string, overwrite: boolean): void {
    const real = this.drive.realPath(this.prepare(source, 'read', SHARE_ALL));
    if (!overwrite && this.drive.entryKind(destination)) throw new Win32Error('fileExists', destination);
    if (sameText(source, destination)) throw new Win32Error('sharingViolation', destination);
    this.demandSpace(destination);
    this.write(destination, '');
    readInPieces(real, (piece) => fs.appendFileSync(this.drive.realPath(destination), piece));
    const { atime, mtime } = fs.statSync(real);
    fs.utimesSync(this.drive.realPath(destination), atime, mtime);
  }

  /** ReplaceFile: the new content takes over the old file's name and ACL. */
  replace(source: string, destination: string, backup: string | undefined): void {
    this.prepare(source, 'read', []);
    const { dacl } = this.drive.acls.of(this.existingEntry(destination));
    if (backup === undefined) {
      if (this.drive.isRunning(destination)) throw new Win32Error('cannotRemoveReplaced', destination);
      this.delete(destination);
    } else {
      if (this.drive.entryKind(backup)) this.delete(backup);
      this.move(destination, backup);
    }
    this.move(source, destination);
    this.drive.acls.set(destination, { dacl });
  }

  readAcl(path: string): Required<Descriptor> {
    return this.drive.acls.of(this.existingEntry(path));
  }

  setAcl(path: string, descriptor: Descriptor): void {
    const entry = this.existingEntry(path);
    const { owner } = this.drive.acls.of(entry);
    if (!this.token.includes(owner)) this.demand(entry, RIGHTS.WD);
    const givesAway = (descriptor.owner ?? owner) !== owner;
    if (givesAway && !this.token.includes(SID.BA)) throw new Win32Error('accessDenied', path);
    this.drive.acls.set(entry, descriptor);
  }

  isPlainFolder(path: string): boolean {
    return this.drive.entryKind(path) === 'folder' && !this.drive.isLink(path);
  }

  /** Follows the links on the way to an item, but not the item itself. */
  private resolveEntry(path: string): string {
    return win32.join(this.drive.followLinks(win32.dirname(path)), win32.basename(path));
  }

  private existingEntry(path: string): string {
    if (!this.drive.entryKind(path)) throw this.missing(path);
    return this.resolveEntry(path);
  }

  private missing(path: string): Win32Error {
    return new Win32Error(
      this.drive.entryKind(win32.dirname(path)) === 'folder' ? 'fileNotFound' : 'pathNotFound',
      path,
    );
  }

  private checkRoomFor(path: string, right: number): void {
    if (this.drive.entryKind(path)) throw new Win32Error('alreadyExists', path);
    if (this.drive.entryKind(win32.dirname(path)) !== 'folder') throw new Win32Error('pathNotFound', path);
    this.demand(win32.dirname(path), right);
  }

  private create(path: string, right: number, make: (real: string) => void): void {
    this.checkRoomFor(path, right);
    const real = this.drive.realPath(path);
    make(real);
    this.drive.folder.handOver(real);
    this.drive.acls.created(path, this.token.includes(SID.BA) ? SID.BA : USER_SID);
  }

  private demand(path: string, right: number): void {
    if (!this.drive.acls.allows(path, this.token, right)) throw new Win32Error('accessDenied', path);
    // A test or a program may have put the file there behind the lab's back.
    if (right === RIGHT.write || right === RIGHT.read) this.drive.folder.handOver(this.drive.realPath(path));
  }
}

function readInPieces(real: string, use: (piece: Buffer) => void): void {
  const descriptor = fs.openSync(real, 'r');
  try {
    const buffer = Buffer.allocUnsafe(Math.min(fs.fstatSync(descriptor).size, 2 ** 20));
    for (let count; (count = fs.readSync(descriptor, buffer)) > 0;) use(buffer.subarray(0, count));
  } finally {
    fs.closeSync(descriptor);
  }
}
