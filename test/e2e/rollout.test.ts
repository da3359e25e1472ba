import assert from 'node:assert/strict';
import { Nodes, WindowsHosts } from '../../clients/kube/resources.js';
import {
  eventsOf,
  hostAt,
  kubeletVersions,
  MINUTES,
  nodeOf,
  recordOf,
  refuse,
  slotHolders,
  stopTimers,
  succeed,
  untilIdle,
  untilReason,
} from '../support/engine.js';
import {
  addRelease,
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
} from '../support/lab.js';
import { holdCordoned, midSwitch } from '../support/moments.js';

describe('a rollout', function () {
  this.timeout(4 * MINUTES);
  const lab = useLab({ hosts: [1, 2, 3].map(() => ({ containersInstalled: true })) });
  const versions = () => kubeletVersions(lab);
  const release = (kubernetes: string, more = {}) =>
    addRelease(lab, { name: kubernetes, kubernetes, containerd: RELEASES.current.containerd, ...more });
  const rollout = async (...args: string[]) => {
    const { code, stdout, stderr } = await casement(lab, 'rollout', ...args);
    assert.equal(code, 0, stderr);
    return stdout;
  };

  before(async () => {
    await stopTimers(lab);
    await listHosts(lab, lab.hosts.slice(0, 2));
    await untilServing(lab, lab.hosts.slice(0, 2));
  });

  it('refuses a kubelet newer than the control plane before it touches a host', async () => {
    const since = Date.now();
    await patchFleet(lab, { release: await release('v1.35.0') });
    await untilReason(lab, hostAt(lab, 0), 'VersionSkew');
    assert.match(
      await rollout('status'),
      /State: +VersionSkew: .*supports 1\.31 to 1\.34\. Upgrade the control plane first/,
    );
    assert.deepEqual(
      lab.hosts.flatMap((host) => eventsOf(host, 'exec', since)),
      [],
    );
  });

  it('waits for its window, sends the canary first, and gives new hosts and repairs the last good release', async () => {
    const [first, canary, newcomer] = [hostAt(lab, 0), hostAt(lab, 1), hostAt(lab, 2)];
    const hourElsewhere = (new Date().getUTCHours() + 9 + 12) % 24;
    const closed = { timeZone: 'Asia/Tokyo', windows: [{ schedule: `0 ${hourElsewhere} * * *`, duration: '1h' }] };
    const canaries = { selector: { 'kubernetes.io/hostname': canary.nodeName }, soak: '2s', approval: true };
    await patchFleet(lab, { release: await release('v1.34.1'), rollout: { ...closed, canary: canaries } });
    await untilReason(lab, canary, 'OutsideWindow');
    await patchFleet(lab, { rollout: { windows: [{ schedule: '0 * * * *', duration: '2h' }] } });
    await untilReason(lab, first, 'AwaitingApproval');

    await listHosts(lab, lab.hosts);
    await untilReason(lab, newcomer, 'AwaitingApproval');
    await first.stopService('kubelet');
    await eventually('it is repaired', () =>
      first.services().some(({ name, state }) => name === 'kubelet' && state === 'Running'),
    );
    await untilServing(lab, lab.hosts);
    assert.deepEqual(await versions(), ['v1.33.7', 'v1.34.1', 'v1.33.7']);
    const { canaries: chosen, remaining, lastGood } = await succeed(lab, 'rollout', 'status');
    assert.deepEqual([chosen, remaining, lastGood], [['win-2'], ['win-1', 'win-3'], RELEASES.current.name]);
  });

  it('lets one node go ahead of an approval when that is asked for by name', async () => {
    await succeed(lab, 'upgrade', hostAt(lab, 2).nodeName, '--ignore-canary');
    await untilReason(lab, hostAt(lab, 0), 'AwaitingApproval');
    assert.deepEqual(await versions(), ['v1.33.7', 'v1.34.1', 'v1.34.1']);
  });

  it('holds an approval for one target only, and keeps a pause out of the spec', async () => {
    await rollout('pause');
    await rollout('approve', 'v1.34.1');
    await patchFleet(lab, { release: await release('v1.34.2') });
    assert.match(await refuse(lab, 'rollout', 'approve', 'v1.34.1'), /now wants v1\.34\.2/);
    assert.doesNotMatch(
      (await kubectl(lab, 'get', 'windowsfleet', '-n', 'casement', '-o', 'jsonpath={.items[0].spec}')).stdout,
      /paused/,
    );
    await rollout('resume');
    await untilServing(lab, [hostAt(lab, 1)], 'v1.34.2');
    await untilReason(lab, hostAt(lab, 0), 'AwaitingApproval');
    assert.deepEqual(await versions(), ['v1.33.7', 'v1.34.2', 'v1.34.1']);
  });

  it('takes a higher limit in mid-rollout', async () => {
    const watch = await judge(lab, { maxUnavailable: 2 });
    const letGo = holdCordoned(lab);
    await rollout('approve');
    await eventually('one is out', () => watch.verdict().mostOut === 1);
    await patchFleet(lab, { rollout: { maxUnavailable: '67%', canary: null } });
    await eventually('two are out', () => watch.verdict().mostOut === 2);
    letGo();
    await untilServing(lab, lab.hosts, 'v1.34.2');
    await patchFleet(lab, { rollout: { maxUnavailable: 1 } });
    await untilIdle(lab);
    assert.deepEqual(watch.verdict().breaches, []);
  });

  it('does not downgrade unasked, even when its records come back from an older backup', async () => {
    const [host, since] = [hostAt(lab, 0), Date.now()];
    await patchFleet(lab, { release: 'v1.34.1' });
    await untilReason(lab, host, 'DowngradeNeedsConsent');
    await lab.kube
      .of(WindowsHosts, 'casement')
      .patch(host.address, { status: { kubernetesVersion: 'v1.33.7', target: 'older' } }, 'status');
    await lab.kube.of(Nodes).delete(hostAt(lab, 1).nodeName);
    await untilServing(lab, lab.hosts, 'v1.34.2');
    assert.match(await refuse(lab, 'upgrade', host.nodeName), /older than what nodes run/);
    assert.deepEqual([await versions(), eventsOf(host, 'service', since)], [['v1.34.2', 'v1.34.2', 'v1.34.2'], []]);

    await succeed(lab, 'upgrade', host.nodeName, '--allow-downgrade');
    await untilIdle(lab);
    assert.deepEqual(await versions(), ['v1.34.1', 'v1.34.2', 'v1.34.2']);
    await rollout('approve');
    await untilServing(lab, lab.hosts, 'v1.34.1');
    await untilIdle(lab);
  });

  it('lifts a halt once a node that overrides it is verified', async () => {
    const host = hostAt(lab, 0);
    await patchFleet(lab, { release: await release('v1.34.3'), rollout: { paused: true } });
    const failing = refuse(lab, 'upgrade', host.nodeName, '--ignore-pause');
    const change = await midSwitch([host]);
    host.machine.writeFile('C:\\k\\kubelet.conf', 'damaged: [');
    change.goOn();
    assert.match(await failing, /The node is back on release v1\.34\.1/);
    await untilReason(lab, hostAt(lab, 1), 'RolloutHalted');

    await succeed(lab, 'upgrade', host.nodeName, '--ignore-pause', '--ignore-halt');
    await untilReason(lab, hostAt(lab, 1), 'RolloutPaused');
    assert.deepEqual(await versions(), ['v1.34.3', 'v1.34.1', 'v1.34.1']);
  });

  it('tries a failed release again only when told to, halts under a higher limit too, and goes back with no consent', async () => {
    const [first, ...others] = [hostAt(lab, 0), hostAt(lab, 1), hostAt(lab, 2)];
    const watch = await judge(lab, { maxUnavailable: 2 });
    await patchFleet(lab, {
      release: await release('v1.34.4', { kubeletDefect: 'never-starts' }),
      rollout: { paused: false },
    });
    const untilHalted = async (outages: number) => {
      await eventually(`${outages} have been out`, () => watch.verdict().outages.length === outages);
      await untilIdle(lab);
      assert.deepEqual(
        [(await succeed(lab, 'rollout', 'status')).reason, watch.verdict().outages.length],
        ['RolloutHalted', outages],
      );
    };
    await untilHalted(1);
    assert.equal(watch.verdict().mostOut, 1);

    // No node has proved the release, so the second slot stays free.
    await patchFleet(lab, { rollout: { maxUnavailable: 2 } });
    assert.match(await rollout('retry'), /The halt is lifted/);
    await untilHalted(2);
    assert.equal(watch.verdict().mostOut, 1);
    await untilServing(lab, lab.hosts);
    await patchFleet(lab, { rollout: { maxUnavailable: 1 } });
    assert.match(await refuse(lab, 'upgrade', first.nodeName), /The rollout is halted/);
    assert.match(
      await refuse(lab, 'upgrade', first.nodeName, '--ignore-halt'),
      /The node is back on release v1\.34\.3/,
    );

    await patchFleet(lab, { release: 'v1.34.1' });
    await untilServing(lab, [first, ...others], 'v1.34.1');
    await untilIdle(lab);
    assert.deepEqual(watch.verdict().breaches, []);
  });

  it('keeps a node cordoned, with its slot, that cannot be rolled back, until an operator releases it', async () => {
    const host = hostAt(lab, 0);
    await patchFleet(lab, {
      release: await release('v1.34.5'),
      rollout: { paused: true },
      node: { readyTimeout: '3s' },
    });
    for (const each of lab.hosts) await untilReason(lab, each, 'RolloutPaused');
    // Once the node is out, its kube-proxy is replaced by one that never becomes ready.
    const unhook = host.onExec(async () => {
      if (!(await nodeOf(lab, host)).spec?.unschedulable) return;
      unhook();
      const template = { spec: { containers: [{ name: 'kube-proxy-windows', image: 'lab.invalid/never-ready' }] } };
      const patch = JSON.stringify({ spec: { updateStrategy: { type: 'OnDelete', rollingUpdate: null }, template } });
      await kubectl(lab, 'patch', 'daemonset', '-n', 'kube-system', 'kube-proxy-windows', '-p', patch);
      await kubectl(lab, 'delete', 'pod', '-n', 'kube-system', '--field-selector', `spec.nodeName=${host.nodeName}`);
    });
    const said = await refuse(lab, 'upgrade', host.nodeName, '--ignore-pause');
    assert.match(said, /not ready: kube-system\/kube-proxy-windows.*Switching back failed too/);
    assert.deepEqual([isServing(await nodeOf(lab, host)), await slotHolders(lab)], [false, [host.address]]);
    assert.equal((await recordOf(lab, host))?.status.phase, 'Failed');

    await patchFleet(lab, { rollout: { paused: false } });
    const queued = succeed(lab, 'drain', 'win-2');
    await untilReason(lab, hostAt(lab, 1), 'WaitingForSlot');
    await rollout('release-slot', host.nodeName);
    await queued;
    assert.equal((await nodeOf(lab, host)).spec?.unschedulable, true);
  });
});
