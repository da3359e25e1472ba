import assert from 'node:assert/strict';
import { readdirSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Nodes, Pods, Secrets, WindowsFleets, WindowsHosts, WindowsReleases } from '../../clients/kube/resources.js';
import { pauseImage, pull } from '../../lab/judges/observe.js';
import { failAfterUncordon, hasKubelet, loseCniFile } from '../../lab/releases/defects.js';
import { startRegistry, type Registry } from '../../lab/releases/registry.js';
import { PATHS } from '../../model/desired-state/paths.js';
import { putSecret } from '../support/costs.js';
import {
  eventsOf,
  fleetStatus,
  hostAt,
  kubeletVersions,
  MINUTES,
  nodeOf,
  onDrive,
  recordOf,
  refuse,
  runPod,
  slotHolders,
  stopTimers,
  succeed,
  untilFleetSays,
  untilIdle,
  untilReason,
} from '../support/engine.js';
import { startProxy } from '../support/http-proxy.js';
import {
  casement,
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
import { workflowOf } from '../support/temporal.js';

const { current, next } = RELEASES;
const RBAC_FILE = fileURLToPath(new URL('../../deploy/rbac.yaml', import.meta.url));
const CLOSED_PORT = '127.0.0.1:1';
const CLOSED_WINDOWS = [{ schedule: '0 0 29 2 *', duration: '1m' }];

/** The node fails its probation, but stays Ready. */
function crashKubeletBriefly(host: LabHost) {
  host.alterService('kubelet', { recovery: { resetSeconds: 300, actions: [{ type: 'restart', delayMs: 10 }] } });
  host.crashService('kubelet');
}

describe('a change that is proved by use', function () {
  this.timeout(4 * MINUTES);
  const lab = useLab({ hosts: [1, 2, 3].map(() => ({ containersInstalled: true })), probation: '10s' });
  const allOn = (version) => lab.hosts.map(() => version);
  const untilHalted = () => eventually('the rollout halts', async () => (await fleetStatus(lab)).halt, 2 * MINUTES);

  async function untilConverged() {
    await eventually('the fleet converges', async () => (await fleetStatus(lab)).reason === 'Converged');
    await untilIdle(lab);
  }

  const firstOut = (watch) =>
    eventually('a node is out', () => lab.hosts.find(({ nodeName }) => nodeName === watch.verdict().outages[0]));

  const firstOnProbation = () =>
    eventually('a node is on probation', async () => {
      const records = await Promise.all(lab.hosts.map((host) => recordOf(lab, host)));
      return lab.hosts[records.findIndex((record) => record?.status.reason === 'OnProbation')];
    });

  /** Makes a change that must cost one node one time or twice, halt, and leave the fleet as it was. Gives the halt. */
  async function halts(change, undo) {
    const watch = await judge(lab);
    await patchFleet(lab, change);
    const halt = await untilHalted();
    const host = lab.hosts.find(({ nodeName }) => nodeName === halt.host) as LabHost;
    await untilReason(lab, host, 'RolledBack');
    await untilServing(lab, lab.hosts, current.kubernetes);
    await untilIdle(lab);
    const { breaches, outages } = watch.verdict();
    assert.deepEqual([breaches, [...new Set(outages)]], [[], [halt.host]]);
    assert.deepEqual(await slotHolders(lab), []);
    assert.deepEqual(await lab.kube.of(Pods, 'casement-probe').list(), []);
    await patchFleet(lab, undo);
    await eventually('the halt is over', async () => !(await fleetStatus(lab)).halt);
    return halt.message;
  }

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
    const message = await halts(change, { release: current.name, rollout: { maxUnavailable: 1, probation: '10s' } });
    await stop();
    assert.match(message, /failed its probation: its Node turned NotReady .*cni plugin not initialized/);
  });

  it('sees a service that dies, although its recovery starts it again at once', async () => {
    const fault = { isOnRelease: hasKubelet(next.kubernetes), afterMs: 3000, strike: crashKubeletBriefly };
    const stop = await failAfterUncordon(lab, fault);
    const message = await halts({ release: next.name }, { release: current.name });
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
    await untilConverged();
  });

  it('fails a node that can run no pod', async () => {
    const message = await halts({ kubelet: { config: { maxPods: 2 } } }, { kubelet: null });
    assert.match(message, /a probe pod did not run on it \(OutOfpods: /);
  });

  it('fails a node whose serving certificate is refused', async () => {
    const records = lab.kube.of(WindowsHosts, 'casement');
    const halted = halts({ release: next.name, node: { readyTimeout: '12s' } }, { release: current.name, node: null });
    const moment = await midSwitch(lab.hosts);
    const { address, machine } = moment.host;
    rmSync(machine.realPath('C:\\var\\lib\\kubelet\\pki\\kubelet-server-current.pem'));
    await records.patch(address, { status: { addresses: [] } }, 'status');
    moment.goOn();
    await untilHalted();
    await records.patch(address, { status: { addresses: [address] } }, 'status');
    assert.match(
      await halted,
      /serving certificate \(csr-\w+\) is not approved, since .* is not one of the host's own/,
    );
  });

  it('fails a node that can no longer pull through its proxy', async () => {
    const message = await halts({ proxy: { httpsProxy: `http://${CLOSED_PORT}` } }, { proxy: null });
    assert.match(message, /can no longer pull registry\.k8s\.io\/pause.*proxyconnect/);
  });

  it('costs one node when the password of the proxy is wrong', async () => {
    const proxy = await startProxy('nodes:right');
    const message = await halts({ proxy: { httpsProxy: `http://nodes:wrong@${proxy.host}` } }, { proxy: null });
    proxy.stop();
    assert.match(message, /can no longer pull registry\.k8s\.io\/pause.*Proxy Authentication Required/);
    assert.deepEqual([...new Set(proxy.answers)], [407]);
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

  it('takes a wrong login, wrong trust and an empty mirror back from one host, and accepts an intended loss', async () => {
    const login = { username: 'nodes', password: 'right' };
    const registries = await Promise.all([startRegistry({ login }), startRegistry(), startRegistry()]);
    const [own, pods, mirror] = registries;
    const trusting = (ca = (registry: Registry) => registry.ca) => ({
      registries: { hosts: registries.map((one) => ({ name: one.host, ca: { pem: ca(one) } })), pullSecret: 'pull' },
    });
    const logIn = (password: string) => {
      const auths = { [own.host]: { ...login, password } };
      return putSecret(lab, 'pull', { '.dockerconfigjson': JSON.stringify({ auths }) });
    };
    const whoPulls = () => Promise.all(lab.hosts.map(async (host) => !!(await pull(host, `${own.host}/app`)).from));

    /** Makes a change, and returns the message of its halt, or `accepted`. */
    async function verdictOn(change: () => Promise<unknown>): Promise<string> {
      const before = await fleetStatus(lab);
      await change();
      const verdict = await eventually('a host has tried it', async () => {
        const { lastGoodSettings, settingsHalt } = await fleetStatus(lab);
        if (lastGoodSettings !== before.lastGoodSettings) return 'accepted';
        return settingsHalt?.target !== before.settingsHalt?.target && settingsHalt?.message;
      });
      await (verdict === 'accepted' ? untilConverged() : untilIdle(lab));
      return verdict;
    }

    try {
      for (const registry of [own, pods]) registry.push('app');
      await logIn('right');
      assert.equal(await verdictOn(() => patchFleet(lab, trusting())), 'accepted');
      const wrongCa = trusting(() => mirror.ca);
      assert.match(await verdictOn(() => patchFleet(lab, wrongCa)), /can no longer pull from 127.*certificate/);
      assert.deepEqual(await whoPulls(), allOn(true));
      await patchFleet(lab, trusting());
      assert.match(await verdictOn(() => logIn('wrong')), /can no longer pull from 127.*401/);
      assert.deepEqual(await whoPulls(), allOn(true));
      await logIn('right');

      const proved = (await fleetStatus(lab)).lastGoodSettings;
      const auths = { [own.host]: { ...login, password: 'right' }, '127.0.0.1:1': login };
      await putSecret(lab, 'pull', { '.dockerconfigjson': JSON.stringify({ auths }) });
      await patchFleet(lab, { registries: { mirrors: [{ source: 'silent.invalid', mirrors: ['127.0.0.1:1'] }] } });
      await eventually('a new login cannot be tried', async () => {
        const records = await Promise.all(lab.hosts.map((host) => recordOf(lab, host)));
        return records.some((record) => record?.status.message?.includes('cannot try the new login'));
      });
      const reached = lab.hosts.filter((host) => onDrive(host, `${PATHS.registries}\\silent.invalid`));
      assert.deepEqual([reached.length, (await fleetStatus(lab)).lastGoodSettings], [1, proved]);
      await patchFleet(lab, { registries: { mirrors: null } });
      await logIn('right');
      await untilConverged();

      for (const host of lab.hosts) {
        await runPod(lab, host, `app-${host.nodeName}`, { containers: [{ name: 'app', image: `${pods.host}/app` }] });
        await eventually('it lists the image', async () => JSON.stringify(await nodeOf(lab, host)).includes('/app@'));
      }
      pods.login = { username: 'pod', password: 'own' };
      const mirrors = [{ source: pods.host, mirrors: [mirror.host], neverContactSource: true }];
      assert.match(await verdictOn(() => patchFleet(lab, { registries: { mirrors } })), /app@sha256:.*not found/);
      const digest = mirror.push('app');
      assert.equal(await verdictOn(() => succeedQuietly('rollout', 'retry').then(untilConverged)), 'accepted');
      assert.ok(mirror.requests.some(({ url, status }) => url.includes(digest) && status === 200));

      assert.match(await verdictOn(() => patchFleet(lab, { registries: { pullSecret: null } })), /can no longer pull/);
      const pastHalt = ['upgrade', hostAt(lab, 0).nodeName, '--ignore-halt'];
      assert.match(await refuse(lab, ...pastHalt), /can no longer pull/);
      assert.deepEqual(await whoPulls(), allOn(true));
      await succeed(lab, ...pastHalt, '--accept-lost-pulls');
      await untilConverged();
      assert.match((await recordOf(lab, hostAt(lab, 0)))?.status.warning ?? '', /can no longer pull/);
      assert.deepEqual(await whoPulls(), allOn(false));
    } finally {
      await kubectl(lab, 'delete', 'pod', '--force', ...lab.hosts.map(({ nodeName }) => `app-${nodeName}`));
      await Promise.all(registries.map((registry) => registry.stop()));
      await patchFleet(lab, { registries: null });
    }
    await eventually('the settings are gone', () => lab.hosts.every((host) => !onDrive(host, PATHS.registryCas)));
    await untilConverged();
  });

  it('gives a dead mirror to one host and takes it back, even while the rollout is paused', async () => {
    const hostsFile = (registry) => `C:\\k\\containerd\\registries\\${registry}\\hosts.toml`;
    await succeedQuietly('rollout', 'pause');
    for (const source of ['registry.k8s.io', 'quay.io']) {
      const since = Date.now();
      const mirrors = [{ source, mirrors: [CLOSED_PORT], neverContactSource: true }];
      await patchFleet(lab, { registries: { mirrors } });
      await untilFleetSays(lab, new RegExp(`can no longer pull (from )?${source}`));
      await untilIdle(lab);
      assert.deepEqual(
        lab.hosts.map((host) => onDrive(host, hostsFile(source))),
        allOn(false),
      );
      assert.equal(
        lab.hosts.filter((host) => eventsOf(host, 'upload', since).some(({ path }) => path.endsWith('.part'))).length,
        1,
      );
      assert.equal((await fleetStatus(lab)).reason, 'SettingsHalted');
    }

    const mirror = await startRegistry();
    mirror.push('pause', '3.10.2');
    const mirrors = [{ source: 'registry.k8s.io', mirrors: [mirror.host], neverContactSource: true }];
    await patchFleet(lab, { registries: { mirrors, hosts: [{ name: mirror.host, ca: { pem: mirror.ca } }] } });
    for (const host of lab.hosts) {
      await eventually('it pulls from the mirror', async () =>
        (await pull(host, 'registry.k8s.io/pause:3.10.2')).from?.includes(mirror.host),
      );
    }
    await patchFleet(lab, { registries: null });
    await eventually('the mirror is gone', () =>
      lab.hosts.every((host) => !onDrive(host, hostsFile('registry.k8s.io'))),
    );
    await untilIdle(lab);
    await mirror.stop();
  });

  it('stays paused when the fleet is deleted and applied again', async () => {
    const fleets = lab.kube.of(WindowsFleets, 'casement');
    const { spec } = (await fleets.get('default')) as { spec: object };
    const watch = await judge(lab);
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
    await succeedQuietly('rollout', 'resume');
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

  async function succeedQuietly(...args: string[]) {
    const { code, stderr } = await casement(lab, ...args);
    assert.equal(code, 0, stderr);
  }
});
