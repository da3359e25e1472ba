import assert from 'node:assert/strict';
import { findStoredTarget } from '../../../../activities/host/payloads.js';
import { FleetSpecSchema } from '../../../../model/api/fleet.js';
import { hostSettings } from '../../../../model/api/host-settings.js';
import { hasCategory, toReason } from '../../../../model/contract/reasons/index.js';
import { fleetFingerprint } from '../../../../model/desired-state/desired.js';
import { buildDesiredState } from '../../../../model/reconcile/host-state.js';
import { hostPreflightError } from '../../../../model/rollout/preflight.js';
import { downOnProbation } from '../../../../model/rollout/fleet-health.js';
import { revisionForNewHost } from '../../../../model/rollout/progress.js';
import { wouldBeFirstHost, isUpgradeWithdrawn } from '../../../../model/rollout/slot-eligibility.js';
import { waitReason } from '../../../../model/rollout/wait-reason.js';
import { beginProbation, isSharedOutage, nodeFault, serviceFault } from '../../../../model/verification/probation.js';
import { unsignedRequest } from '../../../../model/verification/readiness.js';
import { desiredConfig, joinedHost, nodeFor, buildSnapshot, startedOn } from '../../../support/fixtures.js';

const NEXT = { kubelet: 'd', kubernetesVersion: 'v1.34.4' };
const HOSTS = [1, 2, 3, 4].map((number) => joinedHost(number));
const SETTLED = buildSnapshot(HOSTS).fleet?.status;
const PROBATION = { type: 'Probation', since: '', until: '', readySince: 'then', verifiedAt: 5000 } as const;

const upgraded = (host, more = {}) => ({
  ...host,
  status: {
    ...host.status,
    previousTarget: host.status.target,
    target: buildDesiredState(desiredConfig(NEXT), host).fingerprint,
    kubernetesVersion: NEXT.kubernetesVersion,
    ...more,
  },
});
const onProbation = (host) => upgraded(host, { operation: PROBATION });
const nodesOf = (hosts, ...down) =>
  hosts.map((host, index) => nodeFor(host, { ready: down.includes(index) ? 'False' : 'True' }));
const waits = (snapshot, purpose = 'advance') =>
  snapshot.hosts.map((host) => waitReason({ purpose: purpose as 'advance', options: {} }, host, snapshot)?.reason);

describe('probation', () => {
  const rollout = (hosts, more = {}) => buildSnapshot(hosts, { desired: desiredConfig(NEXT, SETTLED), ...more });

  it('lasts five minutes by default', () => {
    const { since, until } = beginProbation(
      hostSettings(FleetSpecSchema.parse({ release: 'a' }), joinedHost(1)),
      undefined,
      0,
      0,
    );
    assert.equal(Date.parse(until) - Date.parse(since), 300_000);
  });

  it('of the first node ends before a second starts, while later ones overlap', () => {
    const [first, second, ...rest] = HOSTS;
    assert.deepEqual(waits(rollout([onProbation(first), second, ...rest])).slice(1), Array(3).fill('FirstHostFirst'));
    const later = rollout([upgraded(first), onProbation(second), ...rest]);
    assert.deepEqual(waits(later).slice(2), [undefined, undefined]);
    const request = {
      host: rest[0]?.name ?? '',
      action: 'upgrade',
      byHand: false,
      options: {},
      purpose: 'advance',
    } as const;
    assert.deepEqual(
      [rollout(HOSTS), later].map((snapshot) => wouldBeFirstHost(request, snapshot)),
      [true, false],
    );
  });

  it('stops every further node, and counts against the limit, as soon as a node on it is down', () => {
    const hosts = [upgraded(HOSTS[0]), onProbation(HOSTS[1]), ...HOSTS.slice(2)];
    const snapshot = rollout(hosts, { nodes: nodesOf(hosts, 1) });
    assert.deepEqual(waits(snapshot).slice(2), ['ProbationFailing', 'ProbationFailing']);
    assert.deepEqual(downOnProbation(snapshot), [hosts[1]]);
  });

  it('counts a node that has failed it and goes down before its rollback', () => {
    const failed = upgraded(HOSTS[0], { operation: { type: 'RollingBack', cause: 'service kubelet stopped' } });
    const hosts = [failed, ...HOSTS.slice(1)];
    assert.deepEqual(downOnProbation(rollout(hosts, { nodes: nodesOf(hosts) })), []);
    assert.deepEqual(downOnProbation(rollout(hosts, { nodes: nodesOf(hosts, 0) })), [failed]);
  });

  it('of the first node holds the others back while that node joins again, which any other join does not', () => {
    const joining = { operation: { type: 'Joining' }, target: undefined };
    const behind = (first) => waits(rollout([first, ...HOSTS.slice(1)], { nodes: nodesOf(HOSTS.slice(1)) })).slice(1);
    assert.deepEqual(behind(upgraded(HOSTS[0], joining)), Array(3).fill('FirstHostFirst'));
    assert.deepEqual(behind(upgraded(HOSTS[0], { ...joining, previousTarget: 'older' })), Array(3).fill(undefined));
  });

  it('may be under way on a node whose record is lost, until its host is inspected or fails', () => {
    const [first, ...rest] = HOSTS;
    const last = (hosts) => waits(rollout(hosts, { nodes: nodesOf(HOSTS) })).at(-1);
    const rebuilt = (more = {}) => upgraded(first, { target: 'unknown', previousTarget: undefined, ...more });
    assert.deepEqual(
      [rest, [rebuilt(), ...rest], [rebuilt({ lastFailure: { action: 'upgrade' } }), ...rest]].map(last),
      ['FirstHostFirst', 'FirstHostFirst', undefined],
    );
  });

  it('is watched again after a cancellation, which still stops a rollback', () => {
    const lastFailure = { action: 'upgrade', reason: 'Cancelled', count: 1, inputs: '' };
    const host = upgraded(HOSTS[0], { operation: PROBATION, lastFailure });
    assert.equal(startedOn(host, rollout([host])), 'upgrade');
    assert.equal(startedOn(host, buildSnapshot([host], { desired: desiredConfig({}, SETTLED) })), undefined);
  });

  it('of a cordoned node proves nothing, and that on an earlier target still holds the others back', () => {
    const hosts = [upgraded(HOSTS[0]), onProbation(HOSTS[1]), ...HOSTS.slice(2)];
    const nodes = hosts.map((host, index) => nodeFor(host, { unschedulable: index === 0 }));
    assert.equal(waits(rollout(hosts, { nodes }))[2], 'FirstHostFirst');
    assert.equal(
      waits(rollout(hosts, { desired: desiredConfig({ ...NEXT, kubelet: 'e' }, SETTLED) }))[2],
      'FirstHostFirst',
    );
  });

  it('calls off a node that is draining when another fails, or when the release is taken back', () => {
    const [draining, run] = [joinedHost(3), { host: '', action: 'upgrade', byHand: false, options: {} } as const];
    const hosts = [upgraded(HOSTS[0]), onProbation(HOSTS[1]), draining];
    const halt = { target: fleetFingerprint(desiredConfig(NEXT)), host: 'win-2', message: '' };
    const snapshots = [
      rollout(hosts),
      rollout(hosts, { desired: desiredConfig({ kubelet: 'e' }, SETTLED) }),
      rollout(hosts, { nodes: nodesOf(hosts, 1) }),
      rollout(hosts, { desired: desiredConfig(NEXT, { ...SETTLED, halt }) }),
      rollout(hosts, { desired: desiredConfig({}, SETTLED) }),
    ];
    const { fingerprint } = buildDesiredState(desiredConfig(NEXT), draining);
    assert.deepEqual(
      snapshots.map((snapshot) => isUpgradeWithdrawn(run, draining, fingerprint, snapshot)),
      [false, false, true, true, true],
    );
  });

  it('keeps the rollout unfinished, and new hosts on the last good release', () => {
    const lastGood = (hosts) => rollout(hosts).fleet?.status.lastGood?.release.name;
    assert.equal(lastGood([...HOSTS.slice(0, 3).map((host) => upgraded(host)), onProbation(HOSTS[3])]), 'release-a');
    assert.equal(lastGood(HOSTS.map((host) => upgraded(host))), 'release-d');
    const snapshot = rollout([onProbation(HOSTS[0]), ...HOSTS.slice(1)]);
    assert.equal(revisionForNewHost(snapshot.desired as never, snapshot).release.name, 'release-a');
  });

  it('is carried on by a new run, and is not put off by a request for a restart', () => {
    const host = onProbation(HOSTS[0]);
    const node = nodeFor(host);
    Object.assign(node.metadata.annotations ?? {}, { 'windowsmachineconfig.openshift.io/reboot-required': '' });
    assert.equal(startedOn(host, rollout([host], { nodes: [node] })), 'upgrade');
  });

  const node = (status, lastTransitionTime) => ({
    metadata: { name: 'a' },
    status: { conditions: [{ type: 'Ready', status, lastTransitionTime }] },
  });

  it('fails for a spell of NotReady that has passed, and for a service that has been started again', () => {
    assert.equal(nodeFault(node('True', 'then'), PROBATION), undefined);
    assert.match(nodeFault(node('True', 'later'), PROBATION) ?? '', /NotReady for a while/);
    const health = (startedAt, boot = 0) => ({
      bootTime: new Date(boot).toISOString(),
      now: '',
      services: [{ name: 'kubelet', running: startedAt !== null, startedAt }],
    });
    assert.deepEqual(
      [health(4000), health(6000), health(null), health(7000, 6000)].map((one) => serviceFault(one, PROBATION)),
      [undefined, 'service kubelet stopped and was started again', 'service kubelet stopped', 'Windows restarted'],
    );
  });

  it('excuses an outage only while at least half of the unchanged nodes share it', () => {
    const at = (status, seconds) => node(status, new Date(seconds * 1000).toISOString());
    const [well, down, back, longDead] = [at('True', 0), at('Unknown', 1005), at('True', 1030), at('Unknown', 10)];
    const shared = (own, ...others) => isSharedOutage(own, others, 1_200_000);
    assert.equal(shared(at('Unknown', 1000), down, down, well), true);
    assert.equal(shared(at('True', 1028), back, back, well), true);
    assert.equal(shared(at('Unknown', 1000), down, well, well), false);
    assert.equal(shared(at('Unknown', 1000), back, back, back), false);
    assert.equal(shared(at('Unknown', 1000), longDead, longDead, well), false);
    assert.equal(shared(at('Unknown', 1000)), false);
    const justBack = at('True', 1190);
    assert.equal(shared(at('Unknown', 1000), justBack, justBack, justBack), true);
    const windows = { ...down, metadata: { name: 'b', labels: { 'kubernetes.io/os': 'windows' } } };
    assert.equal(shared(at('Unknown', 1000), windows, well, well, well), true);
  });
});

describe('a rollback', () => {
  const gates = { maxUnhealthy: 0, canary: { approval: true }, windows: [{ schedule: '0 0 29 2 *', duration: '1m' }] };
  const hosts = HOSTS.map((host) => upgraded(host));
  const errorReasons = (snapshot) =>
    snapshot.hosts.map((host, index) => hostPreflightError(host, snapshot.nodes[index], snapshot.desired)?.reason);

  it('is open to nodes that are down after a finished rollout, also in a pause, and to no others', () => {
    const finished = buildSnapshot(hosts, { desired: desiredConfig(NEXT, SETTLED) }).fleet?.status;
    const back = desiredConfig({}, finished, { rollout: { ...gates, paused: true } });
    const snapshot = buildSnapshot(hosts, { desired: back, nodes: nodesOf(hosts, 0, 1, 2) });
    assert.deepEqual(waits(snapshot), [undefined, undefined, undefined, 'RolloutPaused']);
    assert.deepEqual(errorReasons(snapshot), [undefined, undefined, undefined, 'DowngradeNeedsConsent']);
  });

  it('is open to serving nodes when the rollout never finished, unless it is paused', () => {
    const fleetWith = (paused) =>
      buildSnapshot(hosts, {
        desired: desiredConfig({}, SETTLED, { rollout: { ...gates, paused } }),
        nodes: nodesOf(hosts, 0),
      });
    assert.deepEqual([...waits(fleetWith(false)), ...errorReasons(fleetWith(false))], Array(8).fill(undefined));
    assert.deepEqual(waits(fleetWith(true)), [undefined, 'RolloutPaused', 'RolloutPaused', 'RolloutPaused']);
  });

  it('stays open to nodes that are down when another has failed on it', () => {
    const halt = { target: fleetFingerprint(desiredConfig()), host: 'win-4', message: '' };
    const snapshot = buildSnapshot(hosts, {
      desired: desiredConfig({}, { ...SETTLED, halt }),
      nodes: nodesOf(hosts, 0, 1),
    });
    assert.deepEqual(errorReasons(snapshot), [undefined, undefined, 'RolloutHalted', 'RolloutHalted']);
  });

  it('is not what a restored backup asks for', () => {
    const restored = hosts.map((host) => ({ ...host, status: { ...host.status, previousTarget: undefined } }));
    const snapshot = buildSnapshot(restored, { desired: desiredConfig({}, SETTLED), nodes: nodesOf(restored, 0) });
    assert.deepEqual(errorReasons(snapshot), Array(4).fill('DowngradeNeedsConsent'));
  });

  it('waits for nothing after a failed probation', () => {
    const snapshot = buildSnapshot(hosts, {
      desired: desiredConfig(NEXT, SETTLED, { rollout: { ...gates, paused: true } }),
    });
    assert.deepEqual(waits(snapshot, 'rollback'), Array(4).fill(undefined));
  });
});

describe('verification', () => {
  it("blames a change for none of the engine's own trouble", () => {
    const own =
      'InvalidKey NoReply HostBusy TransferFailed FleetMissing ProbeRefused ProbeDeleted ClusterOutage NotDrained ActivityFailed';
    assert.deepEqual(
      own.split(' ').filter((reason) => hasCategory(toReason(reason), 'badChange')),
      [],
    );
  });

  it("waits for the kubelet's latest request since its start, and for no other", () => {
    const request = (second, certificate?: string, username = 'system:node:a') => ({
      metadata: { name: `csr-${second}`, creationTimestamp: new Date(second * 1000).toISOString() },
      spec: { request: '', signerName: 'kubernetes.io/kubelet-serving', username },
      status: { certificate },
    });
    const awaited = (...all) => unsignedRequest(all, 'a', 10_500)?.metadata.name;
    assert.equal(awaited(request(10), request(5, 'signed')), 'csr-10');
    assert.equal(awaited(request(11), request(12, 'signed')), undefined);
    assert.equal(awaited(request(5), request(12, undefined, 'system:node:b')), undefined);
  });

  it('takes a target from the host, whatever an argument holds beside its fingerprint', () => {
    const committed = { fingerprint: 'a', release: 'a', kubernetesVersion: '', resources: [] };
    const forged = { fingerprint: 'a', resources: [{ kind: 'service', name: 'x', commandLine: 'x.exe' }] };
    assert.equal(findStoredTarget({ committed, live: [] }, forged, joinedHost(1)), committed);
    assert.throws(() => findStoredTarget({ committed, live: [] }, { ...forged, fingerprint: 'b' }, joinedHost(1)), {
      reason: 'NotStaged',
    });
  });
});
