import { Command } from 'commander';
import { comparisonResult, failed, passed, skipped, type CheckResult } from '../../model/checks/results.js';
import { clusterTaskQueue } from '../../model/contract/names.js';
import { hasReason } from '../../model/util/errors.js';
import { count } from '../../model/util/text.js';
import {
  usingCluster,
  usingClusterAndTemporal,
  usingTemporal,
  withOutput,
  withTemporal,
  type ClusterFlags,
  type OutputFlags,
} from '../common/options.js';
import { printReport } from '../common/output.js';

const MARKS = { ok: '✔', warning: '⚠', failed: '✗', skipped: '-' };
const CLUSTER = 'cluster';
const NO_ARTIFACTS = skipped('artifacts', 'only a worker can tell what it reaches, and none answers');

type Flags = ClusterFlags & OutputFlags & { serviceAccount: string; verbose?: boolean };

const temporalReached = (namespace: string) => passed('Temporal', `namespace ${namespace} answers`, 'a connection');

/** Checks Temporal and the worker. `answer` has the worker's own results, if one answers. */
async function checkEngine(flags: Flags): Promise<{ results: CheckResult[]; answer?: CheckResult[] }> {
  const { askWorker } = await import('../../clients/temporal/worker-check.js');
  try {
    return await usingClusterAndTemporal(flags, async (client, cluster) => {
      const answer = await askWorker(client, cluster.name);
      const worker = comparisonResult('worker', answer ? 'ok' : 'failed', {
        found: `${answer ? 'one' : 'none'} answers on task queue ${clusterTaskQueue(cluster.name)}`,
        required: 'one',
        remedy: 'Start a worker of this version in this cluster',
      });
      return { results: [temporalReached(client.options.namespace), worker], answer };
    });
  } catch (error) {
    if (hasReason(error, 'TemporalRefused', 'TemporalUnreachable')) return { results: [failed('Temporal', error)] };
    if (hasReason(error, 'WorkerCheckFailed', 'ClusterNameTaken')) return { results: [failed('worker', error)] };
  }
  // Without the cluster, its worker cannot be told from another's. So only the connection is checked.
  const connected = usingTemporal(flags, (client) => Promise.resolve(temporalReached(client.options.namespace)));
  const temporal = await connected.catch((error: unknown) => failed('Temporal', error));
  return { results: [temporal, skipped('worker', 'it needs both the cluster and Temporal')] };
}

async function checkAll(host: string | undefined, flags: Flags): Promise<CheckResult[]> {
  const engine = checkEngine(flags);
  const fleet = usingCluster(flags, async (cluster) => {
    const { checkFleet } = await import('../diagnostics/check-fleet.js');
    const { checkPermissions } = await import('../../activities/fleet/check-permissions.js');
    const { isRead, results } = await checkFleet(cluster, host);
    if (!isRead || (await engine).answer) return results;
    return [await checkPermissions(cluster, flags.serviceAccount), ...results];
  }).catch((error: unknown) => {
    if (!hasReason(error, 'NoCluster', 'WrongCluster')) throw error;
    return [failed('Kubernetes', error)];
  });
  const [{ results, answer = [NO_ARTIFACTS] }, fleetResults] = await Promise.all([engine, fleet]);
  return [...results, ...answer, ...fleetResults];
}

/** Formats a subject's results. A host's passed checks share one line, so that they do not bury problems. */
function formatSubject(subject: string, all: CheckResult[], showsAll: boolean): string[] {
  const results = all.filter((one) => one.subject === subject);
  const shown = results.filter(({ outcome }) => outcome !== 'ok' || showsAll || subject === CLUSTER);
  const hidden = results.length - shown.length;
  return [
    ...(hidden > 0 ? [`${MARKS.ok} ${subject}: ${count(hidden, 'check')} passed`] : []),
    ...shown.map((one) => `${MARKS[one.outcome]} ${subject}: ${one.check}: ${one.message.replace(/\s+/g, ' ')}`),
  ];
}

function formatTally(results: CheckResult[]): string {
  const total = (wanted: CheckResult['outcome']) => results.filter(({ outcome }) => outcome === wanted).length;
  return `${count(total('failed'), 'problem')}, ${count(total('warning'), 'warning')}, ${total('skipped')} not checked`;
}

export function checkCommand(): Command {
  const command = new Command('check')
    .description('find what would stop a join, upgrade or drain, without changing anything; exit with 1 on a problem')
    .argument('[host]', 'check the cluster and only this host')
    .option('--verbose', "also list each host's passed checks")
    .option('--service-account <name>', 'the ServiceAccount whose RBAC is checked if no worker answers', 'casement');
  return withOutput(withTemporal(command)).action(async (host: string | undefined, flags: Flags) => {
    const results = (await checkAll(host, flags)).map((one) => ({ subject: CLUSTER, ...one }));
    const ok = results.every(({ outcome }) => outcome !== 'failed');
    const subjects = [...new Set(results.map(({ subject }) => subject))];
    const lines = subjects.flatMap((subject) => formatSubject(subject, results, flags.verbose ?? host !== undefined));
    printReport(flags, { ok, findings: results }, [...lines, formatTally(results)]);
    if (!ok) process.exitCode = 1;
  });
}
