import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Pods, WindowsFleets } from '../../clients/kube/resources.js';
import { readRunStart } from '../../clients/temporal/history.js';
import { readManifests } from '../../lab/cluster/apply.js';
import { applyDefinitions } from '../../lab/cluster/definitions.js';
import { installCasement } from '../../lab/cluster/install.js';
import { CASEMENT_BIN } from '../../lab/paths.js';
import type { Child } from '../../lab/util/children.js';
import { inheritedEnv } from '../../lab/worker.js';
import { run } from '../support/commands.js';
import { eventsOf, findNode, MINUTES, recordOf, runPod, succeed, untilIdle, untilReason } from '../support/engine.js';
import { apply, casement, eventually, isServing, listHosts, patchFleet } from '../support/lab.js';
import { RELEASES, untilServing, useLab, type LabHost } from '../support/lab.js';
import { midSwitch, type Moment } from '../support/moments.js';
import { createPool, machinesOfPool, POOL_VERSIONS, untilPoolServes } from '../support/pools.js';
import { allRuns } from '../support/sdk.js';
import { temporalClient, workflowOf } from '../support/temporal.js';
import { buildReleasedVersion, copyAsNextVersion } from '../support/versions.js';

const POOL_RUN = 'lab/pool/cpaas-system/workers/scale';

describe('upgrading Casement', function () {
  this.timeout(5 * MINUTES);
  const hosts = [1, 2, 3].map(() => ({ containersInstalled: true }));
  const lab = useLab({ hosts, engine: false, pools: { apiVersion: 'v1beta2' } });
  const byHand = (host: LabHost, action: string) => `lab/${host.nodeName}/${action}/by-hand`;
  const isBegunBy = async ({ pid }: Child, workflowId: string) =>
    (await readRunStart(temporalClient(lab), { workflowId })).identity?.startsWith(`${pid}@`);
  const untilBegunBy = (worker: Child, ...ids: string[]) =>
    Promise.all(ids.map((id) => eventually(`${worker.name} has ${id}`, () => isBegunBy(worker, id), 2 * MINUTES)));
  const kubeletStops = (host: LabHost, since: number) =>
    eventsOf(host, 'service', since).filter(({ name }) => name === 'kubelet');

  let released: { root: string; bin: string };
  let oldWorker: Child;
  let worker: Child;
  /** On the next release already; in the middle of its switch to it; and waiting, with a drain by hand. */
  let [done, switching, waiting] = [] as unknown as [LabHost, Moment, LabHost];
  let [spared, leftAt] = ['', 0];

  const applyReleasedManifests = async () => {
    await applyDefinitions(lab.kube, readManifests(join(released.root, 'deploy/crds.yaml')));
    await apply(lab.kube, readManifests(join(released.root, 'deploy/rbac.yaml')));
  };

  before('the released version leaves a pause and open runs', async () => {
    released = await buildReleasedVersion(join(lab.dir, 'released'));
    const old = async (...args: string[]) => {
      const { code, stderr } = await run(process.execPath, [released.bin, ...args], lab.info.env);
      assert.equal(code, 0, stderr);
    };
    const { rollout = {} } = (await lab.kube.of(WindowsFleets, 'casement').get('default'))?.spec as {
      rollout?: object;
    };
    await applyReleasedManifests();
    oldWorker = await lab.startWorker({ bin: released.bin });
    const pool = createPool(lab, { replicas: 2, entries: 2, version: POOL_VERSIONS.next });
    await listHosts(lab, lab.hosts);
    await Promise.all([untilServing(lab, lab.hosts), pool]);

    const [first] = await Promise.all([midSwitch(lab.hosts), patchFleet(lab, { release: RELEASES.next.name })]);
    done = first.host;
    [switching] = await Promise.all([midSwitch(lab.hosts.filter((host) => host !== done)), first.goOn()]);
    waiting = lab.hosts.find((host) => host !== done && host !== switching.host) ?? assert.fail();
    await old('rollout', 'pause');
    await runPod(lab, waiting, 'loose', { unmanaged: true });
    const [doomed, kept] = (await pool).map(({ metadata }) => metadata.name);
    spared = kept ?? '';
    await old('drain', waiting.nodeName, '--evict-unmanaged', '--detach');
    await old('pool', 'scale', 'workers', '--machine', doomed ?? '', '--detach');
    await untilBegunBy(oldWorker, byHand(waiting, 'drain'), POOL_RUN);
    await eventually(
      'the drain has its host',
      async () => (await recordOf(lab, waiting))?.status.workflow?.type === 'drainNode',
    );

    leftAt = Date.now();
    await installCasement(lab.kube, 'none');
    // The released CRD has dropped whatever the lab's fleet has to keep a rollout short.
    await patchFleet(lab, { rollout });
  });

  it('starts the open runs again while a released worker still polls', async () => {
    worker = await lab.startWorker();
    const upgrade = `lab/${switching.host.address}/upgrade`;
    await untilBegunBy(worker, 'lab/reconcile', byHand(waiting, 'drain'), POOL_RUN, upgrade);
    await oldWorker.stop();
    switching.goOn();
  });

  it('returns the node that was in the middle of its upgrade to service', async () => {
    await untilServing(lab, [switching.host]);
  });

  it('shows the drain that the new version costs, and keeps to the pause', async () => {
    await untilReason(lab, done, 'RolloutPaused');
    await untilReason(lab, waiting, 'RolloutPaused');
    const { hosts: planned } = JSON.parse((await casement(lab, 'plan', done.nodeName, '-o', 'json')).stdout);
    assert.equal(planned[0].cost, 'drain');
    for (const host of [done, waiting]) {
      assert.deepEqual(kubeletStops(host, leftAt), []);
      assert.ok(isServing((await findNode(lab, host)) ?? assert.fail()));
    }
    assert.equal((await machinesOfPool(lab, 'workers')).length, 2);
  });

  describe('and again, to a version after this one', () => {
    let next: Child;
    let follower: ReturnType<typeof follow>;

    function follow(...args: string[]) {
      const child = spawn(process.execPath, [CASEMENT_BIN, ...args], { env: { ...inheritedEnv(), ...lab.info.env } });
      lab.signal.addEventListener('abort', () => child.kill());
      const state = { said: '', exited: once(child, 'close') };
      for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (state.said += String(chunk)));
      return state;
    }

    it('does not do what an operator cancelled while no worker ran', async () => {
      follower = follow('drain', waiting.nodeName, '--evict-unmanaged');
      await succeed(lab, 'reboot', done.nodeName, '--detach');
      const typeOn = async (host: LabHost) => (await recordOf(lab, host))?.status.workflow?.type;
      await eventually('the reboot has its host', async () => (await typeOn(done)) === 'rebootNode');
      await eventually('the drain is followed', () => follower.said.includes('already running'));
      await worker.kill();
      await workflowOf(lab, byHand(done, 'reboot')).cancel();

      next = await lab.startWorker({ bin: copyAsNextVersion(join(lab.dir, 'next')).bin });
      await untilReason(lab, done, 'Cancelled');
      await assert.rejects(workflowOf(lab, byHand(done, 'reboot')).result());
    });

    it('goes back, and the later version stands by', async () => {
      worker = await lab.startWorker();
      await untilBegunBy(worker, 'lab/reconcile', byHand(waiting, 'drain'), POOL_RUN);
      await eventually('it stands by', () => readFileSync(next.log, 'utf8').includes('stands by'));
      await next.stop();
      assert.equal(await next.exited, 0);
    });

    it('carries on each run with its options when the pause ends, and a command follows throughout', async () => {
      assert.equal((await casement(lab, 'rollout', 'resume')).code, 0);
      assert.deepEqual(await follower.exited, [0, null], follower.said);
      assert.match(follower.said, /has started .* again[^]*is drained/);
      assert.equal(await lab.kube.of(Pods, 'default').get('loose'), undefined);
      const machines = await untilPoolServes(lab, 'workers', { replicas: 1 });
      assert.deepEqual(
        machines.map(({ metadata }) => metadata.name),
        [spared],
      );
      assert.deepEqual(eventsOf(done, 'boot', leftAt), []);
    });
  });

  // Mocha runs a suite's own tests before its inner suites.
  describe('in the end', () => {
    it('brings every node to the new version', async () => {
      await succeed(lab, 'uncordon', waiting.nodeName);
      assert.equal((await casement(lab, 'rollout', 'retry')).code, 0);
      await untilServing(lab, lab.hosts, RELEASES.next.kubernetes);
      await eventually('nothing differs', async () => (await casement(lab, 'plan')).code === 0, 2 * MINUTES);
      await untilIdle(lab);
      await untilServing(lab, lab.hosts);
    });

    it('has let no two versions work on one run', async () => {
      for (const { handle } of await allRuns(temporalClient(lab))) {
        const identities = ((await handle.fetchHistory()).events ?? []).flatMap(
          (event) =>
            (event.workflowTaskCompletedEventAttributes ?? event.activityTaskStartedEventAttributes)?.identity ?? [],
        );
        const versions = new Set(identities.filter(Boolean).map((identity) => identity.split(' ')[1]));
        assert.ok(versions.size <= 1, `${handle.workflowId} was run by ${[...new Set(identities)].join(', ')}`);
      }
    });

    it('can go back to the released version, whose reconciler then works', async () => {
      await worker.stop();
      await applyReleasedManifests();
      oldWorker = await lab.startWorker({ bin: released.bin });
      await patchFleet(lab, { node: { labels: { version: 'released' } } });
      await eventually(
        'it labels a Node',
        async () => (await findNode(lab, done))?.metadata.labels?.version === 'released',
      );
    });
  });
});
