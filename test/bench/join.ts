import assert from 'node:assert/strict';
import { listHosts } from '../../lab/cluster/admin.js';
import type { LabHost } from '../../lab/hosts.js';
import { eventsOf, hostAt } from '../support/engine.js';
import { workerWrites } from '../support/lab.js';
import { inTurn, median, say, seconds, type Plan } from './figures.js';
import { serviceTimes } from './floors.js';
import { hostsOf, onStage, REALISTIC, TIMED, untilServing, useFullSize, type Stage } from './stage.js';
import { withUploaders } from './upload.js';

const AT_ONCE = 25;
/** Joins first, so that the single host does not pay for a cold worker and cache. */
const WARM_UP = { containersInstalled: true };

/** Lists the first `count` hosts, and gives how long it was until the last of them was schedulable. */
export async function timeJoin(lab: Stage, count: number): Promise<{ since: number; ms: number }> {
  const [hosts, since] = [lab.hosts.slice(0, count), Date.now()];
  const joining = hosts.filter(({ nodeName }) => lab.timeline.of(nodeName).length === 0);
  await listHosts(lab, hosts);
  await untilServing(lab, hosts);
  const served = joining.map(({ nodeName }) => lab.timeline.first(nodeName, since, ({ serves }) => serves));
  return { since, ms: Math.max(...served) - since };
}

/** The node's own time starts once it has all that it needs of the engine: its services and its certificate. */
function floorOf(lab: Stage, host: LabHost, since: number) {
  assert.equal(eventsOf(host, 'boot', since).length, 1, `${host.nodeName} should restart once`);
  const { pendingMs, runningAt } = serviceTimes(host, since);
  const approval = workerWrites(lab).find(({ at, resource }) => at >= since && resource.endsWith('/approval'));
  const readyAt = lab.timeline.first(host.nodeName, since, ({ ready }) => ready);
  return {
    reboot: REALISTIC.shutdownMs + REALISTIC.bootMs + 2 * REALISTIC.powershellStartMs,
    services: pendingMs,
    ready: Math.max(0, readyAt - Math.max(runningAt, approval?.at ?? NaN)),
  };
}

export function measureJoin({ runs }: Plan) {
  return withUploaders((uploaders) =>
    onStage({ hosts: hostsOf(runs, TIMED) }, async (lab) => {
      await useFullSize(lab);
      const ratios = await inTurn(runs, async (index) => {
        const sftp = await uploaders.sftp();
        const { since, ms } = await timeJoin(lab, index + 1);
        const { reboot, services, ready } = floorOf(lab, hostAt(lab, index), since);
        const floor = sftp + reboot + services + ready;
        const parts = `sftp ${seconds(sftp)}, reboot ${seconds(reboot)}, services ${seconds(services)}`;
        say(`  ours ${seconds(ms)}, floor ${seconds(floor)}: ${parts}, Ready ${seconds(ready)}`);
        return ms / floor;
      });
      return { join: median(ratios) };
    }),
  );
}

/** The most that any of the lab's three kinds of host needs. */
export function measureJoinCommands() {
  return onStage({ hosts: hostsOf(3, { containersInstalled: true, timings: REALISTIC }) }, async (lab) => {
    await timeJoin(lab, lab.hosts.length);
    return { joinCommands: Math.max(...lab.hosts.map((host) => eventsOf(host, 'exec').length)) };
  });
}

export async function measureParallelJoin({ runs }: Plan) {
  const ratios = await inTurn(runs, () =>
    onStage({ hosts: hostsOf(2 + AT_ONCE, TIMED).with(0, WARM_UP) }, async (lab) => {
      await timeJoin(lab, 1);
      const [one, many] = [await timeJoin(lab, 2), await timeJoin(lab, 2 + AT_ONCE)];
      say(`  ${AT_ONCE} hosts ${seconds(many.ms)}, one ${seconds(one.ms)}`);
      return many.ms / one.ms;
    }),
  );
  return { parallelJoin: median(ratios) };
}
