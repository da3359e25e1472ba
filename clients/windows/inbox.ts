import { randomUUID } from 'node:crypto';
import { PATHS } from '../../model/paths.js';
import type { SshConnection } from '../ssh/connection.js';

export type Content = Buffer | { localPath: string };

/** Its content is asked for only if it is sent. */
export interface Blob {
  sha256: string;
  content: () => Promise<Content>;
}

/** The folder on a host that uploads arrive in. The host checks a file's hash before any use. */
export class Inbox {
  constructor(
    private readonly ssh: SshConnection,
    private readonly folder: string = PATHS.incoming,
  ) {}

  /** Each is named by its hash. */
  async send(blobs: Blob[]): Promise<void> {
    for (const blob of blobs) await this.sendAs(`${this.folder}\\${blob.sha256}`, await blob.content());
  }

  /** The name appears only once the whole file is there. */
  async sendAs(path: string, content: Content): Promise<void> {
    const partial = `${this.folder}\\${randomUUID()}.part`;
    try {
      await this.ssh.write(partial, content);
      await this.ssh.rename(partial, path);
    } catch (error) {
      // On a full disk, each try would otherwise leave less room for the node.
      await this.ssh.remove(partial).catch(() => undefined);
      throw error;
    }
  }
}
