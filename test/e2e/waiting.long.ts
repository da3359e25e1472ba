import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { WindowsHosts } from '../../clients/kube/resources.js';
import {
  budget,
  eventsOf,
  hostAt,
  MINUTES,
  nodeOf,
  onDrive,
  recordOf,
  runPod,
  stopTimers,
  succeed,
  untilReason,
} from '../support/engine.js';
import {
  apply,
  eventually,
  isServing,
  kubectl,
  listHosts,
  patchFleet,
  RELEASES,
  untilServing,
  useLab,
} from '../support/lab.js';
import { workflowOf } from '../support/temporal.js';

describe('a run that waits', function () {
  this.timeout(3 * MINUTES);
  const lab = useLab({ hosts: [{ containersInstalled: true }] });
  const host = () => hostAt(lab, 0);

  /** Wakes the host's run until this holds, so that the test need not wait for the run's own timer. */
  const wakeUntil = (what: string, holds: () => boolean) =>
    eventually(what, async () => {
      const run = (await recordOf(lab, host()))?.status.workflow;
      if (run) await workflowOf(lab, run.id).signal('wake');
      return holds();
    });

  before(async () => {
    await stopTimers(lab);
    await listHosts(lab, lab.hosts);
    await untilServing(lab, lab.hosts);
  });

  it('shows the phase Blocked while its node cannot be drained and still serves', async () => {
    await runPod(lab, host(), 'cart');
    await apply(lab.kube, [budget('cart', 'cart')]);
    await succeed(lab, 'drain', host().nodeName, '--detach');
    const { phase, workflow } = await untilReason(lab, host(), 'DrainBlocked');
    const serves = isServing(await nodeOf(lab, host()));
    await kubectl(lab, 'delete', 'pdb', 'cart');
    await untilReason(lab, host(), 'Cordoned');
    await succeed(lab, 'uncordon', host().nodeName);
    assert.deepEqual([phase, workflow?.type, serves], ['Blocked', 'drainNode', true]);
  });

  it('audits its host through a pause, and writes nothing', async () => {
    await patchFleet(lab, { release: RELEASES.next.name, rollout: { paused: true }, auditInterval: '1s' });
    const { workflow } = await untilReason(lab, host(), 'RolloutPaused');
    const version = async () => (await lab.kube.of(WindowsHosts, 'casement').list())[0]?.metadata.resourceVersion;
    const [since, before] = [Date.now(), await version()];
    await wakeUntil('three audits have run', () => eventsOf(host(), 'exec', since).length >= 3);
    assert.deepEqual([(await recordOf(lab, host()))?.status.workflow, await version()], [workflow, before]);
  });

  it('repairs what such an audit finds, and goes on waiting', async () => {
    const script = 'C:\\k\\casement\\daemon.ps1';
    rmSync(host().machine.realPath(script));
    await wakeUntil('the file is back', () => onDrive(host(), script));
    await untilReason(lab, host(), 'RolloutPaused');
  });
});
