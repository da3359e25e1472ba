import { win32 } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { Platform } from '../../model/api/settings-spec.js';
import { bootRange, BootSchema, isSameBoot, type Boot } from '../../model/desired-state/boot.js';
import { commandLine } from '../../model/desired-state/command-line.js';
import { pauseImageIn } from '../../model/desired-state/components/containerd.js';
import {
  FactsSchema,
  ObservationSchema,
  StoredTargetsSchema,
  type Facts,
  type Identity,
  type Observation,
  type StoredTargets,
} from '../../model/desired-state/observation.js';
import { PATHS } from '../../model/desired-state/paths.js';
import {
  ancestry,
  directory,
  featuresOf,
  type DesiredResource,
  type Layers,
  type Resource,
  type Target,
} from '../../model/desired-state/resources.js';
import { PlatformFactsSchema, type PlatformFacts } from '../../model/platforms/platforms.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import { parseJson } from '../../model/util/json.js';
import { decodeText, redactTokens } from '../../model/util/text.js';
import { ServiceHealthSchema, type ServiceHealth } from '../../model/verification/service-health.js';
import { SshConnection, type SshTarget } from '../ssh/connection.js';
import type { PrivateKey } from '../ssh/private-key.js';
import { withForeignFiles } from './foreign-files.js';
import { Inbox, payloadOf, type Missing, type Payload } from './inbox.js';
import { tidyHostText } from './reply.js';
import { MODULE_SHA256, platformCommand, PROBE_COMMAND } from './scripts.js';
import { PowerShell, type Call } from './shell.js';

const REBOOT_POLL_MS = 1000;
const RESTART_COMMAND = 'shutdown.exe /r /f /t 0';
const RESTART_TIMEOUT_MS = 60_000;

const MissingSchema = z.object({ missing: z.array(z.string()) });
const StagedSchema = MissingSchema.extend({ observed: ObservationSchema.nullable() });
const ConfiguredSchema = MissingSchema.extend({ warning: z.string() });
const AppliedSchema = z.object({
  started: z.array(z.string()),
  starts: z.array(z.object({ name: z.string(), at: z.number() })),
  containersEndedAt: z.number(),
});
const FeaturesSchema = z.object({ restartNeeded: z.boolean(), boot: BootSchema });

const LogsSchema = z.object({
  logs: z.array(z.object({ service: z.string(), path: z.string(), lines: z.array(z.string()) })),
});

const OutputSchema = z.object({ exitCode: z.int(), stdout: z.string(), stderr: z.string() });

/** The services that this call started; and, since the last commit, when each was started and containers were ended. */
export type Applied = z.infer<typeof AppliedSchema>;

type Features = z.infer<typeof FeaturesSchema>;

/**
 * One Windows host. Each method is at most one start of PowerShell, and safe to repeat. A call that changes the host
 * needs its identity, which the host checks, under a lock of its own, before it does anything.
 */
export class WindowsHost {
  private shell: PowerShell;

  private constructor(
    private ssh: SshConnection,
    private target: SshTarget,
    private readonly options: { identity?: Identity; signal?: AbortSignal },
  ) {
    this.shell = new PowerShell(ssh, target.address);
  }

  static async connect(target: SshTarget, options: { identity?: Identity; signal?: AbortSignal } = {}) {
    const ssh = await SshConnection.open(target, options.signal);
    return new WindowsHost(ssh, { ...target, hostKey: ssh.hostKey }, options);
  }

  /** The IPv4 address at which the host was reached. */
  get address(): string {
    return this.ssh.remoteAddress;
  }

  get hostKey(): string {
    return this.ssh.hostKey;
  }

  /** Of the key that logged in. */
  get keyFingerprint(): string {
    return this.target.key.fingerprint;
  }

  logInWith(key: PrivateKey): Promise<void> {
    this.target = { ...this.target, key };
    return this.reconnect();
  }

  /** Adds the wanted public key beside the earlier ones, or in their place. True if an earlier one is left. */
  authorize(keys: { wanted: string; earlier: string[]; withdraw: boolean }): Promise<boolean> {
    return this.change({ operation: 'authorize', request: keys }, z.boolean());
  }

  platformFacts(platform: Platform): Promise<PlatformFacts> {
    return this.shell.inline(platformCommand(platform), PlatformFactsSchema);
  }

  /** The state of resources that no manifest lists. */
  survey(resources: Resource[]): Promise<Observation> {
    return this.shell.call({ operation: 'inspect', request: { resources } }, ObservationSchema);
  }

  facts(): Promise<Facts> {
    return this.shell.inline(PROBE_COMMAND, FactsSchema);
  }

  /** With the DNS suffix, if there is one. */
  async hostname(): Promise<string> {
    const { hostname, dnsSuffix } = await this.facts();
    return dnsSuffix ? `${hostname}.${dnsSuffix}` : hostname;
  }

  /** Also looks for the owner's files in the way of `wanted`. Leaves no trace on a host that Casement has not changed. */
  async inspect(wanted: DesiredResource[] = []): Promise<Observation> {
    const observed = (await this.ssh.exists(PATHS.manifest))
      ? await this.shell.call({ operation: 'inspect' }, ObservationSchema)
      : { facts: await this.facts(), manifest: null, states: [] };
    return withForeignFiles(this.ssh, observed, wanted);
  }

  /** Which services run, and since when. It hashes no file, and does not wait for the host's lock. */
  serviceHealth(): Promise<ServiceHealth> {
    return this.shell.call({ operation: 'health' }, ServiceHealthSchema);
  }

  /** Read as a file, with no start of PowerShell. */
  async targets(): Promise<StoredTargets> {
    const targets = parseJson(StoredTargetsSchema, decodeText(await this.ssh.read(PATHS.manifest)));
    if (targets) return targets;
    const message = `On ${this.target.address}, ${PATHS.manifest} cannot be read. Delete it, and provision the host again.`;
    throw new CasementError('ManifestDamaged', message);
  }

  /** The one in containerd's configuration. */
  async pauseImage(): Promise<string | undefined> {
    return pauseImageIn(decodeText(await this.ssh.read(PATHS.containerdConfig)));
  }

  async fileExists(path: string, expectedSha256?: string): Promise<boolean> {
    if (!(await this.ssh.exists(path))) return false;
    if (expectedSha256 === undefined) return true;
    return (await this.shell.call({ operation: 'hash', request: { path } }, z.string())) === expectedSha256;
  }

  /** The last lines of each service's log. */
  async logTails(): Promise<string> {
    return tidyHostText(await this.shell.call({ operation: 'logs' }, z.string()));
  }

  /** The end of each service's log, and of the config daemon's. */
  async logs(lines: number): Promise<z.infer<typeof LogsSchema>['logs']> {
    if (!(await this.ssh.exists(PATHS.manifest))) return [];
    const { logs } = await this.shell.call({ operation: 'readLogs', request: { lines } }, LogsSchema);
    return logs.map((log) => ({
      ...log,
      lines: log.lines.map((line) => redactTokens(line).replace(/[^\P{Cc}\t]/gu, ' ')),
    }));
  }

  /** Puts a target's files in the host's store and makes its folders, while the node goes on serving. */
  async stage(target: Target, files: Payload[]): Promise<Observation> {
    const isNew = !(await this.ssh.exists(PATHS.manifest));
    const call = { operation: 'stage', request: { target, module: MODULE_SHA256 }, timeoutMinutes: 15 };
    const { observed } = await this.deliver(files, isNew, () => this.change(call, StagedSchema));
    return ObservationSchema.parse(observed);
  }

  /** For a host that runs nothing yet: enables its features while its files travel. `bootstrap` verifies those. */
  async prepare(target: Target, files: Payload[]): Promise<Features> {
    await this.shell.install();
    const call = { operation: 'prepare', request: { target, features: featuresOf(target) }, timeoutMinutes: 45 };
    const both = [this.change(call, FeaturesSchema), new Inbox(this.ssh).sendLacking(files, false)] as const;
    // Neither is left running on the host when the other fails.
    await Promise.allSettled(both);
    return (await Promise.all(both))[0];
  }

  /**
   * Only after a call on this connection has said that a restart is due. No connection outlasts a boot, so that call's
   * checks still hold, and PowerShell need not start again. Whether it worked shows only in the boot time.
   */
  async restartNow(): Promise<void> {
    await this.ssh.exec(RESTART_COMMAND, RESTART_TIMEOUT_MS, () => false).catch(() => undefined);
  }

  /**
   * Installs the config daemon with the rest of the live layer, and deletes those of WMCO's services that `retire` names.
   * The host keeps the files of `previous` until the next such call.
   */
  configureDaemon(
    layer: Layers,
    files: Payload[],
    retire: string[] = [],
    previous?: Layers,
  ): Promise<{ warning: string }> {
    const call = { operation: 'configure', request: { target: layer, retire, previous }, timeoutMinutes: 15 };
    return this.deliver(files, false, () => this.change(call, ConfiguredSchema));
  }

  /** Keeps the config daemon back until the next commit, or for this long. */
  async holdDaemon(minutes: number): Promise<void> {
    await this.change({ operation: 'hold', request: { minutes } }, z.unknown());
  }

  /** With a target, it also clears the machine variables that this does not want, which may need a restart too. */
  enableFeatures(features: string[], target?: Target) {
    return this.change({ operation: 'features', request: { features, target }, timeoutMinutes: 45 }, FeaturesSchema);
  }

  /** Does nothing once that boot has ended. The restart may cut off the reply. */
  async requestReboot(boot: Boot): Promise<void> {
    await this.change({ operation: 'reboot', request: bootRange(boot) }, z.unknown());
  }

  /** Restarts the host once, and returns with a new connection when its boot time has changed. */
  async rebootAndReconnect(timeoutMs: number): Promise<void> {
    const boot = await this.facts();
    for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(REBOOT_POLL_MS)) {
      try {
        await this.reconnect();
        if (!isSameBoot(boot, await this.facts())) return;
        await this.requestReboot(boot);
      } catch (error) {
        if (!mayBeRestarting(error)) throw error;
      }
    }
    throw new CasementError('RebootTimedOut', `${this.target.address} did not come back. Look at its console.`);
  }

  /** Switches to a staged target, or with `only` makes just those changes. */
  apply(target: Target, only?: string[]): Promise<Applied> {
    const call = { operation: 'apply', request: { target, only }, timeoutMinutes: 15 };
    return this.change(call, AppliedSchema);
  }

  /** Makes just these changes, none of which may cost a drain. */
  applyLive(target: Target, changes: string[]): Promise<Applied> {
    return this.apply(target, changes);
  }

  /** Like `apply`, for a node that starts afresh: earlier credentials and address leases go, and this kubeconfig comes. */
  bootstrap(target: Target, kubeconfig: string): Promise<Applied> {
    const request = { target, bootstrap: { path: PATHS.bootstrapKubeconfig, content: kubeconfig } };
    return this.change({ operation: 'apply', request, secret: true, timeoutMinutes: 15 }, AppliedSchema);
  }

  /**
   * Records the target as verified, and deletes the bootstrap kubeconfig and all else that is no longer needed, but for
   * the files of `previous`. Gives the host's time, in epoch milliseconds.
   */
  commit(
    whole: Target,
    { keepHold = false, previous }: { keepHold?: boolean; previous?: Target } = {},
  ): Promise<number> {
    const target = { ...whole, settings: undefined, resources: whole.resources.filter(({ live }) => !live) };
    const request = { target, previous, keepHold, discard: PATHS.bootstrapKubeconfig, module: MODULE_SHA256 };
    return this.change({ operation: 'commit', request }, z.number());
  }

  /** Deletes the files of the state before the last commit. */
  async dropPrevious(): Promise<void> {
    await this.change({ operation: 'dropPrevious', request: { module: MODULE_SHA256 } }, z.unknown());
  }

  async discardBootstrap(): Promise<void> {
    await this.change({ operation: 'discard', request: { discard: PATHS.bootstrapKubeconfig } }, z.unknown());
  }

  ensureFile(file: Payload): Promise<void> {
    return this.put([file]);
  }

  ensureContent(path: string, content: Buffer): Promise<void> {
    return this.put([payloadOf(path, content)]);
  }

  /** Leaves the folder with these files, named relative to it, and nothing else. */
  replaceDirectory(path: string, files: Record<string, Buffer>): Promise<void> {
    const folder = win32.resolve(path);
    const payloads = Object.entries(files).map(([name, content]) => payloadOf(win32.join(folder, name), content));
    if (
      payloads.some(({ name }) => !name.startsWith(`${folder}\\`)) ||
      `${PATHS.state}\\`.startsWith(win32.join(folder, '\\'))
    ) {
      const message = `Cannot replace ${folder}: its files must lie inside it, and ${PATHS.state} must not.`;
      return Promise.reject(new CasementError('InvalidRequest', message));
    }
    return this.put(payloads, folder);
  }

  /** Runs a program with exactly these arguments, and gives its own exit code under either default shell. */
  run(program: string, args: string[] = []) {
    return this.change({ operation: 'run', request: { program, arguments: commandLine(args) } }, OutputSchema);
  }

  /** Deletes the config daemon's task and Casement's services, and ends the containers that outlive them. */
  async removeServices(): Promise<void> {
    await this.change({ operation: 'removeServices', timeoutMinutes: 15 }, z.unknown());
  }

  /** Removes services, pod networks and all else that the manifest lists. */
  async removeFilesAndNetworks(): Promise<void> {
    if (await this.ssh.exists(PATHS.state)) await this.change({ operation: 'remove', timeoutMinutes: 30 }, z.unknown());
  }

  close(): void {
    this.ssh.close();
  }

  private async reconnect(): Promise<void> {
    this.close();
    this.ssh = await SshConnection.open(this.target, this.options.signal);
    this.shell = new PowerShell(this.ssh, this.target.address);
  }

  private async put(files: Payload[], exclusive?: string): Promise<void> {
    const folders = [...files.map(({ name }) => win32.dirname(name)), ...(exclusive ? [exclusive] : [])];
    const request = {
      files: files.map(({ name, sha256 }) => ({ name, sha256 })),
      directories: [...new Set(folders.flatMap(ancestry))].sort().map((name) => directory(name)),
      exclusive,
    };
    await this.deliver(files, true, () => this.change({ operation: 'put', request }, MissingSchema));
  }

  private async deliver<T extends Missing>(files: Payload[], tryInPlace: boolean, use: () => Promise<T>): Promise<T> {
    await this.shell.install();
    await new Inbox(this.ssh).sendLacking(files, tryInPlace);
    return new Inbox(this.ssh).untilWhole(files, use);
  }

  private change<T>(call: Call, schema: z.ZodType<T>): Promise<T> {
    const { identity } = this.options;
    if (!identity) throw new Error(`${call.operation} needs the host's identity`);
    return this.shell.call({ ...call, request: { ...call.request, identity } }, schema);
  }
}

/** The calls that stop a node's services. */
type Disruptive =
  | 'apply'
  | 'bootstrap'
  | 'requestReboot'
  | 'restartNow'
  | 'rebootAndReconnect'
  | 'removeServices'
  | 'removeFilesAndNetworks'
  | 'run';

/** A host whose node may have pods. Only `onDrainedHost` gives an activity the other calls. */
export type ServingHost = Omit<WindowsHost, Disruptive>;

/** While Windows goes down or comes up, any call may fail in any way. Only these mean something else. */
export function mayBeRestarting(error: unknown): boolean {
  return error instanceof CasementError && !hasReason(error, 'HostKeyMismatch', 'WrongHost', 'RebootFailed');
}
