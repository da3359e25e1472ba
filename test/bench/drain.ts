import assert from 'node:assert/strict';
import { Nodes, Pods } from '../../clients/kube/resources.js';
import { listHosts } from '../../lab/cluster/admin.js';
import { deployWorkload, readyPods, workload, type Workload } from '../../lab/cluster/workload.js';
import type { Lab } from '../../lab/lab.js';
import { casement, kubectl, type Outcome } from '../support/commands.js';
import { hostAt } from '../support/engine.js';
import { inTurn, median, say, seconds, timed, type Plan } from './figures.js';
import { hostsOf, onStage, REALISTIC, until, untilServing, untilUnclaimed } from './stage.js';

/** 100 pods. Each budget lets half of its pods go at a time. */
const WORKLOADS = [
  workload({ name: 'free', replicas: 70, minAvailable: 0 }),
  ...['cart', 'search', 'mail'].map((name) => workload({ name, replicas: 10, minAvailable: 5 })),
];

export const kubectlDrain = (lab: Lab, nodeName: string) => kubectl(lab, 'drain', nodeName, '--ignore-daemonsets');

export const cordon = (lab: Lab, nodeName: string, on: boolean) =>
  lab.kube.of(Nodes).patch(nodeName, { spec: { unschedulable: on || null } });

export async function untilDeployed(lab: Lab, workloads: Workload[]): Promise<void> {
  for (const one of workloads)
    await until(lab, `${one.name} is ready`, async () => (await readyPods(lab, one)).length === one.replicas);
}

/** Times a command that must leave the node without the workloads' pods. */
export async function timeDrain(lab: Lab, nodeName: string, drain: () => Promise<Outcome>): Promise<number> {
  const ms = await timed(async () => {
    const { code, stderr } = await drain();
    assert.equal(code, 0, stderr);
  });
  assert.deepEqual(await lab.kube.of(Pods, 'shop').list({ fieldSelector: `spec.nodeName=${nodeName}` }), []);
  return ms;
}

export function measureDrain({ runs }: Plan) {
  return onStage({ hosts: hostsOf(2, { containersInstalled: true, timings: REALISTIC }) }, async (lab) => {
    await listHosts(lab, lab.hosts);
    await untilServing(lab, lab.hosts);
    let [full, empty] = [hostAt(lab, 0).nodeName, hostAt(lab, 1).nodeName];
    await cordon(lab, empty, true);
    for (const one of WORKLOADS) await deployWorkload(lab, one);

    /** The pods go to the other node, which is then the next to be drained. */
    const move = async (drain: () => Promise<Outcome>) => {
      await untilDeployed(lab, WORKLOADS);
      await untilUnclaimed(lab);
      await cordon(lab, empty, false);
      await untilServing(lab, lab.hosts);
      const ms = await timeDrain(lab, full, drain);
      [full, empty] = [empty, full];
      return ms;
    };
    const ratios = await inTurn(runs, async () => {
      const theirs = await move(() => kubectlDrain(lab, full));
      const ours = await move(() => casement(lab, 'drain', full));
      say(`  ours ${seconds(ours)}, kubectl ${seconds(theirs)}`);
      return ours / theirs;
    });
    return { drain: median(ratios) };
  });
}
