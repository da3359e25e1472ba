import { Command } from 'commander';
import type { Cluster } from '../../clients/cluster/cluster.js';
import {
  withSubject,
  CLUSTER_SUBJECT,
  comparisonResult,
  failed,
  skipped,
  type SubjectCheckResult,
  type CheckResult,
} from '../../model/checks/findings.js';
import { clusterTaskQueue } from '../../model/contract/names.js';
import { hasReason } from '../../model/util/errors.js';
import { count } from '../../model/util/text.js';
import {
  usingCluster,
  usingClusterAndTemporal,
  usingTemporal,
  withOutput,
  withTemporal,
  type ClusterAndTemporalFlags,
  type OutputFlags,
} from '../common/options.js';
import { printJson } from '../common/output.js';

const MARKS = { ok: '✔', warning: '⚠', failed: '✗', skipped: '-' };

type Flags = ClusterAndTemporalFlags & OutputFlags & { serviceAccount: string; verbose?: boolean };

interface EngineReport {
  results: CheckResult[];
  hasWorker: boolean;
}

const temporalReached = (namespace: string) =>
  comparisonResult('Temporal', 'ok', { found: `namespace ${namespace} answers`, required: 'a connection' });

/** Checks only the connection to Temporal. Without the cluster, its worker cannot be told from another's. */
async function checkTemporalAlone(flags: Flags): Promise<CheckResult[]> {
  const temporal = await usingTemporal(flags, (client) =>
    Promise.resolve(temporalReached(client.options.namespace)),
  ).catch((error: unknown) => failed('Temporal', error));
  return [temporal, skipped('worker', 'it needs both the cluster and Temporal')];
}

async function checkEngine(flags: Flags): Promise<EngineReport> {
  const { askWorker } = await import('../../clients/temporal/worker-check.js');
  try {
    const { namespace, name, answer } = await usingClusterAndTemporal(flags, async (client, cluster) => ({
      namespace: client.options.namespace,
      name: cluster.name,
      answer: await askWorker(client, cluster.name),
    }));
    const worker = comparisonResult('worker', answer ? 'ok' : 'failed', {
      found: `${answer ? 'one' : 'none'} answers on task queue ${clusterTaskQueue(name)}`,
      required: 'one',
      remedy: 'Start a worker of this version in this cluster',
    });
    const results = [temporalReached(namespace), worker, ...(answer ?? [])];
    return { results, hasWorker: !!answer };
  } catch (error) {
    if (hasReason(error, 'TemporalRefused', 'TemporalUnreachable'))
      return { results: [failed('Temporal', error)], hasWorker: false };
    if (hasReason(error, 'WorkerCheckFailed', 'ClusterNameTaken'))
      return { results: [failed('worker', error)], hasWorker: false };
    return { results: await checkTemporalAlone(flags), hasWorker: false };
  }
}

const NO_ARTIFACTS = skipped('artifacts', 'only a worker can tell what it reaches, and none answers');

async function checkCluster(cluster: Cluster, host: string | undefined, flags: Flags, engine: Promise<EngineReport>) {
  const [{ checkFleet }, { checkPermissions }] = await Promise.all([
    import('../diagnostics/check-fleet.js'),
    import('../../activities/fleet/check-permissions.js'),
  ]);
  const findings = await checkFleet(cluster, host);
  const isUnread = findings.some(({ check, outcome }) => check === 'Kubernetes' && outcome === 'failed');
  if (isUnread || (await engine).hasWorker) return findings;
  return [...withSubject(CLUSTER_SUBJECT, [await checkPermissions(cluster, flags.serviceAccount)]), ...findings];
}

async function checkAll(host: string | undefined, flags: Flags): Promise<SubjectCheckResult[]> {
  const engine = checkEngine(flags);
  const clusterFindings = usingCluster(flags, (cluster) => checkCluster(cluster, host, flags, engine)).catch(
    (error: unknown) => {
      if (!hasReason(error, 'NoCluster', 'WrongCluster')) throw error;
      return withSubject(CLUSTER_SUBJECT, [failed('Kubernetes', error)]);
    },
  );
  const [{ results, hasWorker }, findings] = await Promise.all([engine, clusterFindings]);
  return [...withSubject(CLUSTER_SUBJECT, hasWorker ? results : [...results, NO_ARTIFACTS]), ...findings];
}

const formatFinding = ({ subject, check, outcome, message }: SubjectCheckResult) =>
  `${MARKS[outcome]} ${subject}: ${check}: ${message.replace(/\s+/g, ' ')}`;

/** Formats a subject's findings. A host's passed checks share one line, so that they do not bury problems. */
function formatSubject(subject: string, findings: SubjectCheckResult[], showsAll: boolean): string[] {
  if (showsAll || subject === CLUSTER_SUBJECT) return findings.map(formatFinding);
  const rest = findings.filter(({ outcome }) => outcome !== 'ok');
  const passed = findings.length - rest.length;
  return [
    ...(passed > 0 ? [`${MARKS.ok} ${subject}: ${count(passed, 'check')} passed`] : []),
    ...rest.map(formatFinding),
  ];
}

function format(findings: SubjectCheckResult[], showsAll: boolean): string {
  const countWith = (wanted: SubjectCheckResult['outcome']) =>
    findings.filter(({ outcome }) => outcome === wanted).length;
  const lines = [...new Set(findings.map(({ subject }) => subject))].flatMap((subject) =>
    formatSubject(
      subject,
      findings.filter((one) => one.subject === subject),
      showsAll,
    ),
  );
  const tally = `${count(countWith('failed'), 'problem')}, ${count(countWith('warning'), 'warning')}, ${countWith('skipped')} not checked`;
  return `${[...lines, tally].join('\n')}\n`;
}

export function checkCommand(): Command {
  const command = new Command('check')
    .description('find what would stop a join, upgrade or drain, without changing anything; exit with 1 on a problem')
    .argument('[host]', 'check the cluster and only this host')
    .option('--verbose', "also list each host's passed checks")
    .option('--service-account <name>', 'the ServiceAccount whose RBAC is checked if no worker answers', 'casement');
  return withOutput(withTemporal(command)).action(async (host: string | undefined, flags: Flags) => {
    const findings = await checkAll(host, flags);
    const ok = findings.every(({ outcome }) => outcome !== 'failed');
    if (flags.output === 'json') printJson({ ok, findings });
    else process.stdout.write(format(findings, flags.verbose ?? host !== undefined));
    if (!ok) process.exitCode = 1;
  });
}
