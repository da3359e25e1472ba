import fs from 'node:fs';
import { win32 } from 'node:path';
import ssh2, { type Attributes, type FileEntry, type SFTPWrapper } from 'ssh2';
import { Win32Error, type Win32Reason } from './errors.js';
import { userVariables } from './installation.js';
import { formatSddl } from './sddl.js';
import type { System } from './system.js';
import type { Upload, UploadPiece } from './types.js';

const { OPEN_MODE, STATUS_CODE } = ssh2.utils.sftp;
const MAX_READ = 64 * 1024;
const PACKET_BYTES = 32 * 1024;
const WINDOW_BYTES = 64 * PACKET_BYTES;
const STATUS_OF: Partial<Record<Win32Reason, number>> = {
  fileNotFound: STATUS_CODE.NO_SUCH_FILE,
  pathNotFound: STATUS_CODE.NO_SUCH_FILE,
  accessDenied: STATUS_CODE.PERMISSION_DENIED,
};

interface Handle {
  descriptor?: number;
  unread?: FileEntry[];
  upload?: Upload;
  close(): void;
}

export interface SftpObserver {
  /** Awaited before each piece of a file is written. */
  beforeWrite(piece: UploadPiece): Promise<void>;
  uploaded(upload: Upload): void;
}

function toAttributes(stats: fs.Stats): Attributes {
  const seconds = (ms: number) => Math.floor(ms / 1000);
  const mode = (stats.mode & fs.constants.S_IFMT) | (stats.isDirectory() ? 0o700 : 0o600);
  return { mode, uid: 0, gid: 0, size: stats.size, atime: seconds(stats.atimeMs), mtime: seconds(stats.mtimeMs) };
}

interface ChannelInternals {
  incoming: { window: number };
  outgoing: { id: number; state: string };
  _protocol: { channelWindowAdjust(channel: number, bytes: number): void };
}

/**
 * OpenSSH gives a session's window back once more than three packets of it are used (channel_check_window). The library
 * waits until half is, which across a network would make this host half as fast as a real one.
 */
function reopenWindow(sftp: SFTPWrapper): void {
  const { incoming, outgoing, _protocol: protocol } = sftp as unknown as ChannelInternals;
  const used = WINDOW_BYTES - incoming.window;
  if (used <= 3 * PACKET_BYTES || outgoing.state !== 'open') return;
  incoming.window += used;
  protocol.channelWindowAdjust(outgoing.id, used);
}

/** One channel of Windows' sftp-server, where paths read `/C:/k/file`. */
export class SftpSession {
  private readonly handles = new Map<string, Handle>();
  private lastHandle = 0;
  private hasEnded = false;
  private writing = Promise.resolve();

  constructor(
    private readonly sftp: SFTPWrapper,
    private readonly system: System,
    private readonly observer: SftpObserver,
  ) {
    this.serveFiles();
    this.servePaths();
    sftp.on('error', () => this.end());
    // OpenSSH's client waits for the server to close the channel too.
    sftp.on('end', () => sftp.end());
  }

  /** What has been written so far stays on the drive. */
  end(): void {
    this.hasEnded = true;
    for (const key of this.handles.keys()) this.close(key);
  }

  private serveFiles(): void {
    const { sftp } = this;
    sftp.on('OPEN', (id, path, flags) => this.reply(id, () => this.give(id, this.open(this.resolvePath(path), flags))));
    sftp.on('CLOSE', (id, handle) => {
      this.writing = this.writing.then(() => this.confirm(id, () => this.close(handle.toString())));
    });
    sftp.on('FSTAT', (id, handle) =>
      this.reply(id, () => sftp.attrs(id, toAttributes(fs.fstatSync(this.fileDescriptor(handle))))),
    );
    sftp.on('FSETSTAT', (id, handle, { size }: Partial<Attributes>) =>
      this.confirm(id, () => size === undefined || fs.ftruncateSync(this.fileDescriptor(handle), size)),
    );
    sftp.on('WRITE', (id, handle, offset, data) => {
      this.writing = this.writing.then(() => this.write(id, handle, offset, data)).then(() => reopenWindow(sftp));
    });
    sftp.on('READ', (id, handle, offset, length) =>
      this.reply(id, () => {
        const buffer = Buffer.alloc(Math.min(length, MAX_READ));
        const count = fs.readSync(this.fileDescriptor(handle), buffer, 0, buffer.length, offset);
        if (count === 0) sftp.status(id, STATUS_CODE.EOF);
        else sftp.data(id, buffer.subarray(0, count));
      }),
    );
    sftp.on('READDIR', (id, handle) =>
      this.reply(id, () => {
        const entries = this.handles.get(handle.toString())?.unread?.splice(0, 100) ?? [];
        if (entries.length === 0) sftp.status(id, STATUS_CODE.EOF);
        else sftp.name(id, entries);
      }),
    );
  }

  private servePaths(): void {
    const { sftp } = this;
    const { files } = this.system;
    sftp.on('STAT', (id, path) => this.reply(id, () => sftp.attrs(id, this.stat(this.resolvePath(path), fs.statSync))));
    sftp.on('LSTAT', (id, path) =>
      this.reply(id, () => sftp.attrs(id, this.stat(this.resolvePath(path), fs.lstatSync))),
    );
    sftp.on('SETSTAT', (id, path) => this.confirm(id, () => this.stat(this.resolvePath(path), fs.statSync)));
    sftp.on('MKDIR', (id, path) => this.confirm(id, () => files.makeFolder(this.resolvePath(path))));
    sftp.on('REMOVE', (id, path) => this.confirm(id, () => this.remove(this.resolvePath(path), 'folder')));
    sftp.on('RMDIR', (id, path) => this.confirm(id, () => this.remove(this.resolvePath(path), 'file')));
    sftp.on('RENAME', (id, from, to) =>
      this.confirm(id, () => files.move(this.resolvePath(from), this.resolvePath(to))),
    );
    sftp.on('OPENDIR', (id, path) =>
      this.reply(id, () => {
        const unread = files.list(this.resolvePath(path)).map((child) => {
          const filename = win32.basename(child);
          return { filename, longname: filename, attrs: this.stat(child, fs.lstatSync) };
        });
        this.give(id, { unread, close: () => undefined });
      }),
    );
    sftp.on('REALPATH', (id, path) =>
      this.reply(id, () => {
        const filename = `/${this.resolvePath(path || '.').replaceAll('\\', '/')}`;
        sftp.name(id, [{ filename, longname: filename, attrs: {} as Attributes }]);
      }),
    );
  }

  private async write(id: number, handle: Buffer, offset: number, data: Buffer): Promise<void> {
    const upload = this.handles.get(handle.toString())?.upload;
    if (upload) await this.observer.beforeWrite({ path: upload.path, offset, bytes: data.length });
    this.confirm(id, () => {
      if (!upload) throw new Win32Error('invalidParameter');
      this.system.files.demandSpace(upload.path);
      upload.bytes += fs.writeSync(this.fileDescriptor(handle), data, 0, data.length, offset);
    });
  }

  private resolvePath(given: string): string {
    return this.system.drive.fullPath(given.replace(/^\/?([a-z]:)\/?/i, '$1/'), userVariables(this.system).USERPROFILE);
  }

  private stat(path: string, stat: (real: string) => fs.Stats): Attributes {
    if (!this.system.drive.entryKind(path)) throw new Win32Error('fileNotFound', path);
    return toAttributes(stat(this.system.drive.realPath(path)));
  }

  private remove(path: string, refusedKind: 'file' | 'folder'): void {
    if (this.system.drive.entryKind(path) === refusedKind) throw new Win32Error('accessDenied', path);
    this.system.files.delete(path);
  }

  private open(path: string, flags: number): Handle {
    const { drive, files } = this.system;
    const writes = (flags & OPEN_MODE.WRITE) !== 0;
    const mayCreate = flags & OPEN_MODE.EXCL ? 'new' : 'ifMissing';
    const file = files.open(path, {
      access: writes ? ['write'] : ['read'],
      share: writes ? ['read'] : ['read', 'write'],
      create: flags & OPEN_MODE.CREAT ? mayCreate : 'never',
    });
    const { O_RDWR, O_RDONLY, O_TRUNC, O_APPEND } = fs.constants;
    const writeMode = O_RDWR | (flags & OPEN_MODE.TRUNC ? O_TRUNC : 0) | (flags & OPEN_MODE.APPEND ? O_APPEND : 0);
    const descriptor = fs.openSync(drive.realPath(file.path), writes ? writeMode : O_RDONLY);
    const upload = writes
      ? { path, bytes: 0, folderAcl: formatSddl(drive.acls.of(win32.dirname(file.path))) }
      : undefined;
    const close = () => {
      fs.closeSync(descriptor);
      file.close();
      if (upload) this.observer.uploaded(upload);
    };
    return { descriptor, upload, close };
  }

  private give(id: number, handle: Handle): void {
    const key = String(++this.lastHandle);
    this.handles.set(key, handle);
    this.sftp.handle(id, Buffer.from(key));
  }

  private fileDescriptor(handle: Buffer): number {
    const descriptor = this.handles.get(handle.toString())?.descriptor;
    if (descriptor === undefined) throw new Win32Error('invalidParameter');
    return descriptor;
  }

  private close(key: string): void {
    this.handles.get(key)?.close();
    this.handles.delete(key);
  }

  private confirm(id: number, action: () => unknown): void {
    this.reply(id, () => {
      action();
      this.sftp.status(id, STATUS_CODE.OK);
    });
  }

  private reply(id: number, action: () => void): void {
    if (this.hasEnded) return;
    try {
      action();
    } catch (error) {
      const status = error instanceof Win32Error ? STATUS_OF[error.reason] : undefined;
      this.sftp.status(id, status ?? STATUS_CODE.FAILURE);
    }
  }
}
