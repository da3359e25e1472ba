import assert from 'node:assert/strict';
import { FleetSpecSchema } from '../../../../../model/api/fleet.js';
import type { KubeObject } from '../../../../../model/kubernetes/objects.js';
import { repointPatch } from '../../../../../model/pools/cluster-api/objects.js';
import {
  checkControlPlaneStable,
  checkMayChange,
  checkVersionSkew,
  PAUSED_ANNOTATION,
} from '../../../../../model/pools/cluster-api/preflight.js';
import { textAt, valueAt } from '../../../../../model/pools/fields.js';
import { beginDisruption, cleanupMove, disruptionWait } from '../../../../../model/pools/moves/disruption.js';
import { nextMove } from '../../../../../model/pools/moves/next-move.js';
import {
  droppedByRollback,
  initialRolloutState,
  rollbackTarget,
} from '../../../../../model/pools/moves/rollout-state.js';
import type { Member, Pool } from '../../../../../model/pools/pool.js';
import {
  keepsSlot,
  parseRecord,
  withReplicasAt,
  type MachineDisruption,
  type PoolOperation,
} from '../../../../../model/pools/record.js';
import { poolWaitReason } from '../../../../../model/pools/schedule.js';
import { describeMissingMachine, diagnose } from '../../../../../model/pools/status/diagnosis.js';
import {
  NEW,
  NOW,
  poolWith,
  revision,
  rollback,
  rolling,
  upgrade,
  type MachineState,
} from '../../../../support/pool-fixtures.js';

const scale = (replicas: number, remove?: string[]): PoolOperation => ({
  action: 'scale',
  replicas,
  remove,
  options: {},
});

/** A move in two words. */
function said(pool: Pool, operation: PoolOperation, disruption?: MachineDisruption): string {
  const move = nextMove(pool, operation, disruption);
  return [
    move.do,
    ...['machine', 'reason', 'replicas'].flatMap((field) => (valueAt(move, field) as string | undefined) ?? []),
  ].join(' ');
}

function disrupt(
  pool: Pool,
  name: string,
  how: { removes?: boolean; after?: MachineDisruption } = {},
): MachineDisruption {
  return beginDisruption(pool, pool.members.find((member) => member.name === name) as Member, {
    removes: false,
    holdsSlot: true,
    ...how,
  });
}

describe("a pool's upgrade", () => {
  const disruption = disrupt(rolling({ a: {}, b: {} }), 'a');
  const after = (machines: Record<string, MachineState>) =>
    said(rolling(machines, { replicas: 2 }), upgrade, disruption);

  it('changes strategy and template in one patch, and remembers both', () => {
    const pool = poolWith({ a: {} });
    assert.equal(said(pool, { ...upgrade, repointed: false }), 'repoint');
    const patch = repointPatch(pool.deployment, revision('new'));
    assert.deepEqual(
      [valueAt(patch, 'spec.strategy'), valueAt(patch, 'spec.template.spec.infrastructureRef.name')],
      [{ type: 'OnDelete' }, 'new'],
    );
    const { restore, previous } = initialRolloutState(pool, upgrade);
    assert.deepEqual([restore, previous], ['RollingUpdate', revision('old')]);
  });

  it('keeps the last whole revision and the own strategy through a second attempt', () => {
    const rolloutState = initialRolloutState(rolling({ a: {}, b: NEW }), { ...upgrade, target: revision('newer') });
    assert.deepEqual([rolloutState.restore, rolloutState.previous?.infrastructure.name], ['RollingUpdate', 'old']);
  });

  it('knows no way back once somebody else has changed the template', () => {
    const rolloutState = { ...initialRolloutState(poolWith({ a: {} }), upgrade), restore: undefined };
    const backFrom = (template: string) =>
      rollbackTarget({ ...poolWith({ a: { template } }, { template }), rolloutState });
    assert.deepEqual([backFrom('new'), backFrom('theirs')], [revision('old'), undefined]);
  });

  it('deletes nothing until no old MachineSet would make the machine again', () => {
    for (const state of [{ observed: false }, { oldSetsFrozen: false }])
      assert.equal(said(rolling({ a: {} }, state), upgrade), 'wait WaitingForClusterApi');
    assert.equal(said(rolling({ a: {}, b: {} }), upgrade), 'replace a');
  });

  it('takes a dead machine first, and no serving one while another is down or going', () => {
    assert.equal(said(rolling({ a: {}, b: { node: 'down' } }), upgrade), 'replace b');
    assert.equal(said(rolling({ a: {}, b: { deleting: true } }), upgrade), 'wait WaitingForDeletion');
    assert.equal(said(rolling({ a: {} }, { replicas: 2 }), upgrade), 'wait WaitingForMachines');
    const sick = rolling({ a: {}, b: { ...NEW, node: 'down' } });
    assert.deepEqual(
      [said(sick, upgrade), said(sick, { ...upgrade, options: { ignoreUnhealthy: true } })],
      ['wait PoolUnhealthy', 'replace a'],
    );
  });

  it('does not work through a pool that is all down with a template that has not shown itself', () => {
    assert.equal(said(rolling({ a: { node: 'down' }, b: { ...NEW, node: 'none' } }), upgrade), 'wait PoolUnhealthy');
  });

  it('is over for one machine only when a new one serves at the right version', () => {
    assert.equal(after({ a: { deleting: true }, b: {} }), 'wait WaitingForDeletion');
    assert.equal(after({ b: {} }), 'wait WaitingForReplacement');
    for (const unfit of [
      { node: 'none' },
      { node: 'down' },
      { node: 'cordoned' },
      { node: 'namesake' },
      { kubelet: 'v1.33.0' },
    ] as const) {
      assert.equal(after({ b: {}, c: { ...NEW, ...unfit } }), 'wait WaitingForReplacement', JSON.stringify(unfit));
    }
    assert.equal(after({ b: {}, c: NEW }), 'endDisruption');
  });

  it("halts at once in the provider's words when that gives up", () => {
    const failed = rolling({ b: {}, c: { ...NEW, node: 'none', failure: 'Quota exceeded' } });
    assert.match(
      JSON.stringify(nextMove(failed, upgrade, disruption)),
      /"halt".*c \(the provider has given up: Quota exceeded\)/,
    );
  });

  it('halts rather than replace for ever machines that come back outdated', () => {
    assert.equal(after({ b: {}, c: { node: 'none' } }), 'halt ReplacementOutdated');
  });

  it('halts when the template, the strategy or the deployment itself is changed under it', () => {
    assert.equal(said(poolWith({ a: {} }, { held: true }), upgrade), 'halt ChangedByOthers');
    assert.equal(
      said(rolling({ a: {} }, { spec: { strategy: { type: 'RollingUpdate' } } }), upgrade),
      'halt ChangedByOthers',
    );
    assert.equal(said(rolling({ a: {} }), { ...upgrade, uid: 'earlier' }), 'halt PoolReplaced');
    assert.equal(said(rolling({ a: {} }, { spec: { paused: true } }), upgrade), 'wait ClusterApiPaused');
  });

  it('rolls back by replacing the stuck replacements, and waits for the same outage to end', () => {
    const stuck = { ...NEW, node: 'none' } as const;
    const pool = poolWith({ b: {}, c: stuck, d: stuck }, { held: true });
    assert.equal(said(pool, rollback, disruption), 'replace c');
    const second = disrupt(pool, 'c', { after: disruption });
    assert.equal(said(poolWith({ b: {}, d: stuck, e: {} }, { held: true }), rollback, second), 'replace d');
    assert.equal(cleanupMove(pool, { ...second, machineToDelete: undefined }).do, 'wait');
  });

  it('takes no serving machine while a new one is Ready but does not work', () => {
    const wrong = { kubelet: 'v1.33.0' };
    assert.equal(said(rolling({ a: {}, b: { ...NEW, ...wrong } }), upgrade), 'wait PoolUnhealthy');
    assert.equal(said(rolling({ a: {}, b: wrong }), upgrade), 'replace a');
    assert.equal(said(poolWith({ a: wrong, b: {} }), scale(1)), 'remove a');
  });

  it('waits while a MachineSet or the machine that is next is paused', () => {
    const paused = (pick: (pool: Pool) => KubeObject | undefined) => {
      const pool = rolling({ a: {}, b: {} });
      Object.assign(pick(pool)?.metadata ?? {}, {
        annotations: { ...pick(pool)?.metadata.annotations, [PAUSED_ANNOTATION]: '' },
      });
      return textAt(nextMove(pool, upgrade), 'message') ?? said(pool, upgrade);
    };
    assert.match(
      paused(({ currentSet }) => currentSet),
      /^MachineSet new is paused/,
    );
    assert.match(
      paused(({ oldSets }) => oldSets[0]),
      /^MachineSet old is paused/,
    );
    assert.match(
      paused(({ members }) => members[0]?.machine),
      /^Machine a is paused/,
    );
    assert.equal(
      paused(({ members }) => members[1]?.machine),
      'replace a',
    );
  });

  it("keeps no slot for somebody else's newcomer once its own machine is spared", () => {
    const pool = rolling({ a: {}, b: {}, c: { ...NEW, node: 'none' } });
    assert.equal(disruptionWait(pool, { ...disruption, machineToDelete: undefined }), undefined);
  });

  it('is not undone by the rollback of a later change that opened no rollout', () => {
    const [whole, open] = [poolWith({ a: NEW }, NEW), rolling({ a: {} })];
    const stopped = { ...upgrade, repointed: false };
    const dropping: PoolOperation = { action: 'rollback', options: {} };
    for (const operation of [stopped, scale(1), dropping]) assert.equal(droppedByRollback(whole, operation), operation);
    assert.deepEqual(
      [
        droppedByRollback(whole),
        droppedByRollback(open, upgrade),
        droppedByRollback(whole, { ...stopped, action: 'rollback' }),
      ],
      [undefined, undefined, undefined],
    );
    assert.equal(said(whole, dropping), 'finish');
  });

  it('hides the password in what Cluster API relays, whether the server or only the template is left', () => {
    const status = {
      conditions: ['Ready', 'Deleting'].map((type) => ({
        type,
        status: type === 'Deleting' ? 'True' : 'False',
        message: 'bad  pass word!',
      })),
    };
    const template = {
      apiVersion: '',
      kind: '',
      metadata: { name: 't' },
      spec: { template: { spec: { adminPassword: 'pass word' } } },
    };
    const infraMachine = { metadata: { name: 's' }, spec: { adminPassword: 'pass word' } };
    const pool = poolWith({
      a: { node: 'none' },
      b: { deleting: true },
      c: { node: 'none', failure: 'bad pass word!' },
    });
    for (const object of [...pool.members.map(({ machine }) => machine), pool.currentSet])
      Object.assign(object ?? {}, { status: { ...object?.status, ...status } });
    const messages = [
      ...[{ infraMachine }, { template }].flatMap((source) =>
        pool.members.map((member) => diagnose({ ...member, ...source })),
      ),
      describeMissingMachine({ ...pool, template }),
    ];
    for (const message of messages) assert.match(message ?? '', /bad \[password\]!/);
  });

  it('restores the strategy only with no old machine left', () => {
    assert.equal(said(rolling({ a: NEW, b: NEW }), upgrade), 'restore');
    assert.equal(said(rolling({ a: NEW, b: {} }), scale(2)), 'finish');
    const expired = { spec: { rolloutAfter: new Date(NOW - 1000).toISOString() } };
    assert.equal(said(rolling({ a: NEW }, expired), upgrade), 'wait WaitingForClusterApi');
  });

  it('spares a machine that was chosen and not deleted, and frees the slot of a pool that has gone', () => {
    assert.equal(after({ a: { node: 'cordoned' }, b: {} }), 'endDisruption');
    assert.equal(cleanupMove(undefined, disruption).do, 'endDisruption');
  });
});

describe("a pool's scaling", () => {
  const three = { a: {}, b: {}, c: {} };

  it('removes the named, then the dead, then the newest, or as the deployment orders', () => {
    assert.equal(said(poolWith(three), scale(1, ['b'])), 'remove b');
    assert.equal(said(poolWith({ ...three, a: { node: 'down' } }), scale(1)), 'remove a');
    assert.equal(said(poolWith(three), scale(1)), 'remove c');
    assert.equal(
      said(poolWith(three, { spec: { strategy: { rollingUpdate: { deletePolicy: 'Oldest' } } } }), scale(1)),
      'remove a',
    );
  });

  it("drains the machine that somebody else's mark would have Cluster API delete", () => {
    const pool = poolWith({ ...three, b: { marked: true } });
    assert.deepEqual([said(pool, scale(2)), said(pool, scale(2, ['a']))], ['remove b', 'halt OtherMachineMarked']);
  });

  it('never goes down in mid-rollout, but may go up', () => {
    const mixed = rolling({ a: {}, b: NEW });
    assert.deepEqual([said(mixed, scale(1)), said(mixed, scale(3))], ['halt MidRollout', 'resize 3']);
  });

  it('gives up replicas that have no machine before it takes one', () => {
    assert.equal(said(poolWith({ a: {}, b: {} }, { replicas: 5 }), scale(1)), 'resize 2');
  });

  it('keeps a step down for a named machine while another is being deleted', () => {
    const going = { ...three, c: { deleting: true } };
    assert.equal(said(poolWith(going), scale(2, ['a'])), 'wait WaitingForDeletion');
    assert.equal(said(poolWith(going), scale(1, ['a'])), 'resize 2');
  });

  it("ends a removal's disruption when its machine has gone, whoever has come since", () => {
    const disruption = disrupt(poolWith(three), 'c', { removes: true });
    assert.equal(said(poolWith({ a: {}, b: {}, d: { node: 'none' } }), scale(2), disruption), 'endDisruption');
  });

  it('leaves machines that are added after the pool has had its replicas', () => {
    const after = (had: number) => said(poolWith(three), withReplicasAt(scale(2), had));
    assert.deepEqual([after(2), after(3)], ['finish', 'remove c']);
  });

  it('knows from the cluster alone whether replicas have been lowered for its machine', () => {
    const disruption = disrupt(poolWith(three), 'c', { removes: true });
    const marked = { ...three, c: { marked: true } };
    assert.equal(said(poolWith(marked), scale(1), disruption), 'endDisruption');
    assert.equal(said(poolWith(marked, { replicas: 2 }), scale(1), disruption), 'wait WaitingForDeletion');
    assert.equal(said(poolWith({ a: {}, b: {} }), scale(1), disruption), 'endDisruption');
  });
});

describe('what a pool checks first', () => {
  const controlPlane = (version: string, present = version) => ({
    object: { metadata: { name: 'cp' }, spec: { version }, status: { version: present } },
    serverVersion: present,
  });
  const { deployment } = poolWith({});
  const skipping = {
    metadata: { name: 'w', annotations: { 'machineset.cluster.x-k8s.io/skip-preflight-checks': 'KubeadmVersionSkew' } },
  };

  it('is the skew at which Cluster API would make no machine', () => {
    const allowed = (of: object, at: object) =>
      ['v1.33.9', 'v1.34.0', 'v1.35.0', 'v1.38.0'].map(
        (version) => !checkVersionSkew(of as never, revision('old'), { ...controlPlane(version), ...at }),
      );
    assert.deepEqual(allowed(deployment, {}), [false, true, false, false]);
    assert.deepEqual(allowed(skipping, {}), [false, true, true, false]);
    assert.deepEqual(allowed(deployment, { object: undefined }), [false, true, true, false]);
    assert.deepEqual(
      [controlPlane('v1.34.3', 'v1.34.1'), controlPlane('v1.34.3')].map(
        (one) => !checkControlPlaneStable(deployment, one),
      ),
      [false, true],
    );
  });

  it("is that no topology owns it, and the fleet's pause if there is a fleet", () => {
    const owned = { ...deployment, metadata: { name: 'w', labels: { 'topology.cluster.x-k8s.io/owned': '' } } };
    assert.equal(checkMayChange({ ...poolWith({}), deployment: owned })?.reason, 'OwnedByTopology');
    const fleet = { spec: FleetSpecSchema.parse({ release: 'r' }), status: { paused: true } };
    const waits = (schedule: object) => poolWaitReason({ version: 1 }, { frozen: [], now: NOW, ...schedule })?.reason;
    const frozen = (reason: string) => ({ frozen: [{ reason, message: '' }] });
    assert.deepEqual([{ fleet }, frozen('FleetMissing'), frozen('InvalidSettings')].map(waits), [
      'RolloutPaused',
      undefined,
      'InvalidSettings',
    ]);
  });

  it('is that its record can be read, without which its slot stays', () => {
    assert.throws(() => parseRecord('ns_workers', '{"version": 2}'), /ns_workers .* later format/);
    assert.deepEqual([keepsSlot(undefined), keepsSlot(parseRecord('', undefined))], [true, false]);
  });
});
