import { Command } from 'commander';
import { DEFAULT_POOL_NAMESPACE } from '../../../model/contract/pools.js';
import { describeRevision } from '../../../model/pools/cluster-api/objects.js';
import type { PoolReport } from '../../../model/pools/status/report.js';
import { listSome } from '../../../model/util/text.js';
import { withCluster, withOutput, type ClusterFlags, type OutputFlags } from '../../common/options.js';
import { columns, formatReadyColumn, printJson } from '../../common/output.js';
import { usingPools, withManagement, withPoolNamespace, type PoolFlags } from './options.js';

function machineTable({ machines }: PoolReport): string {
  if (machines.length === 0) return 'The pool has no machines.';
  const rows = machines.map(({ name, phase = '-', node = '-', address = '-', version = '-', ...machine }) => [
    ...[name, phase, node, address],
    `${machine.kubeletVersion ?? version}${machine.upToDate ? '' : ' (outdated)'}`,
    formatReadyColumn(machine),
    machine.message ?? '',
  ]);
  return columns([['MACHINE', 'PHASE', 'NODE', 'ADDRESS', 'VERSION', 'READY', 'MESSAGE'], ...rows]);
}

const activityRows = ({ run, stopped, operation, paused, holdsSlot, outOfService }: PoolReport) => ({
  Running: run && `${run.workflowId}${run.message ? `: ${run.message}` : ''}`,
  Stopped: stopped && `The ${operation ?? 'run'} stopped. ${stopped.message}`,
  Paused: paused && 'until "casement pool resume"',
  Slot: holdsSlot && `held${outOfService ? ` for ${outOfService}` : ''}`,
});

function formatPool(report: PoolReport): string {
  const { entries, image, ownStrategy, rollbackTo } = report;
  const rows = {
    Pool: `${report.namespace}/${report.pool} of cluster ${report.cluster} (${report.apiVersion ?? ''})`,
    Machines: `${report.replicas} wanted${report.surge > 0 ? ` and ${report.surge} for the rollout` : ''}, ${report.ready} Ready, ${report.available} available, ${report.upToDate} up to date`,
    Template: [report.template, report.version, image, report.flavor].filter(Boolean).join(', '),
    Strategy: ownStrategy ? `${report.strategy} until the rollout is finished, then ${ownStrategy}` : report.strategy,
    Previous: rollbackTo && describeRevision(rollbackTo),
    Entries: entries && `${entries.free.length} of ${entries.total} free ${listSome(entries.free, 8)}`,
    ...activityRows(report),
  };
  const head = columns(Object.entries(rows).flatMap(([label, text]) => (text ? [[`${label}:`, text]] : [])));
  return [head, '', machineTable(report), ...report.problems.map((problem) => `✗ ${problem}`), ''].join('\n');
}

async function printStatus(name: string | undefined, flags: ClusterFlags & OutputFlags & PoolFlags): Promise<void> {
  const namespace = flags.poolNamespace ?? DEFAULT_POOL_NAMESPACE;
  const reports = await usingPools(flags, async (pools) => {
    const names = name ? [name] : await pools.names(namespace);
    return Promise.all(names.map((pool) => pools.report({ pool, namespace })));
  });
  if (flags.output === 'json') printJson({ pools: reports });
  else process.stdout.write(reports.map(formatPool).join('\n') || `There is no pool in namespace ${namespace}.\n`);
}

export function poolStatusCommand(): Command {
  const command = new Command('status')
    .description("show each pool's machines, nodes and free entries, and why a machine is stuck")
    .argument('[pool]', 'show only this pool');
  return withOutput(withManagement(withCluster(withPoolNamespace(command)))).action(printStatus);
}
