import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { PATHS } from '../../model/desired-state/paths.js';
import { sha256 } from '../../model/util/hash.js';
import type { SshConnection } from '../ssh/connection.js';

const FILES_AT_ONCE = 4;

type Content = Buffer | { localPath: string };

/** A file for the host. Its content is loaded and sent only if the host does not have it. */
export interface Payload {
  name: string;
  sha256: string;
  content: () => Promise<Content>;
}

export function buildPayload(name: string, content: Buffer): Payload {
  return { name, sha256: sha256(content), content: () => Promise.resolve(content) };
}

export const distinct = (files: Payload[]) => [...new Map(files.map((file) => [file.sha256, file])).values()];

/** The folder on a host that uploads arrive in. The host checks a file's hash before any use. */
export class Inbox {
  constructor(
    private readonly ssh: SshConnection,
    private readonly folder: string = PATHS.incoming,
  ) {}

  /** Uploads the files that the host lacks. With `tryInPlace`, it also skips a file whose destination exists. */
  async sendMissing(files: Payload[], tryInPlace: boolean): Promise<void> {
    const hasIt = async (file: Payload) => {
      const copies = [PATHS.store, this.folder].map((folder) => `${folder}\\${file.sha256}`);
      const places = tryInPlace ? [...copies, file.name] : copies;
      return (await Promise.all(places.map((path) => this.ssh.files.exists(path)))).includes(true);
    };
    const blobs = distinct(files);
    const found = await Promise.all(blobs.map(hasIt));
    await this.send(blobs.filter((_, index) => !found[index]));
  }

  /** Uploads the blobs, each under its hash. */
  async send(blobs: Omit<Payload, 'name'>[]): Promise<void> {
    const limit = pLimit({ concurrency: FILES_AT_ONCE, rejectOnClear: true });
    const sendOne = async (blob: Omit<Payload, 'name'>) => {
      try {
        await this.sendAs(`${this.folder}\\${blob.sha256}`, await blob.content());
      } catch (error) {
        limit.clearQueue();
        throw error;
      }
    };
    const uploads = blobs.map((blob) => limit(sendOne, blob));
    // After a failure, each upload in flight must delete its partial file before the connection closes.
    await Promise.allSettled(uploads);
    await Promise.all(uploads);
  }

  /** Uploads under a temporary name and then renames, so that `path` never holds a partial file. */
  async sendAs(path: string, content: Content): Promise<void> {
    const partial = `${this.folder}\\${randomUUID()}.part`;
    try {
      await this.ssh.files.write(partial, content);
      await this.ssh.files.rename(partial, path);
    } catch (error) {
      // Delete the partial file, or on a full disk each retry would leave less room for the node.
      await this.ssh.files.remove(partial).catch(() => undefined);
      throw error;
    }
  }
}
