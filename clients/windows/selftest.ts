import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { checkAssumptions, AWKWARD_TEXT, type AssumptionResult, type GroupName } from '../../model/checks/selftest.js';
import { isSameBoot } from '../../model/desired-state/boot.js';
import { HostFactsSchema, type HostFacts } from '../../model/desired-state/observation.js';
import { CasementError, hasReason, errorMessage } from '../../model/util/errors.js';
import { sha256 } from '../../model/util/hash.js';
import { SshConnection, type SshTarget } from '../ssh/connection.js';
import { PROBE_COMMAND, selftestScripts } from './scripts.js';
import { PowerShell } from './shell.js';

const GROUPS: GroupName[] = ['ssh', 'shell', 'files', 'services', 'processes', 'system'];
/** Large enough to need more than one SFTP packet. */
const BLOB_BYTES = 200_000;
const SeenSchema = z.record(z.string(), z.string());
const LeftSchema = z.object({ left: z.array(z.string()), why: z.string() });

export interface SelftestOptions {
  /** The program for the temporary service. If unset, one is compiled on the host. */
  program?: Buffer;
  programArguments?: string;
  /** Aborts the probes, but not the clean-up. */
  signal: AbortSignal;
  onGroup: (assessments: AssumptionResult[]) => void;
}

export interface SelftestReport {
  build: number;
  hostKey: string;
  assumptions: AssumptionResult[];
  /** What to remove by hand, if the clean-up failed. */
  leftovers?: string;
}

/** Turns a host's error into a probe's result. A lost connection is rethrown, because nothing was observed. */
function errorAsResult(error: unknown): string {
  if (!(error instanceof CasementError) || error.reason === 'ConnectionLost') throw error;
  return `error: ${error.message}`;
}

/** One run's probes, all inside a folder of its own. */
class Probes {
  private readonly blob = randomBytes(BLOB_BYTES);
  private readonly shell: PowerShell;

  constructor(
    private readonly ssh: SshConnection,
    address: string,
    private readonly scripts: ReturnType<typeof selftestScripts>,
    private readonly options: SelftestOptions,
  ) {
    this.shell = new PowerShell(ssh, address);
  }

  facts(): Promise<HostFacts> {
    return this.shell.inline(PROBE_COMMAND, HostFactsSchema);
  }

  async prepare(): Promise<void> {
    const { prepare, module } = this.scripts;
    await this.shell.inline(prepare, z.unknown());
    for (const file of [module, this.blob, this.options.program]) {
      if (file) await this.ssh.files.write(this.incoming(sha256(file)), file);
    }
  }

  async run(group: GroupName, facts: HostFacts): Promise<AssumptionResult[]> {
    if (group === 'ssh') return checkAssumptions(group, await this.overSsh(facts));
    const { program, programArguments } = this.options;
    const inputs = { text: AWKWARD_TEXT, blob: sha256(this.blob), program: program && sha256(program) };
    try {
      const command = this.scripts.probe({ group, ...inputs, programArguments });
      return checkAssumptions(group, await this.shell.inline(command, SeenSchema));
    } catch (error) {
      const why = 'no service program can be compiled there; give one with --service-program';
      return checkAssumptions(group, hasReason(error, 'NoProgram') ? `${why}. ${error.message}` : errorAsResult(error));
    }
  }

  private incoming(name: string): string {
    return `${this.scripts.folder}\\incoming\\${name}`;
  }

  private async overSsh(facts: HostFacts): Promise<Record<string, string>> {
    const { command, length } = this.scripts.long;
    const sameBoot = async () => (isSameBoot(facts, await this.facts()) ? 'same' : 'another');
    const longCommand = async () => ((await this.shell.inline(command, z.int())) === length ? 'whole' : 'cut');
    const missingFile = async () => ((await this.ssh.files.exists(this.incoming('absent'))) ? 'present' : 'missing');
    return {
      facts: `build ${facts.build}`,
      bootTime: await sameBoot().catch(errorAsResult),
      longCommand: await longCommand().catch(errorAsResult),
      missingFile: await missingFile().catch(errorAsResult),
      rename: await this.renameOver().catch(errorAsResult),
    };
  }

  private async renameOver(): Promise<string> {
    const [one, other] = [this.incoming('one'), this.incoming('other')];
    for (const path of [one, other]) await this.ssh.files.write(path, Buffer.from(path));
    await this.ssh.files.rename(one, other).catch(errorAsResult);
    return (await this.ssh.files.read(other)).toString() === other ? 'refused' : 'replaced';
  }
}

/** Cleans up over a new connection, since the first may have failed. Returns a message if anything is left. */
async function cleanUp(target: SshTarget, name: string, command: string): Promise<string | undefined> {
  const remedy = `Delete C:\\${name}, and any service, scheduled task or firewall rule whose name starts with ${name}.`;
  let ssh: SshConnection | undefined;
  try {
    ssh = await SshConnection.open(target);
    const { left, why } = await new PowerShell(ssh, target.address).inline(command, LeftSchema);
    return left.length > 0 ? `Left on the host: ${left.join(', ')} (${why}). ${remedy}` : undefined;
  } catch (error) {
    return `Cleaning up failed: ${errorMessage(error)} ${remedy}`;
  } finally {
    ssh?.close();
  }
}

async function runGroups(
  probes: Probes,
  facts: HostFacts,
  onGroup: SelftestOptions['onGroup'],
): Promise<AssumptionResult[]> {
  const all: AssumptionResult[] = [];
  let stopped = await probes.prepare().then(() => undefined, errorMessage);
  for (const group of GROUPS) {
    const tried = stopped ?? (await probes.run(group, facts).catch(errorMessage));
    if (typeof tried === 'string') stopped = tried;
    const assessments = typeof tried === 'string' ? checkAssumptions(group, tried) : tried;
    onGroup(assessments);
    all.push(...assessments);
  }
  return all;
}

/** Runs the selftest. It throws only before it changes anything, and never touches Casement's own folder. */
export async function selftest(target: SshTarget, options: SelftestOptions): Promise<SelftestReport> {
  const name = `casement-selftest-${randomBytes(4).toString('hex')}`;
  const scripts = selftestScripts(name);
  const ssh = await SshConnection.open(target, options.signal);
  const probes = new Probes(ssh, target.address, scripts, options);
  try {
    const facts = await probes.facts();
    const assumptions = await runGroups(probes, facts, options.onGroup);
    const leftovers = await cleanUp({ ...target, hostKey: ssh.hostKey }, name, scripts.cleanUp);
    return { build: facts.build, hostKey: ssh.hostKey, assumptions, leftovers };
  } finally {
    ssh.close();
  }
}
