import type { PoolInput } from '../../model/pools/inputs.js';
import type { PoolReport } from '../../model/pools/status/report.js';
import { activities } from '../common/activities.js';
import { PoolRun } from './pool-run.js';

/** Returns what "casement pool status" shows, and changes nothing. */
export async function inspectPool(input: PoolInput<'inspect'>): Promise<PoolReport> {
  const run = await PoolRun.begin('inspect', input);
  const report = await activities('Read machines, nodes and entries').readPoolStatus(run.ref);
  for (const { name, message = 'it is in service' } of report.machines) run.progress.say(`${name}: ${message}`);
  for (const problem of report.problems) run.progress.say(problem);
  run.progress.say(`${report.available} of ${report.replicas} machines are available`);
  return report;
}
