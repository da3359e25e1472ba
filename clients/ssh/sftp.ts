import type { Client, SFTPWrapper } from 'ssh2';
import { CasementError, errorMessage } from '../../model/util/errors.js';
import type { Done, PendingCalls } from './pending-calls.js';
import { withWriteWindow } from './write-window.js';

const SFTP_TIMEOUT_MS = 60_000;
const UPLOAD_TIMEOUT_MS = 60 * 60_000;
const NO_SUCH_FILE = 2;

const sftpPath = (windowsPath: string) => `/${windowsPath.replaceAll('\\', '/')}`;

/** A host's files, by their Windows paths, over one SSH connection. */
export class Sftp {
  private shared?: Promise<SFTPWrapper>;

  constructor(
    private readonly client: Client,
    private readonly calls: PendingCalls,
    private readonly address: string,
  ) {}

  async exists(path: string): Promise<boolean> {
    return this.transfer<boolean>(`look for ${path}`, SFTP_TIMEOUT_MS, (sftp, done) => {
      sftp.stat(sftpPath(path), (error) => {
        if (error && (error as { code?: unknown }).code !== NO_SUCH_FILE) done(error);
        else done(null, !error);
      });
    });
  }

  read(path: string): Promise<Buffer> {
    return this.transfer<Buffer>(`read ${path}`, SFTP_TIMEOUT_MS, (sftp, done) => sftp.readFile(sftpPath(path), done));
  }

  async write(path: string, content: Buffer | { localPath: string }): Promise<void> {
    const [what, to] = [`write ${path}`, sftpPath(path)];
    if (!('localPath' in content))
      return this.transfer(what, UPLOAD_TIMEOUT_MS, (sftp, done) => sftp.writeFile(to, content, done));
    // A channel carries one 2 MiB window per round trip, so each large file gets its own channel.
    const own = await this.extraChannel();
    try {
      // fastPut keeps many writes in flight; a stream waits a round trip for each.
      await withWriteWindow((concurrency) =>
        this.transfer(what, UPLOAD_TIMEOUT_MS, (shared, done) =>
          (own?.sftp ?? shared).fastPut(content.localPath, to, { concurrency }, done),
        ),
      );
    } finally {
      await own?.close();
    }
  }

  /** Does not replace an existing file. */
  async rename(from: string, to: string): Promise<void> {
    await this.transfer(`rename ${from}`, SFTP_TIMEOUT_MS, (sftp, done) =>
      sftp.rename(sftpPath(from), sftpPath(to), done),
    );
  }

  async remove(path: string): Promise<void> {
    await this.transfer(`delete ${path}`, SFTP_TIMEOUT_MS, (sftp, done) => sftp.unlink(sftpPath(path), done));
  }

  private openChannel(): Promise<SFTPWrapper> {
    return this.calls.run<SFTPWrapper>(SFTP_TIMEOUT_MS, (done) => this.client.sftp(done));
  }

  private sharedChannel(): Promise<SFTPWrapper> {
    return (this.shared ??= this.openChannel());
  }

  /** Opens another SFTP channel. Returns `undefined` if the host allows no more. */
  private async extraChannel(): Promise<{ sftp: SFTPWrapper; close: () => Promise<unknown> } | undefined> {
    const [, opened] = await Promise.allSettled([this.sharedChannel(), this.openChannel()]);
    if (opened.status === 'rejected') return undefined;
    const sftp = opened.value;
    const closed = new Promise((resolve) => sftp.once('close', resolve));
    // Wait for the host to close it too. Until then it counts against MaxSessions, and could block a command.
    const close = () =>
      this.calls
        .run(SFTP_TIMEOUT_MS, (done) => {
          void closed.then(() => done());
          sftp.end();
        })
        .catch(() => undefined);
    return { sftp, close };
  }

  private async transfer<T>(what: string, timeoutMs: number, start: (sftp: SFTPWrapper, done: Done<T>) => void) {
    try {
      const sftp = await this.sharedChannel();
      return await this.calls.run<T>(timeoutMs, (done) => start(sftp, done));
    } catch (cause) {
      if (this.calls.endedBy) throw this.calls.endedBy;
      const remedy = 'Check that its disk has room and that sshd offers SFTP.';
      const message = `Cannot ${what} on ${this.address}: ${errorMessage(cause)}. ${remedy}`;
      throw new CasementError('TransferFailed', message);
    }
  }
}
