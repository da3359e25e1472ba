import assert from 'node:assert/strict';
import { readdirSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Nodes, Pods, Secrets, WindowsFleets, WindowsHosts, WindowsReleases } from '../../clients/kube/resources.js';
import { pauseImage } from '../../lab/judges/observe.js';
import { failAfterUncordon, hasKubelet, loseCniFile } from '../../lab/releases/defects.js';
import { startRegistry } from '../../lab/releases/registry.js';
import {
  fleetStatus,
  hostAt,
  kubeletVersions,
  MINUTES,
  nodeOf,
  recordOf,
  slotHolders,
  stopTimers,
  succeed,
  succeedQuietly,
  untilFleetSays,
  untilIdle,
  untilReason,
} from '../support/engine.js';
import {
  eventually,
  isServing,
  judge,
  kubectl,
  listHosts,
  patchFleet,
  RELEASES,
  untilServing,
  useLab,
  workerWrites,
  type LabHost,
} from '../support/lab.js';
import { midSwitch } from '../support/moments.js';
import { expectHalt, untilConverged, untilHalted } from '../support/rollouts.js';
import { workflowOf } from '../support/temporal.js';

const { current, next } = RELEASES;
const RBAC_FILE = fileURLToPath(new URL('../../deploy/rbac.yaml', import.meta.url));
const CLOSED_WINDOWS = [{ schedule: '0 0 29 2 *', duration: '1m' }];

/** The node fails its probation, but stays Ready. */
function crashKubeletBriefly(host: LabHost) {
  host.alterService('kubelet', { recovery: { resetSeconds: 300, actions: [{ type: 'restart', delayMs: 10 }] } });
  host.crashService('kubelet');
}

describe('a change that is proved by use', function () {
  this.timeout(4 * MINUTES);
  const lab = useLab({ hosts: [1, 2, 3].map(() => ({ containersInstalled: true })), probation: '10s' });

  const firstOut = (watch) =>
    eventually('a node is out', () => lab.hosts.find(({ nodeName }) => nodeName === watch.verdict().outages[0]));

  const firstOnProbation = () =>
    eventually('a node is on probation', async () => {
      const records = await Promise.all(lab.hosts.map((host) => recordOf(lab, host)));
      return lab.hosts[records.findIndex((record) => record?.status.reason === 'OnProbation')];
    });

  before(async () => {
    await stopTimers(lab);
    await listHosts(lab, lab.hosts);
    await untilServing(lab, lab.hosts);
    await untilIdle(lab);
  });

  it('runs a probe pod on each joining node, where Pod Security allows nothing privileged', async () => {
    const probes = workerWrites(lab).filter(({ verb, resource }) => verb === 'create' && resource === 'pods');
    assert.ok(probes.filter(({ code }) => code === 201).length >= 3);
    assert.deepEqual([...new Set(probes.map(({ namespace }) => namespace))], ['casement-probe']);
    const pods = lab.kube.of(Pods, 'casement-probe');
    assert.deepEqual(await pods.list(), []);
    const spec = { hostNetwork: true, containers: [{ name: 'app', image: 'lab.invalid/web' }] };
    await assert.rejects(pods.create({ metadata: { name: 'privileged' }, spec }), /violates PodSecurity "restricted/);
  });

  it('costs one node when a release fails after its uncordon, even with slots for all', async () => {
    const fault = { isOnRelease: hasKubelet(next.kubernetes), afterMs: 3000, strike: loseCniFile };
    const stop = await failAfterUncordon(lab, fault);
    const change = { release: next.name, rollout: { maxUnavailable: 3, probation: null } };
    const message = await expectHalt(lab, change, {
      release: current.name,
      rollout: { maxUnavailable: 1, probation: '10s' },
    });
    await stop();
    assert.match(message, /failed its probation: its Node turned NotReady .*cni plugin not initialized/);
  });

  it('sees a service that dies, although its recovery starts it again at once', async () => {
    const fault = { isOnRelease: hasKubelet(next.kubernetes), afterMs: 3000, strike: crashKubeletBriefly };
    const stop = await failAfterUncordon(lab, fault);
    const message = await expectHalt(lab, { release: next.name }, { release: current.name });
    await stop();
    assert.match(message, /failed its probation: service kubelet stopped/);
  });

  it("holds an operator's drain back until the first node has passed, unless it is told to go ahead", async () => {
    await patchFleet(lab, { release: next.name, rollout: { probation: null } });
    const first = await firstOnProbation();
    const other = lab.hosts.find((host) => host !== first) as LabHost;
    const { workflowId } = await succeed(lab, 'drain', other.nodeName, '--detach');
    await eventually('the drain waits', async () => {
      const { message = '' } = (await recordOf(lab, other))?.status ?? {};
      return message.includes(`${first.nodeName}, the first node of a rollout, to end its probation`);
    });
    assert.ok(isServing(await nodeOf(lab, other)));
    const waiting = workflowOf(lab, workflowId);
    await waiting.cancel();
    await assert.rejects(waiting.result());
    assert.equal((await succeed(lab, 'drain', other.nodeName, '--ignore-canary')).outcome, 'drained');
    await succeed(lab, 'uncordon', other.nodeName);
    await patchFleet(lab, { release: current.name, rollout: { probation: '10s' } });
    await untilServing(lab, lab.hosts, current.kubernetes);
    await untilIdle(lab);
  });

  it('counts a node against the limit when it goes down between its failed probation and its rollback', async () => {
    const held = hostAt(lab, 2);
    await succeed(lab, 'drain', held.nodeName, '--hold');
    await patchFleet(lab, { release: next.name, rollout: { maxUnavailable: 2, probation: null } });
    const host = await firstOnProbation();
    await patchFleet(lab, { rollout: { maxUnavailable: 1 } });
    crashKubeletBriefly(host);
    await untilReason(lab, host, 'WaitingForSlot');
    const rollback = midSwitch([host]);
    loseCniFile(host);
    const moment = await rollback;
    const holders = await slotHolders(lab);
    moment.goOn();
    await untilReason(lab, host, 'RolledBack');
    await patchFleet(lab, { release: current.name, rollout: { probation: '10s' } });
    await succeed(lab, 'uncordon', held.nodeName);
    await untilServing(lab, lab.hosts, current.kubernetes);
    await untilIdle(lab);
    assert.deepEqual(holders, [held.address, host.address]);
  });

  it('rolls a node back although the probe namespace is missing, and uncordons it once that is back', async () => {
    await patchFleet(lab, { release: next.name, rollout: { probation: null } });
    const host = await firstOnProbation();
    await kubectl(lab, 'delete', 'namespace', 'casement-probe');
    crashKubeletBriefly(host);
    await eventually('it has the previous kubelet', async () =>
      hasKubelet(current.kubernetes)(await nodeOf(lab, host)),
    );
    assert.equal((await nodeOf(lab, host)).spec?.unschedulable, true);
    await kubectl(lab, 'apply', '--server-side', '--force-conflicts', '-f', RBAC_FILE);
    await patchFleet(lab, { release: current.name, rollout: { probation: '10s' } });
    await untilServing(lab, lab.hosts, current.kubernetes);
    await untilIdle(lab);
  });

  it('rolls a node back although the bad release has been deleted, and its run with it', async () => {
    const releases = lab.kube.of(WindowsReleases, 'casement');
    const { spec } = (await releases.get(next.name)) as { spec: object };
    await patchFleet(lab, { release: next.name, rollout: { probation: null } });
    const host = await firstOnProbation();
    await releases.delete(next.name);
    try {
      await untilFleetSays(lab, /WindowsRelease .* does not exist/);
      const { workflow } = (await recordOf(lab, host))?.status ?? {};
      await workflowOf(lab, workflow?.id ?? '').terminate();
      crashKubeletBriefly(host);
      await untilReason(lab, host, 'RolledBack');
      await untilServing(lab, lab.hosts, current.kubernetes);
      assert.equal((await fleetStatus(lab)).halt.host, host.nodeName);
    } finally {
      await patchFleet(lab, { release: current.name, rollout: { probation: '10s' } });
      await releases.create({ metadata: { name: next.name }, spec });
    }
    await untilConverged(lab);
  });

  it('fails a node that can run no pod', async () => {
    const message = await expectHalt(lab, { kubelet: { config: { maxPods: 2 } } }, { kubelet: null });
    assert.match(message, /a probe pod did not run on it \(OutOfpods: /);
  });

  it('fails a node whose serving certificate is refused', async () => {
    const records = lab.kube.of(WindowsHosts, 'casement');
    const halted = expectHalt(
      lab,
      { release: next.name, node: { readyTimeout: '12s' } },
      { release: current.name, node: null },
    );
    const moment = await midSwitch(lab.hosts);
    const { address, machine } = moment.host;
    rmSync(machine.realPath('C:\\var\\lib\\kubelet\\pki\\kubelet-server-current.pem'));
    await records.patch(address, { status: { addresses: [] } }, 'status');
    moment.goOn();
    await untilHalted(lab);
    await records.patch(address, { status: { addresses: [address] } }, 'status');
    assert.match(
      await halted,
      /serving certificate \(csr-\w+\) is not approved, since .* is not one of the host's own/,
    );
  });

  it('goes back at once when a setting that keeps a node from passing is taken back, although its mark is deleted', async () => {
    const [registry, watch] = [await startRegistry(), await judge(lab)];
    const hosts = [{ name: registry.host, ca: { pem: registry.ca } }];
    await patchFleet(lab, { registries: { hosts, pauseImage: `${registry.host}/absent:1` } });
    const host = await firstOut(watch);
    await lab.kube.of(Nodes).patch(host.nodeName, { metadata: { annotations: { 'casement.dev/cordoned': null } } });
    await eventually('it has the setting', () => pauseImage(host).endsWith('/absent:1'));
    await eventually('it is checked', async () =>
      /^(Waiting|Verifying)/.test((await recordOf(lab, host))?.status.reason ?? ''),
    );
    await patchFleet(lab, { registries: null });
    await untilServing(lab, lab.hosts);
    await untilIdle(lab);
    await registry.stop();
    assert.equal(pauseImage(host), 'registry.k8s.io/pause:3.10.2');
    assert.deepEqual([watch.verdict().breaches, watch.verdict().outages], [[], [host.nodeName]]);
  });

  it('goes back unasked although the record was deleted on probation', async () => {
    const watch = await judge(lab);
    await patchFleet(lab, { release: next.name, rollout: { probation: null } });
    const host = await firstOut(watch);
    await untilReason(lab, host, 'OnProbation');
    await lab.kube.of(WindowsHosts, 'casement').delete(host.address);
    await untilReason(lab, host, 'OnProbation');
    await patchFleet(lab, { release: current.name });
    await untilServing(lab, lab.hosts, current.kubernetes);
    await untilIdle(lab);
    await patchFleet(lab, { rollout: { probation: '10s' } });
    assert.deepEqual([watch.verdict().breaches, watch.verdict().outages], [[], [host.nodeName, host.nodeName]]);
  });

  it('stays paused when the fleet is deleted and applied again', async () => {
    const fleets = lab.kube.of(WindowsFleets, 'casement');
    const { spec } = (await fleets.get('default')) as { spec: object };
    const watch = await judge(lab);
    await succeedQuietly(lab, 'rollout', 'pause');
    await fleets.delete('default');
    await fleets.create({ metadata: { name: 'default' }, spec: { ...spec, release: next.name } });
    for (const host of lab.hosts) await untilReason(lab, host, 'RolloutPaused');
    assert.deepEqual(watch.verdict().outages, []);
    assert.equal((await fleetStatus(lab)).lastGood.release.name, current.name);
  });

  it('does not blame a good release for a key that cannot be read, and keeps the previous files until probation ends', async () => {
    const secrets = lab.kube.of(Secrets, 'casement');
    const { data } = (await secrets.get('cloud-private-key')) ?? {};
    const stored = (host: LabHost) => readdirSync(host.machine.realPath('C:\\k\\casement\\store')).length;
    const [watch, moment] = [await judge(lab), midSwitch(lab.hosts)];
    await succeedQuietly(lab, 'rollout', 'resume');
    const held = await moment;
    const { host } = held;
    await secrets.patch('cloud-private-key', { data: { 'private-key.pem': btoa('not a key') } });
    held.goOn();
    await untilReason(lab, host, 'InvalidKey');
    await secrets.patch('cloud-private-key', { data });

    await untilReason(lab, host, 'OnProbation');
    const onProbation = stored(host);
    assert.notEqual((await fleetStatus(lab)).reason, 'Converged');
    await patchFleet(lab, { rollout: { probation: '4s' } });
    await eventually('a second node starts', () => watch.verdict().outages.length > 1, MINUTES);
    assert.equal((await recordOf(lab, host))?.status.operation, undefined);
    assert.ok(stored(host) < onProbation);
    await untilServing(lab, lab.hosts, next.kubernetes);
    await untilIdle(lab);
    assert.deepEqual([watch.verdict().breaches, (await fleetStatus(lab)).halt], [[], undefined]);
    assert.equal((await fleetStatus(lab)).lastGood.release.name, next.name);
  });

  it('takes nodes that are down back at once, with no approval and outside every window', async () => {
    const down = lab.hosts.slice(0, 2);
    down.forEach(loseCniFile);
    for (const host of down) await eventually('it is down', async () => !isServing(await nodeOf(lab, host)));
    await patchFleet(lab, { release: current.name, rollout: { windows: CLOSED_WINDOWS, maxUnhealthy: 0 } });
    await untilServing(lab, down, current.kubernetes);
    await untilIdle(lab);
    assert.deepEqual(await kubeletVersions(lab), [current.kubernetes, current.kubernetes, next.kubernetes]);
    assert.equal((await fleetStatus(lab)).reason, 'DowngradeNeedsConsent');
  });
});
