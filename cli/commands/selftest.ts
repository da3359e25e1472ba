import { Command } from 'commander';
import { z } from 'zod';
import type { SshTarget } from '../../clients/ssh/connection.js';
import type { SelftestOptions, SelftestReport } from '../../clients/windows/selftest.js';
import { AddressSchema, PortSchema, UsernameSchema } from '../../model/api/address.js';
import { HostKeySchema, keyFingerprint } from '../../model/api/host-key.js';
import { findHost, type HostRecord } from '../../model/api/host.js';
import type { AssumptionResult } from '../../model/checks/selftest.js';
import { CasementError } from '../../model/util/errors.js';
import { readInput, parseFlag } from '../common/input.js';
import { usingCluster, withCluster, withOutput, type ClusterFlags, type OutputFlags } from '../common/options.js';
import { print, printReport } from '../common/output.js';

const SIGNALS = ['SIGINT', 'SIGTERM'];
const DEFAULTS = { username: 'Administrator', port: 22 };

type Login = { address: string } & Partial<Pick<SshTarget, 'port' | 'username' | 'hostKey'>>;

interface Flags extends ClusterFlags, OutputFlags {
  key?: string;
  user?: string;
  port?: number;
  hostKey?: string;
  serviceProgram?: string;
  serviceArguments?: string;
}

function formatGroup(results: AssumptionResult[]): string[] {
  const [first] = results;
  if (first?.outcome === 'notTried') {
    return [...results.map(({ claim }) => `- ${claim}: not tried`), `  ${first.found}`];
  }
  return results.map(({ claim, outcome, found, expected }) =>
    outcome === 'held' ? `✔ ${claim}` : `✗ ${claim}: found "${found.replace(/\s+/g, ' ')}", expected "${expected}"`,
  );
}

function formatSummary({ build, hostKey, assumptions, leftovers }: SelftestReport): string[] {
  const total = (wanted: AssumptionResult['outcome']) => assumptions.filter(({ outcome }) => outcome === wanted).length;
  const tally = `${total('held')} held, ${total('notHeld')} did not, ${total('notTried')} not tried`;
  return [
    leftovers ? `✗ ${leftovers}` : '✔ Nothing is left on the host',
    `Build ${build}, host key ${keyFingerprint(hostKey)}: ${tally}`,
  ];
}

/** Logs in as a worker would, with the cluster's key. The host's entry or pinned key fills in for missing flags. */
async function logInWithClusterKey<T>(flags: Flags, login: Login, open: (target: SshTarget) => Promise<T>): Promise<T> {
  const { logIn } = await import('../../activities/host/connect.js');
  const { wantedRecords } = await import('../../model/reconcile/records.js');
  return usingCluster(flags, async (cluster) => {
    const snapshot = await cluster.snapshot();
    const { address } = login;
    const fleetPort = snapshot.fleet?.spec.ssh.port ?? DEFAULTS.port;
    const fresh = { ...DEFAULTS, address, source: 'manual', port: fleetPort } as const;
    const known: HostRecord = findHost(wantedRecords(snapshot), address) ?? { name: address, spec: fresh, status: {} };
    const { username = known.spec.username, port = known.spec.port, hostKey = known.spec.declaredHostKey } = login;
    return logIn(cluster, { ...known, spec: { ...known.spec, username, port, declaredHostKey: hostKey } }, open);
  });
}

async function run(address: string, flags: Flags, signal: AbortSignal): Promise<SelftestReport> {
  const { selftest } = await import('../../clients/windows/selftest.js');
  const { readPrivateKey } = await import('../../clients/ssh/private-key.js');
  const login: Login = {
    address: parseFlag(AddressSchema, address, 'the address'),
    port: parseFlag(PortSchema.optional(), flags.port, '--port'),
    username: parseFlag(UsernameSchema.optional(), flags.user, '--user'),
    hostKey: parseFlag(HostKeySchema.optional(), flags.hostKey, '--host-key'),
  };
  const options: SelftestOptions = {
    programArguments: parseFlag(z.string().max(200).optional(), flags.serviceArguments, '--service-arguments'),
    program: flags.serviceProgram ? await readInput(flags.serviceProgram) : undefined,
    signal,
    onGroup: (results) => (flags.output === 'json' ? undefined : print(formatGroup(results))),
  };
  if (!flags.key) return logInWithClusterKey(flags, login, (target) => selftest(target, options));
  const { username = DEFAULTS.username, port = DEFAULTS.port } = login;
  const key = readPrivateKey(await readInput(flags.key), flags.key, 'Usage');
  return selftest({ ...login, username, port, key }, options);
}

export function selftestCommand(): Command {
  const command = new Command('selftest')
    .description('test the assumptions that Casement makes about Windows on one machine, in a scratch folder')
    .argument('<address>', 'an IPv4 address or a DNS name')
    .option('--key <file>', "a private key; no cluster is then needed (default: the cluster's key and SSH settings)")
    .option('--user <name>', 'an administrator (default: Administrator)')
    .option('--port <number>', 'the SSH port (default: 22)', Number)
    .option('--host-key <key>', 'the public host key or its SHA256: fingerprint (default: accept any)')
    .option(
      '--service-program <file>',
      'a program to run twice as a service (default: compile an idle one on the host)',
    )
    .option('--service-arguments <text>', "that program's arguments");
  return withOutput(withCluster(command)).action(async (address: string, flags: Flags) => {
    const stop = new AbortController();
    // The handler runs only once, so that a second Ctrl-C ends the command immediately.
    for (const name of SIGNALS) process.once(name, () => stop.abort(new CasementError('Interrupted', 'Interrupted.')));
    const report = await run(address, flags, stop.signal);
    printReport(flags, report, formatSummary(report));
    if (report.leftovers ?? report.assumptions.some(({ outcome }) => outcome !== 'held')) process.exitCode = 1;
  });
}
