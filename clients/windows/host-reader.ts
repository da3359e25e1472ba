import { z } from 'zod';
import type { Platform } from '../../model/api/settings-spec.js';
import { pauseImageIn } from '../../model/desired-state/components/containerd.js';
import {
  HostFactsSchema,
  ObservationSchema,
  StoredTargetsSchema,
  type HostFacts,
  type Observation,
  type StoredTargets,
} from '../../model/desired-state/observation.js';
import { PATHS } from '../../model/desired-state/paths.js';
import type { DesiredResource, HostResource } from '../../model/desired-state/resources.js';
import { PlatformFactsSchema, type PlatformFacts } from '../../model/platforms/platforms.js';
import { CasementError } from '../../model/util/errors.js';
import { parseJson } from '../../model/util/json.js';
import { decodeText, redactTokens } from '../../model/util/text.js';
import { ServiceHealthSchema, type ServiceHealth } from '../../model/verification/service-health.js';
import { withForeignFiles } from './foreign-files.js';
import { tidyHostText } from './reply.js';
import { platformCommand, PROBE_COMMAND } from './scripts.js';
import type { HostSession } from './session.js';

const LogsSchema = z.object({
  logs: z.array(z.object({ service: z.string(), path: z.string(), lines: z.array(z.string()) })),
});

/** The calls that only read a Windows host. Each is at most one start of PowerShell, and needs no identity. */
export class WindowsHostReader {
  protected constructor(protected readonly session: HostSession) {}

  /** The IPv4 address at which the host was reached. */
  get address(): string {
    return this.session.ssh.remoteAddress;
  }

  get hostKey(): string {
    return this.session.ssh.hostKey;
  }

  /** The fingerprint of the key that logged in. */
  get keyFingerprint(): string {
    return this.session.key.fingerprint;
  }

  platformFacts(platform: Platform): Promise<PlatformFacts> {
    return this.session.shell.inline(platformCommand(platform), PlatformFactsSchema);
  }

  /** Inspects resources that no manifest lists. */
  inspectResources(resources: HostResource[]): Promise<Observation> {
    return this.session.shell.call({ operation: 'inspect', request: { resources } }, ObservationSchema);
  }

  facts(): Promise<HostFacts> {
    return this.session.shell.inline(PROBE_COMMAND, HostFactsSchema);
  }

  /** Returns the host name, with its DNS suffix if it has one. */
  async hostname(): Promise<string> {
    const { hostname, dnsSuffix } = await this.facts();
    return dnsSuffix ? `${hostname}.${dnsSuffix}` : hostname;
  }

  /** Inspects the host, and finds foreign files at `wanted` paths. It writes nothing to a host with no manifest. */
  async inspect(wanted: DesiredResource[] = []): Promise<Observation> {
    const observed = (await this.session.ssh.files.exists(PATHS.manifest))
      ? await this.session.shell.call({ operation: 'inspect' }, ObservationSchema)
      : { facts: await this.facts(), manifest: null, states: [] };
    return withForeignFiles(this.session.ssh, observed, wanted);
  }

  /** Returns which services run, and since when. It hashes no file, and does not wait for the host's lock. */
  serviceHealth(): Promise<ServiceHealth> {
    return this.session.shell.call({ operation: 'health' }, ServiceHealthSchema);
  }

  /** Reads the stored targets from the manifest by SFTP, without starting PowerShell. */
  async targets(): Promise<StoredTargets> {
    const targets = parseJson(StoredTargetsSchema, decodeText(await this.session.ssh.files.read(PATHS.manifest)));
    if (targets) return targets;
    const message = `On ${this.session.ssh.address}, ${PATHS.manifest} cannot be read. Delete it, and provision the host again.`;
    throw new CasementError('ManifestDamaged', message);
  }

  /** Reads the pause image from containerd's configuration. */
  async pauseImage(): Promise<string | undefined> {
    return pauseImageIn(decodeText(await this.session.ssh.files.read(PATHS.containerdConfig)));
  }

  async fileExists(path: string, expectedSha256?: string): Promise<boolean> {
    if (!(await this.session.ssh.files.exists(path))) return false;
    if (expectedSha256 === undefined) return true;
    return (await this.session.shell.call({ operation: 'hash', request: { path } }, z.string())) === expectedSha256;
  }

  /** Returns the last lines of the services' logs as one short text, for an error message. */
  async logTails(): Promise<string> {
    return tidyHostText(await this.session.shell.call({ operation: 'logs' }, z.string()));
  }

  /** Returns the last lines of each service's log, and of the config daemon's. */
  async logs(lines: number): Promise<z.infer<typeof LogsSchema>['logs']> {
    if (!(await this.session.ssh.files.exists(PATHS.manifest))) return [];
    const { logs } = await this.session.shell.call({ operation: 'readLogs', request: { lines } }, LogsSchema);
    return logs.map((log) => ({
      ...log,
      lines: log.lines.map((line) => redactTokens(line).replace(/[^\P{Cc}\t]/gu, ' ')),
    }));
  }

  close(): void {
    this.session.ssh.close();
  }
}
