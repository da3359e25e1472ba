import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { PATHS } from '../../model/desired-state/paths.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import { sha256 } from '../../model/util/hash.js';
import type { SshConnection } from '../ssh/connection.js';
import { Inbox } from './inbox.js';
import { hasReply, readReply } from './reply.js';
import { MODULE, MODULE_SHA256, moduleCommand, PREPARE_COMMAND } from './scripts.js';

const MINUTE_MS = 60_000;
const LONGEST_INLINE_REQUEST = 400;
const MODULE_PATH = `${PATHS.store}\\${MODULE_SHA256}`;

export interface Call {
  operation: string;
  request?: object;
  /** Keeps the request off the command line, which every process listing and audit log shows. */
  secret?: boolean;
  timeoutMinutes?: number;
}

/** Runs Casement's PowerShell on one host: one start of powershell.exe a call, with one typed reply. */
export class PowerShell {
  private installed = false;

  constructor(
    private readonly ssh: SshConnection,
    private readonly address: string,
  ) {}

  async inline<T>(command: string, schema: z.ZodType<T>, timeoutMinutes = 5): Promise<T> {
    return readReply(this.address, await this.ssh.exec(command, timeoutMinutes * MINUTE_MS, hasReply), schema);
  }

  async call<T>(call: Call, schema: z.ZodType<T>): Promise<T> {
    try {
      return await this.callOnce(call, schema);
    } catch (error) {
      if (!hasReason(error, 'UploadDamaged')) throw error;
      // Nothing has run yet, so it is safe to upload the module and the request again.
      if (await this.ssh.files.exists(MODULE_PATH)) await this.ssh.files.remove(MODULE_PATH);
      this.installed = false;
      return this.callOnce(call, schema);
    }
  }

  /** Makes the protected folder, and puts this version's module in it. */
  async install(): Promise<void> {
    if (this.installed) return;
    const [hasModule, hasFolder] = await Promise.all([
      this.ssh.files.exists(MODULE_PATH),
      this.ssh.files.exists(PATHS.incoming),
    ]);
    if (!hasModule || !hasFolder) await this.prepare();
    if (!hasModule) await new Inbox(this.ssh).sendAs(MODULE_PATH, MODULE);
    this.installed = true;
  }

  /** Creates the folder, without the host's lock. A failure is retryable: an orphaned removal may be deleting it. */
  private async prepare(): Promise<void> {
    await this.inline(PREPARE_COMMAND, z.unknown()).catch((error: unknown) => {
      if (!hasReason(error, 'HostCommandFailed')) throw error;
      throw new CasementError(error.reason, error.message, { retryable: true });
    });
  }

  private async callOnce<T>({ operation, request = {}, secret, timeoutMinutes }: Call, schema: z.ZodType<T>) {
    await this.install();
    const json = Buffer.from(JSON.stringify(request));
    if (!secret && json.length <= LONGEST_INLINE_REQUEST) {
      return this.inline(moduleCommand({ operation, request }), schema, timeoutMinutes);
    }
    const file = `${randomUUID()}.json`;
    await this.ssh.files.write(`${PATHS.incoming}\\${file}`, json);
    return this.inline(moduleCommand({ operation, file, sha256: sha256(json) }), schema, timeoutMinutes);
  }
}
