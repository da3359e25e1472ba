import assert from 'node:assert/strict';
import { Pods } from '../../clients/kube/resources.js';
import { fleetStatus, MINUTES, slotHolders, untilIdle, untilReason } from './engine.js';
import { eventually, judge, patchFleet, RELEASES, untilServing, type Lab, type LabHost } from './lab.js';

export function untilHalted(lab: Lab) {
  return eventually('the rollout halts', async () => (await fleetStatus(lab)).halt, 2 * MINUTES);
}

export async function untilConverged(lab: Lab) {
  await eventually('the fleet converges', async () => (await fleetStatus(lab)).reason === 'Converged');
  await untilIdle(lab);
}

/** Makes a change that must cost only one node, halt, and leave the fleet as it was. Returns the halt's message. */
export async function expectHalt(lab: Lab, change: object, undo: object): Promise<string> {
  const watch = await judge(lab);
  await patchFleet(lab, change);
  const halt = await untilHalted(lab);
  const host = lab.hosts.find(({ nodeName }) => nodeName === halt.host) as LabHost;
  await untilReason(lab, host, 'RolledBack');
  await untilServing(lab, lab.hosts, RELEASES.current.kubernetes);
  await untilIdle(lab);
  const { breaches, outages } = watch.verdict();
  assert.deepEqual([breaches, [...new Set(outages)]], [[], [halt.host]]);
  assert.deepEqual(await slotHolders(lab), []);
  assert.deepEqual(await lab.kube.of(Pods, 'casement-probe').list(), []);
  await patchFleet(lab, undo);
  await eventually('the halt is over', async () => !(await fleetStatus(lab)).halt);
  return halt.message;
}
