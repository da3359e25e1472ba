import { createHash, randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, readdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

/** A live download writes at least once a minute, so a file this idle belongs to a process that died. */
const ABANDONED_AFTER_MS = 60 * 60_000;
/** File times are coarse: a second write this soon after the first may leave them unchanged. */
const CLOCK_GRAIN_MS = 2000;

export interface StoredFile {
  path: string;
  sha256: string;
  size: number;
}

/** Stores files by SHA-256. Processes share the folder without locks, since racing writers write the same bytes. */
export class FileStore {
  /** Each file's inode, size and times when this process last hashed it. */
  private readonly verified = new Map<string, string>();
  private readonly filesDir: string;
  private readonly partialDir: string;

  constructor(dir: string) {
    this.filesDir = join(dir, 'sha256');
    this.partialDir = join(dir, 'partial');
  }

  /** Finds a file by its hash. Returns `undefined` if it is absent or damaged. */
  async find(sha256: string, signal: AbortSignal): Promise<StoredFile | undefined> {
    const path = join(this.filesDir, sha256);
    const stats = await stat(path).catch(() => undefined);
    if (!stats?.isFile()) return undefined;
    const fingerprint = [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join();
    if (this.verified.get(sha256) !== fingerprint) {
      const settled = Date.now() - stats.ctimeMs > CLOCK_GRAIN_MS;
      const content = createReadStream(path, { signal, highWaterMark: 2 ** 20 });
      const actual = await hashStream(content).catch(() => signal.throwIfAborted());
      if (actual !== sha256) return undefined;
      if (settled) this.verified.set(sha256, fingerprint);
    }
    return { path, sha256, size: stats.size };
  }

  /** Stores a file. It gets its final name only after `check` has accepted its hash. */
  async add(content: AsyncIterable<Buffer>, signal: AbortSignal, check?: (sha256: string) => void) {
    await mkdir(this.filesDir, { recursive: true });
    await mkdir(this.partialDir, { recursive: true });
    await this.removeAbandoned();
    const partial = join(this.partialDir, randomUUID());
    const hash = createHash('sha256');
    async function* hashed() {
      for await (const chunk of content) {
        hash.update(chunk);
        yield chunk;
      }
    }
    try {
      await writeFile(partial, hashed(), { signal });
      const sha256 = hash.digest('hex');
      check?.(sha256);
      const path = join(this.filesDir, sha256);
      await rename(partial, path);
      return { path, sha256, size: (await stat(path)).size } satisfies StoredFile;
    } finally {
      await rm(partial, { force: true });
    }
  }

  private async removeAbandoned(): Promise<void> {
    for (const name of await readdir(this.partialDir)) {
      const path = join(this.partialDir, name);
      const stats = await stat(path).catch(() => undefined);
      if (stats && Date.now() - stats.mtimeMs > ABANDONED_AFTER_MS) await rm(path, { force: true });
    }
  }
}

export async function hashStream(content: AsyncIterable<Buffer>): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of content) hash.update(chunk);
  return hash.digest('hex');
}
