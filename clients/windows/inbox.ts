import { randomUUID } from 'node:crypto';
import { PATHS } from '../../model/desired-state/paths.js';
import { CasementError } from '../../model/util/errors.js';
import { sha256 } from '../../model/util/hash.js';
import type { SshConnection } from '../ssh/connection.js';

const FILES_AT_ONCE = 4;

type Content = Buffer | { localPath: string };

/** Its content is asked for only if it is sent. */
interface Blob {
  sha256: string;
  content: () => Promise<Content>;
}

/** A file for the host, which is sent only if the host turns out not to have it. */
export interface Payload extends Blob {
  name: string;
}

/** The hashes of the files that a host has not got whole. */
export interface Missing {
  missing: string[];
}

export function payloadOf(name: string, content: Buffer): Payload {
  return { name, sha256: sha256(content), content: () => Promise.resolve(content) };
}

const distinct = (files: Payload[]) => [...new Map(files.map((file) => [file.sha256, file])).values()];

/** The folder on a host that uploads arrive in. The host checks a file's hash before any use. */
export class Inbox {
  constructor(
    private readonly ssh: SshConnection,
    private readonly folder: string = PATHS.incoming,
  ) {}

  /** Sends what the host plainly lacks. With `tryInPlace`, a file that is where it is to go may be the right one. */
  async sendLacking(files: Payload[], tryInPlace: boolean): Promise<void> {
    const hasIt = async (file: Payload) => {
      const copies = [PATHS.store, this.folder].map((folder) => `${folder}\\${file.sha256}`);
      const places = tryInPlace ? [...copies, file.name] : copies;
      return (await Promise.all(places.map((path) => this.ssh.exists(path)))).includes(true);
    };
    const blobs = distinct(files);
    const found = await Promise.all(blobs.map(hasIt));
    await this.send(blobs.filter((_, index) => !found[index]));
  }

  /** Lets the host verify, and sends once more what it then reports missing. */
  async untilWhole<T extends Missing>(files: Payload[], verify: () => Promise<T>): Promise<T> {
    const first = await verify();
    if (first.missing.length === 0) return first;
    await this.send(distinct(files).filter((file) => first.missing.includes(file.sha256)));
    const second = await verify();
    if (second.missing.length === 0) return second;
    const message = `Files keep arriving damaged on ${this.ssh.address}. Check its disk and virus scanner.`;
    throw new CasementError('TransferFailed', message);
  }

  /** Each is named by its hash. */
  async send(blobs: Blob[]): Promise<void> {
    const waiting = [...blobs];
    const sendInTurn = async () => {
      try {
        for (let blob = waiting.shift(); blob; blob = waiting.shift()) {
          await this.sendAs(`${this.folder}\\${blob.sha256}`, await blob.content());
        }
      } finally {
        waiting.length = 0;
      }
    };
    // After a failure each has to clear its own part away before the connection closes.
    const senders = Array.from({ length: FILES_AT_ONCE }, sendInTurn);
    await Promise.allSettled(senders);
    await Promise.all(senders);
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
