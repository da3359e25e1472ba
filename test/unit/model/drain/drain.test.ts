import assert from 'node:assert/strict';
import { drainPolicy, DrainPolicySchema } from '../../../../model/api/drain-policy.js';
import { limitMs } from '../../../../model/api/duration.js';
import { WindowSchema } from '../../../../model/api/maintenance.js';
import { findBudgets, predictBudgetBlocker } from '../../../../model/drain/budgets.js';
import {
  classifyPod,
  predictBlockedPods,
  planPass,
  podsInTheWay,
  reportDrain,
} from '../../../../model/drain/eviction.js';
import { buildDrainOptions } from '../../../../model/drain/options.js';
import { awaitedVolumes } from '../../../../model/drain/volumes.js';
import { qualifiedName } from '../../../../model/kubernetes/objects.js';
import { joinedHost } from '../../../support/fixtures.js';

const NOW = Date.parse('2030-01-01');
const secondsAgo = (seconds: number) => new Date(NOW - seconds * 1000).toISOString();
const ownedBy = (kind, uid = 'owner') => ({
  ownerReferences: [{ apiVersion: 'apps/v1', kind, name: 'owner', uid, controller: true }],
});
const READY = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
const UNREADY = { status: { phase: 'Running' } };
const TOLERANT = { spec: { tolerations: [{ operator: 'Exists' }] } };
const pod = (metadata = {}, rest = {}) => ({
  metadata: { name: 'p', namespace: 'n', ...metadata },
  status: READY,
  ...rest,
});
const replica = (name: string, rest = {}) => pod({ name, uid: name, ...ownedBy('ReplicaSet') }, rest);
const drainInput = (pods, { ready = true, rule, ...terms } = {}) => ({
  pods,
  daemonSets: ['owner'],
  ready,
  now: NOW,
  rule,
  policy: drainPolicy({ drain: {} }, terms),
});
const podAction = (candidate, options = {}) => classifyPod(candidate, drainInput([candidate], options));
const budget = (status, name = 'b') => ({ metadata: { name, namespace: 'n' }, spec: { selector: {} }, status });

describe('what a drain does with a pod', () => {
  it('evicts what will be recreated or has finished, and refuses the rest unless told', () => {
    assert.equal(podAction(replica('a')), 'evict');
    assert.equal(podAction(pod({}, { status: { phase: 'Succeeded' } })), 'evict');
    assert.equal(podAction(pod()), 'unmanaged');
    assert.equal(podAction(pod(), { evictUnmanaged: true }), 'evict');
  });

  it("leaves a DaemonSet's pod, unless that DaemonSet has gone", () => {
    assert.equal(podAction(pod(ownedBy('DaemonSet'))), 'skip');
    assert.equal(podAction(pod(ownedBy('DaemonSet', 'gone'))), 'unmanaged');
  });

  it('waits for a pod that is shutting down, and on a dead node only for its grace period', () => {
    assert.equal(podAction(pod({ deletionTimestamp: secondsAgo(1) })), 'wait');
    assert.equal(podAction(pod({ deletionTimestamp: secondsAgo(-1) }), { ready: false }), 'wait');
    assert.equal(podAction(pod({ deletionTimestamp: secondsAgo(1) }), { ready: false }), 'skip');
  });

  it('passes a pod that never ends only when told, and never within its grace period', () => {
    assert.equal(podAction(pod({ deletionTimestamp: secondsAgo(60) })), 'stuck');
    assert.equal(podAction(pod({ deletionTimestamp: secondsAgo(60) }), { ignoreTerminating: true }), 'skip');
    assert.equal(podAction(pod({ deletionTimestamp: secondsAgo(-60) }), { ignoreTerminating: true }), 'wait');
  });

  it('does not evict a pod whose replacement can only land on the same node', () => {
    const nodeSelector = { 'kubernetes.io/hostname': 'win-1' };
    const bound = pod({ ...ownedBy('StatefulSet'), managedFields: [{ fieldsV1: { 'f:spec': { 'f:nodeName': {} } } }] });
    assert.equal(podAction(bound), 'pinned');
    assert.equal(podAction(bound, { ignorePinned: true }), 'skip');
    assert.equal(podAction(replica('a', { spec: { nodeSelector, ...TOLERANT.spec } })), 'pinned');
    assert.equal(podAction(replica('a', { spec: { nodeSelector } })), 'evict');
    assert.equal(podAction(replica('a', TOLERANT)), 'evict');
  });

  it('reports the same whatever the order, and stays short', () => {
    const holdouts = ['e', 'd', 'c', 'b', 'a'].map((name) => ({ pod: name, cause: 'a budget' }));
    assert.equal(reportDrain([...holdouts, { pod: 'z' }]).message, 'Cannot evict a, b, c and 2 more: a budget');
  });
});

describe('the passes of a drain', () => {
  const due = (pods, known?, options = {}) =>
    planPass(drainInput(pods, options), known).due.map((one) => `${one.pod.metadata.name} ${one.action}`);
  const once = planPass(drainInput([replica('gone', TOLERANT), replica('too', TOLERANT)])).uids;
  const { uids } = planPass(drainInput([replica('first', TOLERANT)]), once);

  it('evict a pod that lands late', () => {
    assert.deepEqual(due([replica('late', TOLERANT)], once), ['late evict']);
    assert.deepEqual(due([replica('late')], uids), ['late evict']);
    assert.deepEqual(due([pod({ uid: 'x', ...ownedBy('ReplicaSet', 'other') }, TOLERANT)], uids), ['p evict']);
  });

  it('stop at a second replacement that ignores the cordon, and then evict no more', () => {
    const pods = [replica('first', TOLERANT), replica('second', TOLERANT)];
    assert.deepEqual(due(pods, uids), ['second pinned']);
    assert.deepEqual(due(pods, uids, { ignorePinned: true }), ['first evict']);
  });

  it("follow the order and the behaviours of the Machine's drain rules", () => {
    const rules = {
      skip: { behavior: 'Skip' },
      job: { behavior: 'WaitCompleted' },
      last: { behavior: 'Drain', order: 1 },
    };
    const rule = ({ metadata }) => rules[metadata.name] ?? { behavior: 'Drain' };
    const [skip, job, last, web] = ['skip', 'job', 'last', 'web'].map((name) => replica(name));
    assert.deepEqual(due([skip, job, last, web], [], { rule }), ['job completing', 'web evict']);
    assert.deepEqual(due([skip, last], [], { rule }), ['last evict']);
  });

  it('end in a last check that sees every pod that still runs', () => {
    const ending = pod({ name: 'ending', deletionTimestamp: secondsAgo(-5) });
    const finished = replica('done', { status: { phase: 'Failed' } });
    const pods = [replica('late'), replica('tolerant', TOLERANT), ending, finished, pod(ownedBy('DaemonSet'))];
    const remaining = (options = {}) => podsInTheWay(drainInput(pods, options)).map(({ metadata }) => metadata.name);
    assert.deepEqual(remaining(), ['late', 'tolerant', 'ending']);
    assert.deepEqual(remaining({ ready: false }), ['late', 'tolerant', 'ending']);
    assert.deepEqual(remaining({ ignorePinned: true }), ['late', 'ending']);
  });
});

describe('disruption budgets', () => {
  it('match pods as in Kubernetes', () => {
    const expression = (key, operator, values?) => ({ matchExpressions: [{ key, operator, values }] });
    const selectors = {
      all: {},
      none: undefined,
      in: expression('app', 'In', ['web']),
      'not-in': expression('app', 'NotIn', ['web']),
      'not-in-absent': expression('tier', 'NotIn', ['web']),
      exists: expression('app', 'Exists'),
      'does-not-exist': expression('app', 'DoesNotExist'),
      other: { matchLabels: { app: 'db' } },
    };
    const budgets = Object.entries(selectors).map(([name, selector]) => pod({ name }, { spec: { selector } }));
    const matching = findBudgets(pod({ labels: { app: 'web' } }), budgets);
    assert.deepEqual(matching.map(qualifiedName), ['n/all', 'n/in', 'n/not-in-absent', 'n/exists']);
  });

  it('are worth waiting for only if a healthy pod more would satisfy them', () => {
    const lasts = (...budgets) => predictBudgetBlocker(replica('a'), budgets)?.isLasting;
    const roomy = { expectedPods: 2, desiredHealthy: 1, disruptionsAllowed: 1 };
    assert.equal(lasts(budget(roomy)), undefined);
    assert.equal(lasts(budget({ expectedPods: 2, desiredHealthy: 1 })), false);
    assert.equal(lasts(budget({ expectedPods: 2, desiredHealthy: 2 })), true);
    assert.equal(lasts(budget({ expectedPods: 2, desiredHealthy: 2, observedGeneration: 1 })), false);
    assert.equal(lasts(budget({ conditions: [{ reason: 'SyncFailed' }] })), true);
    assert.equal(lasts(budget(roomy), budget(roomy, 'second')), true);
  });
});

describe('the terms of a drain', () => {
  const termsOf = (action, { status = 'True', since = 0, operation, options = {} } = {}) => {
    const conditions = [{ type: 'Ready', status, lastTransitionTime: secondsAgo(since) }];
    const [host, node] = [
      { ...joinedHost(1), status: { operation } },
      { metadata: { name: 'w' }, status: { conditions } },
    ];
    return buildDrainOptions({ action, options }, { host, node, now: NOW }, { drain: {} });
  };

  it('keep the data in an emptyDir only in a drain by hand without consent', () => {
    const scratch = replica('a', { spec: { volumes: [{ name: 'tmp', emptyDir: {} }] } });
    assert.equal(podAction(scratch, termsOf('drain')), 'emptyDir');
    assert.equal(podAction(scratch, termsOf('drain', { options: { deleteEmptydirData: true } })), 'evict');
    for (const action of ['upgrade', 'reboot', 'deconfigure'])
      assert.equal(podAction(scratch, termsOf(action)), 'evict');
  });

  it("let no unready pod keep a broken node from being repaired, but keep to a ready pod's budget", () => {
    const terms = termsOf('upgrade', { operation: { type: 'RollingBack' } });
    const stuck = pod({ name: 'stuck', deletionTimestamp: secondsAgo(60) });
    const pods = [replica('down', UNREADY), pod({ name: 'bare' }, UNREADY), stuck, replica('up')];
    const holdouts = predictBlockedPods(drainInput(pods, terms), [budget({ expectedPods: 3, desiredHealthy: 2 })]);
    assert.deepEqual(
      holdouts.map((one) => one.pod),
      ['n/up'],
    );
  });

  it('do not take a node for broken that is NotReady for a moment, on probation, or only drained', () => {
    assert.equal(termsOf('upgrade', { status: 'Unknown', since: 90 }).isNodeBroken, true);
    assert.equal(termsOf('upgrade', { status: 'Unknown', since: 5 }).isNodeBroken, false);
    assert.equal(termsOf('upgrade', { operation: { type: 'Probation' } }).isNodeBroken, false);
    assert.equal(termsOf('drain', { status: 'Unknown', since: 90 }).isNodeBroken, false);
  });

  it('read a timeout of zero as no limit, and refuse a time in which nothing can happen', () => {
    const accepts = (timeout) => DrainPolicySchema.partial().safeParse({ timeout }).success;
    assert.deepEqual(['0s', '1ms', '1s'].map(accepts), [true, false, true]);
    assert.equal(limitMs('0m0s'), Infinity);
    assert.ok(!WindowSchema.safeParse({ schedule: '0 0 * * *', duration: '0s' }).success);
  });
});

describe('the volumes that a drain waits for', () => {
  const node = { metadata: { name: 'w' }, status: { volumesAttached: [{ name: 'kubernetes.io/iscsi/disk' }] } };
  const attached = (volume: string, claim?: string) => ({
    attachment: { metadata: { name: 'csi-1' }, spec: { nodeName: 'w', source: { persistentVolumeName: volume } } },
    volume: claim ? { metadata: { name: volume }, spec: { claimRef: { namespace: 'n', name: claim } } } : undefined,
  });

  it('are all but those of the pods that stay', () => {
    const volumes = [
      { name: 'logs', persistentVolumeClaim: { claimName: 'logs' } },
      { name: 'tmp', ephemeral: {} },
    ];
    const all = [attached('a', 'logs'), attached('b', 'p-tmp'), attached('c', 'db'), attached('lost')];
    assert.deepEqual(awaitedVolumes(node, all, [pod({}, { spec: { volumes } })]), ['n/db', 'lost']);
  });

  it('include those that only the Node lists', () => {
    assert.deepEqual(awaitedVolumes(node, [], []), ['kubernetes.io/iscsi/disk']);
  });
});
