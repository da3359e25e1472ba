import assert from 'node:assert/strict';
import { FleetSpecSchema } from '../../../../model/api/fleet.js';
import { closedUntil } from '../../../../model/api/maintenance.js';
import { versionSkewError } from '../../../../model/api/versions.js';
import { isSameBoot } from '../../../../model/desired-state/boot.js';
import { fleetFingerprint } from '../../../../model/desired-state/desired.js';
import type { DesiredConfig, ReconcilerSnapshot } from '../../../../model/reconcile/fleet-config.js';
import { buildDesiredState } from '../../../../model/reconcile/host-state.js';
import { decideRevision } from '../../../../model/reconcile/revision-decision.js';
import { preflightError } from '../../../../model/rollout/preflight.js';
import { revisionForNewHost } from '../../../../model/rollout/progress.js';
import { waitReason } from '../../../../model/rollout/wait-reason.js';
import { desiredConfig, joinedHost, nodeFor, buildSnapshot } from '../../../support/fixtures.js';

const NEXT = { kubelet: 'd' };
const HOSTS = [1, 2, 3].map((number) => joinedHost(number));
const upgraded = (host) => ({
  ...host,
  status: { ...host.status, target: buildDesiredState(desiredConfig(NEXT), host).fingerprint },
});
const desiredIn = (snapshot: ReconcilerSnapshot) => snapshot.desired as DesiredConfig;
const statusOf = (snapshot: ReconcilerSnapshot) => desiredIn(snapshot).fleet.status;
const waits = (snapshot: ReconcilerSnapshot, purpose = 'advance', options = {}) =>
  snapshot.hosts.map((host) => waitReason({ purpose: purpose as 'advance', options }, host, snapshot)?.reason);
const nodesWithDown = (hosts, ...down) =>
  hosts.map((host, index) => nodeFor(host, { ready: down.includes(index) ? 'Unknown' : 'True' }));

describe('maintenance windows', () => {
  const calendar = { timeZone: 'Europe/Berlin', windows: [{ schedule: '0 22 * * FRI', duration: '6h' }] };
  const opens = (now, settings = calendar) => {
    const time = closedUntil(settings, Date.parse(now));
    return time === undefined ? 'open' : new Date(time).toISOString();
  };

  it('opens on the minute, runs past midnight, and closes on the minute', () => {
    assert.equal(opens('2027-01-08T20:59:59Z'), '2027-01-08T21:00:00.000Z');
    for (const now of ['2027-01-08T21:00:00Z', '2027-01-09T02:59:59Z']) assert.equal(opens(now), 'open');
    assert.equal(opens('2027-01-09T03:00:00Z'), '2027-01-15T21:00:00.000Z');
  });

  it('follows summer time, and is always open when there is none', () => {
    assert.equal(opens('2027-07-01T00:00:00Z'), '2027-07-02T20:00:00.000Z');
    assert.equal(opens('2027-07-01T00:00:00Z', { ...calendar, windows: [] }), 'open');
  });

  it('refuses a schedule that never comes, and an unknown time zone', () => {
    const fault = (rollout) => FleetSpecSchema.safeParse({ release: 'a', rollout }).error?.issues[0]?.message ?? '';
    for (const schedule of ['22:00', '0 0 31 2 *', '0 0 0 * * *'])
      assert.match(fault({ windows: [{ schedule, duration: '1h' }] }), /five cron fields/);
    assert.match(fault({ timeZone: 'Berlin' }), /Europe\/Berlin/);
  });
});

describe('versions', () => {
  it('allows a kubelet up to three minor versions behind the API server, and none ahead', () => {
    const fits = (minor) => !versionSkewError({ name: 'a', kubernetesVersion: `v1.${minor}.9` }, 'v1.34.3+k3s1');
    assert.deepEqual([30, 31, 34, 35].map(fits), [false, true, true, false]);
  });

  const older = { ...NEXT, kubernetesVersion: 'v1.34.1' };
  const errorReason = (wanted, status) =>
    preflightError({ kubernetesVersion: 'v1.34.3', containerdVersion: '2.1.5' }, desiredConfig(wanted, status))?.reason;

  it('asks consent for an older kubelet or containerd, for that target only', () => {
    assert.equal(errorReason(older, {}), 'DowngradeNeedsConsent');
    assert.equal(errorReason({ containerdVersion: '1.7.29' }, {}), 'DowngradeNeedsConsent');
    const consent = {
      rollout: { target: fleetFingerprint(desiredConfig(older)), downgradeFrom: { kubernetesVersion: 'v1.34.3' } },
    };
    assert.equal(errorReason(older, consent), undefined);
    assert.ok(
      preflightError({ kubernetesVersion: 'v1.34.4' }, desiredConfig(older, consent)),
      'a later version, as after a restore',
    );
    assert.equal(errorReason({ ...older, kubelet: 'e' }, consent), 'DowngradeNeedsConsent');
  });

  it('asks none to undo a halted rollout, as far as the last good release', () => {
    const halted = {
      halt: { target: 'broken' },
      rollout: { from: desiredConfig(older).release, to: desiredConfig().release },
    };
    assert.equal(errorReason(older, halted), undefined);
    assert.equal(errorReason({ kubernetesVersion: 'v1.33.0' }, halted), 'DowngradeNeedsConsent');
  });

  it('takes a slightly shifted boot time for the same boot, and any real restart for another', () => {
    const same = (uptimeS, shiftS) =>
      isSameBoot(
        { bootTime: new Date(1e12).toISOString(), now: new Date(1e12 + uptimeS * 1000).toISOString() },
        { bootTime: new Date(1e12 + shiftS * 1000).toISOString(), now: '' },
      );
    assert.deepEqual(
      [same(9000, 0.001), same(9000, -20), same(9000, 9030), same(4, 4), same(9000, -3600)],
      [true, true, false, false, false],
    );
  });
});

describe('a rollout', () => {
  const settled = statusOf(buildSnapshot(HOSTS));
  const rollout = { canary: { soak: '10m', approval: true } };
  const step = (hosts, status, changes = {}) =>
    buildSnapshot(hosts, { desired: desiredConfig(NEXT, status, { rollout }), ...changes });
  const afterCanary = [upgraded(HOSTS[0]), ...HOSTS.slice(1)];

  it('sends its canary first, soaks, waits for approval, and only then lets the rest and new hosts follow', () => {
    const begun = step(HOSTS, settled);
    assert.deepEqual(waits(begun), [undefined, 'CanaryFirst', 'CanaryFirst']);
    const soaking = step(afterCanary, statusOf(begun), { now: 1000 });
    assert.equal(waits(step(afterCanary, statusOf(soaking), { now: 600_999 }))[1], 'CanarySoaking');
    const soaked = step(afterCanary, statusOf(soaking), { now: 601_000 });
    assert.equal(waits(soaked)[1], 'AwaitingApproval');
    assert.equal(revisionForNewHost(desiredIn(soaked), soaked).release.name, 'release-a');

    const approval = { ...statusOf(soaked), rollout: { ...statusOf(soaked).rollout, approved: true } };
    const approved = step(afterCanary, approval, { now: 601_000 });
    assert.deepEqual(waits(approved), [undefined, undefined, undefined]);
    assert.equal(revisionForNewHost(desiredIn(approved), approved).release.name, 'release-d');
    assert.equal(
      waits(buildSnapshot(HOSTS, { desired: desiredConfig({ kubelet: 'e' }, statusOf(approved), { rollout }) }))[1],
      'CanaryFirst',
    );
  });

  it('soaks afresh when its canary goes down, and passes over a node that is down already', () => {
    const soaking = statusOf(step(afterCanary, settled));
    assert.equal(
      statusOf(step(afterCanary, soaking, { nodes: nodesWithDown(afterCanary, 0) })).rollout?.soakingSince,
      undefined,
    );
    assert.deepEqual(statusOf(step(HOSTS, settled, { nodes: nodesWithDown(HOSTS, 0) })).rollout?.canaries, [
      HOSTS[1]?.name,
    ]);
  });

  it('is not done, or past its canary, because all the others are down', () => {
    const snapshot = step(afterCanary, settled, { nodes: nodesWithDown(afterCanary, 1, 2) });
    assert.deepEqual([statusOf(snapshot).lastGood?.release.name, waits(snapshot)[1]], ['release-a', 'CanarySoaking']);
  });

  it('is done without a dead host', () => {
    const hosts = [HOSTS[0], ...HOSTS.slice(1).map(upgraded)];
    const lastGood = (changes) =>
      statusOf(buildSnapshot(hosts, { desired: desiredConfig(NEXT, settled), ...changes })).lastGood?.release.name;
    assert.deepEqual([lastGood({}), lastGood({ nodes: nodesWithDown(hosts, 0) })], ['release-a', 'release-d']);
  });

  it('is not done while its last node is down in its own upgrade', () => {
    const hosts = [joinedHost(1, { status: { operation: { type: 'Verifying' } } }), ...HOSTS.slice(1).map(upgraded)];
    const snapshot = buildSnapshot(hosts, { desired: desiredConfig(NEXT, settled), nodes: nodesWithDown(hosts, 0) });
    assert.equal(statusOf(snapshot).lastGood?.release.name, 'release-a');
  });

  it('has a last good release from before its first host, and keeps it once one is joining', () => {
    const joining = [joinedHost(1, { status: { target: undefined } })];
    const snapshot = buildSnapshot(joining, { desired: desiredConfig(NEXT, statusOf(buildSnapshot([]))) });
    assert.equal(statusOf(snapshot).lastGood?.release.name, 'release-a');
  });

  it('keeps its canary while another node is repaired', () => {
    const repaired = joinedHost(1, {
      status: { operation: { type: 'Switching', target: HOSTS[0]?.status.target ?? '' } },
    });
    assert.deepEqual(statusOf(step([repaired, upgraded(HOSTS[1])], settled)).rollout?.canaries, [HOSTS[1]?.name]);
  });

  it('stays halted when its fleet is deleted and applied again', () => {
    const halt = { target: fleetFingerprint(desiredConfig(NEXT)), host: 'win-1', message: 'It failed.' };
    const snapshot = buildSnapshot([joinedHost(1, { status: { halt } })], { desired: desiredConfig(NEXT) });
    assert.deepEqual(statusOf(snapshot).halt, halt);

    const newcomer = { run: { action: 'provision', options: {} }, host: joinedHost(2), observed: { manifest: null } };
    assert.throws(() => decideRevision({ ...newcomer, desired: desiredIn(snapshot), snapshot }), {
      reason: 'RolloutHalted',
    });
  });

  it('is not done because every node seems dead', () => {
    const snapshot = buildSnapshot(afterCanary, {
      desired: desiredConfig(NEXT, settled),
      nodes: nodesWithDown(afterCanary, 0, 1, 2),
    });
    assert.equal(statusOf(snapshot).lastGood?.release.name, 'release-a');
  });

  it('forgets consent to a downgrade once no node needs it, so that a restored backup brings none', () => {
    const older = { kubernetesVersion: 'v1.33.7' };
    const rollout = { target: fleetFingerprint(desiredConfig(older)), downgradeFrom: { kubernetesVersion: 'v1.34.3' } };
    const consentWith = (status) =>
      statusOf(buildSnapshot([joinedHost(1, { status })], { desired: desiredConfig(older, { rollout }) })).rollout
        ?.downgradeFrom;
    assert.deepEqual([consentWith({}), consentWith(older)], [rollout.downgradeFrom, undefined]);
  });

  it('waits while too many nodes are down by no doing of its own, but lets those be repaired', () => {
    const fleetWith = (down, changes = {}) =>
      buildSnapshot(HOSTS, { desired: desiredConfig(NEXT), nodes: nodesWithDown(HOSTS, ...down), ...changes });
    assert.deepEqual(waits(fleetWith([0])), [undefined, undefined, undefined]);
    assert.deepEqual(waits(fleetWith([0, 1])), [undefined, undefined, 'FleetUnhealthy']);
    for (const purpose of ['advance', 'reboot'])
      assert.ok(waits(fleetWith([0, 1, 2]), purpose).every((wait) => wait === 'FleetUnhealthy'));
    assert.deepEqual(waits(fleetWith([0, 1, 2]), 'repair'), [undefined, undefined, undefined]);
    assert.equal(waits(fleetWith([0, 1], { slotHolders: [HOSTS[0]?.name] }))[2], undefined);
    assert.equal(waits(fleetWith([0, 1]), 'advance', { ignoreUnhealthy: true })[2], undefined);
  });

  it('holds a serving node in a pause, and a dead one only from advancing', () => {
    const paused = buildSnapshot(HOSTS, {
      desired: desiredConfig(NEXT, { paused: true }),
      nodes: nodesWithDown(HOSTS, 0),
    });
    assert.deepEqual(waits(paused, 'repair'), [undefined, 'RolloutPaused', 'RolloutPaused']);
    assert.equal(waits(paused)[0], 'RolloutPaused');
  });
});
