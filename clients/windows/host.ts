import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { bootRange, BootSchema, isSameBoot, type Boot } from '../../model/desired-state/boot.js';
import { commandLine } from '../../model/desired-state/command-line.js';
import { ObservationSchema, type Observation } from '../../model/desired-state/observation.js';
import { PATHS } from '../../model/desired-state/paths.js';
import { listFeatures, type Layers, type Target } from '../../model/desired-state/resources.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import type { SshTarget } from '../ssh/connection.js';
import type { PrivateKey } from '../ssh/private-key.js';
import { WindowsHostReader } from './host-reader.js';
import { Inbox, MissingSchema, buildPayload, type Payload } from './inbox.js';
import { putFiles, replaceFolder } from './loose-files.js';
import { MODULE_SHA256 } from './scripts.js';
import { HostSession, type SessionOptions } from './session.js';

const REBOOT_POLL_MS = 1000;
const RESTART_COMMAND = 'shutdown.exe /r /f /t 0';
const RESTART_TIMEOUT_MS = 60_000;

const StagedSchema = MissingSchema.extend({ observed: ObservationSchema.nullable() });
const ConfiguredSchema = MissingSchema.extend({ warning: z.string(), unchecked: z.string() });
const AppliedSchema = z.object({
  started: z.array(z.string()),
  starts: z.array(z.object({ name: z.string(), at: z.number() })),
  containersEndedAt: z.number(),
});
const FeaturesSchema = z.object({ restartNeeded: z.boolean(), boot: BootSchema });

const OutputSchema = z.object({ exitCode: z.int(), stdout: z.string(), stderr: z.string() });

/** The services that this call started, and the times of service starts and container stops since the last commit. */
export type Applied = z.infer<typeof AppliedSchema>;

type Features = z.infer<typeof FeaturesSchema>;

/**
 * One Windows host, with the calls that change it. Each is at most one start of PowerShell, and safe to repeat.
 * The host checks the session's identity, under a lock of its own, before it does anything.
 */
export class WindowsHost extends WindowsHostReader {
  static async connect(target: SshTarget, options: SessionOptions = {}): Promise<WindowsHost> {
    return new WindowsHost(await HostSession.open(target, options));
  }

  logInWith(key: PrivateKey): Promise<void> {
    return this.session.reconnect(key);
  }

  /** Authorizes the wanted key, and with `withdraw` removes earlier ones. Returns true if an earlier one remains. */
  authorize(keys: { wanted: string; earlier: string[]; withdraw: boolean }): Promise<boolean> {
    return this.session.change({ operation: 'authorize', request: keys }, z.boolean());
  }

  /** Puts a target's files in the host's store and makes its folders, while the node goes on serving. */
  async stage(target: Target, files: Payload[]): Promise<Observation> {
    const isNew = !(await this.session.ssh.files.exists(PATHS.manifest));
    const call = { operation: 'stage', request: { target, module: MODULE_SHA256 }, timeoutMinutes: 15 };
    const { observed } = await this.session.deliver(files, isNew, () => this.session.change(call, StagedSchema));
    return ObservationSchema.parse(observed);
  }

  /** Enables a new host's Windows features while its files upload. `bootstrap` verifies the files later. */
  async prepare(target: Target, files: Payload[]): Promise<Features> {
    await this.session.shell.install();
    const call = { operation: 'prepare', request: { target, features: listFeatures(target) }, timeoutMinutes: 45 };
    const both = [
      this.session.change(call, FeaturesSchema),
      new Inbox(this.session.ssh).sendMissing(files, false),
    ] as const;
    // Wait for both, so that neither is left running on the host when the other fails.
    await Promise.allSettled(both);
    return (await Promise.all(both))[0];
  }

  /**
   * Restarts Windows without starting PowerShell. Call it only after a call on this connection said that a restart is
   * due: no connection survives a boot, so that call's checks still hold. Only the boot time shows if it worked.
   */
  async restartNow(): Promise<void> {
    await this.session.ssh.exec(RESTART_COMMAND, RESTART_TIMEOUT_MS, () => false).catch(() => undefined);
  }

  /**
   * Installs the config daemon with the rest of the live layer, and deletes those of WMCO's services that `retire` names.
   * The host keeps the files of `previous` until the next such call. `unchecked` names the registries that did not
   * answer, whose new logins are not written.
   */
  configureDaemon(
    layer: Layers,
    files: Payload[],
    retire: string[] = [],
    previous?: Layers,
  ): Promise<{ warning: string; unchecked: string }> {
    const call = { operation: 'configure', request: { target: layer, retire, previous }, timeoutMinutes: 15 };
    return this.session.deliver(files, false, () => this.session.change(call, ConfiguredSchema));
  }

  /** Pauses the config daemon until the next commit, or for this many minutes. */
  async holdDaemon(minutes: number): Promise<void> {
    await this.session.change({ operation: 'hold', request: { minutes } }, z.unknown());
  }

  /** Enables Windows features. With a target, it also clears unwanted machine variables, which may need a restart. */
  enableFeatures(features: string[], target?: Target) {
    return this.session.change(
      { operation: 'features', request: { features, target }, timeoutMinutes: 45 },
      FeaturesSchema,
    );
  }

  /** Restarts the host, unless it has restarted since `boot`. The restart may cut off the reply. */
  async requestReboot(boot: Boot): Promise<void> {
    await this.session.change({ operation: 'reboot', request: bootRange(boot) }, z.unknown());
  }

  /** Restarts the host once, and returns with a new connection when its boot time has changed. */
  async rebootAndReconnect(timeoutMs: number): Promise<void> {
    const boot = await this.facts();
    for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(REBOOT_POLL_MS)) {
      try {
        await this.session.reconnect();
        if (!isSameBoot(boot, await this.facts())) return;
        await this.requestReboot(boot);
      } catch (error) {
        if (!mayBeRestarting(error)) throw error;
      }
    }
    throw new CasementError('RebootTimedOut', `${this.session.ssh.address} did not come back. Look at its console.`);
  }

  /** Switches to a staged target, or with `only` makes just those changes. */
  apply(target: Target, only?: string[]): Promise<Applied> {
    const call = { operation: 'apply', request: { target, only }, timeoutMinutes: 15 };
    return this.session.change(call, AppliedSchema);
  }

  /** Makes only these changes, none of which may need a drain. */
  applyLive(target: Target, changes: string[]): Promise<Applied> {
    return this.apply(target, changes);
  }

  /** Like `apply`, for a new node. It deletes old credentials and IP leases, and writes the bootstrap kubeconfig. */
  bootstrap(target: Target, kubeconfig: string): Promise<Applied> {
    const request = { target, bootstrap: { path: PATHS.bootstrapKubeconfig, content: kubeconfig } };
    return this.session.change({ operation: 'apply', request, secret: true, timeoutMinutes: 15 }, AppliedSchema);
  }

  /**
   * Records the target as verified. Deletes the bootstrap kubeconfig and everything else that is no longer needed,
   * except the files of `previous`. Returns the host's time, in epoch milliseconds.
   */
  commit(
    whole: Target,
    { keepHold = false, previous }: { keepHold?: boolean; previous?: Target } = {},
  ): Promise<number> {
    const target = { ...whole, settings: undefined, resources: whole.resources.filter(({ live }) => !live) };
    const request = { target, previous, keepHold, discard: PATHS.bootstrapKubeconfig, module: MODULE_SHA256 };
    return this.session.change({ operation: 'commit', request }, z.number());
  }

  /** Deletes the files of the state before the last commit. */
  async dropPrevious(): Promise<void> {
    await this.session.change({ operation: 'dropPrevious', request: { module: MODULE_SHA256 } }, z.unknown());
  }

  async discardBootstrap(): Promise<void> {
    await this.session.change({ operation: 'discard', request: { discard: PATHS.bootstrapKubeconfig } }, z.unknown());
  }

  ensureFile(file: Payload): Promise<void> {
    return putFiles(this.session, [file]);
  }

  ensureContent(path: string, content: Buffer): Promise<void> {
    return putFiles(this.session, [buildPayload(path, content)]);
  }

  /** Leaves the folder with these files, named relative to it, and nothing else. */
  replaceDirectory(path: string, files: Record<string, Buffer>): Promise<void> {
    return replaceFolder(this.session, path, files);
  }

  /** Runs a program with exactly these arguments, and returns its own exit code under either default shell. */
  run(program: string, args: string[] = []) {
    return this.session.change({ operation: 'run', request: { program, arguments: commandLine(args) } }, OutputSchema);
  }

  /** Deletes the config daemon's task and Casement's services, and ends the containers that outlive them. */
  async removeServices(): Promise<void> {
    await this.session.change({ operation: 'removeServices', timeoutMinutes: 15 }, z.unknown());
  }

  /** Removes services, pod networks and all else that the manifest lists. */
  async removeFilesAndNetworks(): Promise<void> {
    if (await this.session.ssh.files.exists(PATHS.state))
      await this.session.change({ operation: 'remove', timeoutMinutes: 30 }, z.unknown());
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

/** Whether a restart could explain the error. During one, a call may fail with any reason but these three. */
export function mayBeRestarting(error: unknown): boolean {
  return error instanceof CasementError && !hasReason(error, 'HostKeyMismatch', 'WrongHost', 'RebootFailed');
}
