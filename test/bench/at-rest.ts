// The figures of a fleet that has converged.

import { setTimeout as sleep } from 'node:timers/promises';
import { listHosts } from '../../lab/cluster/admin.js';
import { driveContents, eventsOf, findNode, hostAt } from '../support/engine.js';
import { workerWrites } from '../support/lab.js';
import { percentile, say, seconds, sum } from './figures.js';
import { until, untilServing, untilUnclaimed, type Stage } from './stage.js';
import { cpuMs, workerOf } from './usage.js';

export const SPARE_HOSTS = 4;
const ROUNDS = 5;

export async function measureIdle(lab: Stage, fleet: number): Promise<number> {
  const hosts = lab.hosts.slice(0, fleet);
  const before = hosts.map(driveContents);
  const [since, cpuBefore] = [Date.now(), cpuMs(workerOf(lab))];
  await sleep(60_000, undefined, { signal: lab.signal });
  const cpu = cpuMs(workerOf(lab)) - cpuBefore;
  const writes = workerWrites(lab).filter(({ at }) => at >= since);
  const changed = hosts.flatMap((host, index) => {
    const [was = {}, is] = [before[index], driveContents(host)];
    return Object.keys({ ...was, ...is }).filter((name) => was[name] !== is[name]);
  });
  const commands = sum(hosts.map((host) => eventsOf(host, 'exec', since).length));
  say(`  in an idle minute: ${commands} hosts audited, ${seconds(cpu)} of the worker's CPU`);
  for (const what of [...writes.map((write) => JSON.stringify(write)), ...changed].slice(0, 10)) say(`    ${what}`);
  return writes.length + changed.length;
}

/** Spare hosts are listed one by one, each while those before it are still joining, and then removed again. */
export async function measureReaction(lab: Stage, fleet: number): Promise<number> {
  const reactions = [];
  for (let round = 0; round < ROUNDS; round++) {
    for (let index = fleet; index < fleet + SPARE_HOSTS; index++) {
      const since = performance.now();
      await listHosts(lab, lab.hosts.slice(0, index + 1));
      await until(lab, 'the host is contacted', () => hostAt(lab, index).openConnections() > 0, 5);
      reactions.push(performance.now() - since);
      await sleep(1000, undefined, { signal: lab.signal });
    }
    await untilServing(lab, lab.hosts);
    await listHosts(lab, lab.hosts.slice(0, fleet));
    for (const host of lab.hosts.slice(fleet))
      await until(lab, 'it has gone', async () => !(await findNode(lab, host)));
    await untilUnclaimed(lab);
  }
  const [middle, worst] = [percentile(reactions, 0.5), percentile(reactions, 1)];
  say(`  ${reactions.length} edits: median ${seconds(middle)}, worst ${seconds(worst)}`);
  return percentile(reactions, 0.95) / 1000;
}
