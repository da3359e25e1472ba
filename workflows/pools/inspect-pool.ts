import type { PoolInput } from '../../model/pools/inputs.js';
import type { PoolReport } from '../../model/pools/report.js';
import { plainly, poolActivities, PoolRun } from './pool-run.js';

/** Gives what "casement pool status" shows, and changes nothing. */
export async function inspectPool(input: PoolInput<'inspect'>): Promise<PoolReport> {
  const run = await PoolRun.begin('inspect', input);
  const report = await poolActivities('Read machines, nodes and entries').readPoolStatus(run.ref).catch(plainly);
  for (const { name, message = 'it serves' } of report.machines) run.progress.say(`${name}: ${message}`);
  for (const problem of report.problems) run.progress.say(problem);
  run.progress.say(`${report.available} of ${report.replicas} machines are available`);
  return report;
}
