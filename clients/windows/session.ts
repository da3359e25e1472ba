import type { z } from 'zod';
import type { ManifestIdentity } from '../../model/desired-state/observation.js';
import { SshConnection, type SshTarget } from '../ssh/connection.js';
import type { PrivateKey } from '../ssh/private-key.js';
import { Inbox, type Missing, type Payload } from './inbox.js';
import { PowerShell, type Call } from './shell.js';

export interface SessionOptions {
  /** The host and cluster that this is expected to be. Only calls that change the host need it. */
  identity?: ManifestIdentity;
  signal?: AbortSignal;
}

/** A login to one host. It can reconnect, and then accepts only the host key that it saw first. */
export class HostSession {
  shell: PowerShell;

  private constructor(
    public ssh: SshConnection,
    private target: SshTarget,
    private readonly options: SessionOptions,
  ) {
    this.shell = new PowerShell(ssh, target.address);
  }

  static async open(target: SshTarget, options: SessionOptions): Promise<HostSession> {
    const ssh = await SshConnection.open(target, options.signal);
    return new HostSession(ssh, { ...target, hostKey: ssh.hostKey }, options);
  }

  get key(): PrivateKey {
    return this.target.key;
  }

  async reconnect(key = this.key): Promise<void> {
    this.ssh.close();
    this.target = { ...this.target, key };
    this.ssh = await SshConnection.open(this.target, this.options.signal);
    this.shell = new PowerShell(this.ssh, this.target.address);
  }

  /** Makes a call that changes the host, with the identity for the host to check. */
  change<T>(call: Call, schema: z.ZodType<T>): Promise<T> {
    const { identity } = this.options;
    if (!identity) throw new Error(`${call.operation} needs the host's identity`);
    return this.shell.call({ ...call, request: { ...call.request, identity } }, schema);
  }

  /** Uploads the files that the host lacks, and then makes the call that uses them. */
  async deliver<T extends Missing>(files: Payload[], tryInPlace: boolean, use: () => Promise<T>): Promise<T> {
    await this.shell.install();
    const inbox = new Inbox(this.ssh);
    await inbox.sendMissing(files, tryInPlace);
    return inbox.verifyAndResend(files, use);
  }
}
