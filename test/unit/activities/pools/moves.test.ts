// What Cluster API's own settings mean for a pool's next move.

import assert from 'node:assert/strict';
import { readNextMove } from '../../../../activities/pools/moves.js';
import type { Pools } from '../../../../clients/pools/pools.js';
import { textAt, valueAt } from '../../../../model/pools/fields.js';
import { parsePoolInput } from '../../../../model/pools/inputs.js';
import { beginDisruption, cleanupMove } from '../../../../model/pools/moves/disruption.js';
import type { Member, Pool } from '../../../../model/pools/pool.js';
import { DEFAULT_PROVIDER } from '../../../../model/pools/providers/index.js';
import { parseRecord, type MachineDisruption, type PoolOperation } from '../../../../model/pools/record.js';
import type { MachineResources } from '../../../../model/pools/resources.js';
import { diagnose } from '../../../../model/pools/status/diagnosis.js';
import { reportPool } from '../../../../model/pools/status/report.js';
import {
  NEW,
  poolWith,
  rollback,
  rolling,
  upgrade,
  type MachineState,
  type PoolState,
} from '../../../support/pool-fixtures.js';

const ref = { pool: 'workers', namespace: 'pools' };
const GATED = { ...NEW, gated: true };
const disrupt = (pool: Pool) => beginDisruption(pool, pool.members[0] as Member, { removes: false, holdsSlot: true });

interface Facts {
  operation?: PoolOperation;
  disruption?: MachineDisruption;
  entries?: number;
  /** The control plane's object. `null` if it does not exist. */
  controlPlane?: object | null;
  infraMachine?: object;
}

const planeAt = (version: string, status: object = { version }) => ({ spec: { version }, status });

function resourcesFor(pool: Pool, { entries = 9, controlPlane = planeAt('v1.34.1') }: Facts = {}): MachineResources {
  const metadata = { name: 'it' };
  const object = { apiVersion: '', kind: '', metadata };
  return {
    ...{ revision: pool.revision, provider: DEFAULT_PROVIDER, template: object, bootstrap: object },
    configPool: { ...object, spec: { configs: Array(entries).fill({}) } },
    controlPlane: {
      cluster: pool.cluster,
      object: controlPlane ? { metadata, ...controlPlane } : undefined,
      serverVersion: 'v1.34.1',
    },
  };
}

/** A move in two words. */
async function said(pool: Pool, facts: Facts = {}): Promise<string> {
  const { operation = upgrade, disruption, infraMachine } = facts;
  const pools = {
    machineResources: () => resourcesFor(pool, facts),
    assertServed: () => undefined,
    management: { get: () => infraMachine },
  };
  const move = await readNextMove(pools as unknown as Pools, ref, pool, { operation, disruption });
  return [move.do, textAt(move, 'machine') ?? textAt(move, 'reason') ?? valueAt(move, 'replicas')].join(' ').trim();
}

describe('a machine that Cluster API does not call available', () => {
  const disruption = disrupt(rolling({ a: {}, b: {} }));

  it('ends no outage, and lets no further machine go', async () => {
    const pool = rolling({ b: {}, c: GATED });
    assert.deepEqual(
      [await said(pool, { disruption }), await said(pool)],
      ['wait WaitingForReplacement', 'wait PoolUnhealthy'],
    );
    assert.match(diagnose(pool.members[1] as Member) ?? '', /not available: .*Proved: Condition not yet reported/);
  });

  it('finishes no scale-up', async () => {
    const operation: PoolOperation = { action: 'scale', awaitsNodes: true, options: {} };
    assert.equal(await said(poolWith({ a: {}, b: { gated: true } }), { operation }), 'wait WaitingForNodes');
  });

  it('goes before one that is available, and blocks no rollback', async () => {
    assert.equal(await said(rolling({ a: {}, b: { gated: true } })), 'replace b');
    const pool = poolWith({ b: {}, c: GATED }, { held: true });
    assert.equal(await said(pool, { operation: rollback, disruption }), 'replace c');
  });

  it('does not read as ready in the status', () => {
    const pool = poolWith({ a: {}, b: { gated: true } });
    const { ready, available, problems } = reportPool(ref, pool, resourcesFor(pool), {
      record: { version: 1 },
      holdsSlot: false,
    });
    assert.deepEqual([ready, available], [1, 1]);
    assert.match(problems.join(), /1 of 2 machines are available/);
  });
});

describe("a deployment's own strategy", () => {
  const rollingUpdate = { maxSurge: 1, maxUnavailable: 0 };
  const two = { a: {}, b: {} };
  const surged = (machines: Record<string, MachineState>, state: PoolState = {}) =>
    rolling(machines, { rollingUpdate, replicas: 3, surgedTo: 3, ...state });

  it('has the replacement made first, if it has a surge and an entry is free', async () => {
    const first = (bounds: object, entries: number) => said(rolling(two, { rollingUpdate: bounds }), { entries });
    assert.equal(await first(rollingUpdate, 3), 'surge');
    assert.equal(await first({}, 3), 'surge');
    assert.equal(await first({ maxSurge: '25%', maxUnavailable: 1 }, 3), 'surge');
    assert.equal(await first({ maxSurge: 1, maxUnavailable: 1 }, 2), 'replace a');
    assert.equal(await first({ maxSurge: 0, maxUnavailable: '10%' }, 3), 'replace a');
  });

  it('keeps every available machine, if none may be unavailable and no entry is free', async () => {
    for (const maxUnavailable of [0, '49%'])
      assert.equal(
        await said(rolling(two, { rollingUpdate: { maxUnavailable } }), { entries: 2 }),
        'halt TooFewEntries',
      );
    assert.equal(await said(rolling({ a: {}, b: { node: 'down' } }, { rollingUpdate }), { entries: 2 }), 'replace b');
  });

  it('lets no machine go until the extra one is available, even with ignoreUnhealthy', async () => {
    const operation = { ...upgrade, options: { ignoreUnhealthy: true } };
    assert.equal(await said(surged(two), { operation }), 'wait WaitingForMachines');
    assert.equal(await said(surged({ ...two, c: GATED }), { operation }), 'wait WaitingForReplacement');
    assert.equal(await said(surged({ ...two, c: NEW }), { entries: 3 }), 'replace a');
  });

  it('gets its replicas back with the last old machine, or else with a new one', async () => {
    assert.equal(await said(surged({ b: {}, c: NEW, d: NEW })), 'remove b');
    assert.equal(await said(surged({ c: NEW, d: NEW, e: NEW })), 'remove e');
    assert.equal(await said(surged({ c: NEW, d: NEW })), 'resize 2');
  });

  it('loses only the extra machine in a rollback', async () => {
    const pool = surged({ ...two, c: { ...NEW, node: 'none' } }, { template: 'old' });
    assert.equal(await said(pool, { operation: rollback }), 'remove c');
    const allGated = surged({ a: { gated: true }, b: { gated: true }, c: GATED }, { template: 'old' });
    assert.equal(await said(allGated, { operation: rollback }), 'remove c');
  });

  it('does not fight somebody who takes the surge back, and keeps replicas that somebody raised', async () => {
    assert.equal(await said(surged(two, { replicas: 2 })), 'halt ChangedByOthers');
    assert.equal(await said(surged({ ...two, c: NEW, d: NEW }, { replicas: 4 })), 'surge');
  });

  it('waits for the end of a disruption that the released version began with a deletion', async () => {
    const stored = `{"version":1,"turn":{"victim":{"name":"a","uid":"a","node":{"name":"a","uid":"node-a"}},"holdsSlot":true,"peers":["a","b"],"earlier":[],"revision":"v1.34.1"}}`;
    const { disruption } = parseRecord('pools_workers', stored);
    const after = (machines: Record<string, MachineState>) =>
      said(rolling(machines, { rollingUpdate, replicas: 2 }), { disruption });
    assert.equal(await after({ a: { deleting: true }, b: {} }), 'wait WaitingForDeletion');
    assert.equal(await after({ b: {} }), 'wait WaitingForReplacement');
    assert.equal(await after({ b: {}, c: NEW }), 'endDisruption');
  });
});

describe("a pool's options", () => {
  it("refuse a timeout of zero, and a wait for volumes that is not Casement's to limit", () => {
    const parse = (options: object) => () => parsePoolInput('upgrade', { pool: 'workers', ...options });
    assert.throws(parse({ timeout: '0s' }), /timeout: must be at least 1s/);
    assert.throws(parse({ drain: { volumeDetachTimeout: '1m' } }), /set the deployment's nodeVolumeDetachTimeout/);
    const stored = '{"version":1,"operation":{"action":"scale","options":{"timeout":"0s"}}}';
    assert.equal(parseRecord('pools_workers', stored).operation?.action, 'scale');
  });
});

describe('a machine with pre-drain hooks', () => {
  const hooks = (...names: string[]) =>
    Object.fromEntries(names.map((name) => [`pre-drain.delete.hook.machine.cluster.x-k8s.io/${name}`, '']));
  const going = (...names: string[]) => rolling({ a: { deleting: true, annotations: hooks(...names) }, b: {} });
  const disruption = disrupt(rolling({ a: {}, b: {} }));

  it("is drained once only Casement's is left, also after its run has stopped", async () => {
    assert.equal(await said(going('backup', 'casement'), { disruption }), 'wait WaitingForDeletion');
    assert.equal(await said(going('casement'), { disruption }), 'drain');
    assert.equal(cleanupMove(going('casement'), disruption).do, 'drain');
  });

  it("is not held for ever by Casement's when the record is lost", async () => {
    assert.equal(await said(going('casement')), 'unhook');
  });
});

describe("Cluster API's preflight checks", () => {
  const controlPlaneRef = { kind: 'KubeadmControlPlane', name: 'cp' };
  const ofClass = (version: string) => ({ cluster: { spec: { controlPlaneRef, topology: { version } } } });
  const controlPlane = planeAt('v1.34.3');

  it("keep a machine whose replacement is not of a ClusterClass cluster's exact version, unless that is skipped", async () => {
    const pool = rolling({ a: {} }, ofClass('v1.34.3'));
    assert.equal(await said(pool, { controlPlane }), 'halt VersionSkew');
    const skip = { 'machineset.cluster.x-k8s.io/skip-preflight-checks': 'KubeadmVersionSkew, ControlPlaneVersionSkew' };
    Object.assign(pool.deployment.metadata.annotations ?? {}, skip);
    assert.equal(await said(pool, { controlPlane }), 'replace a');
  });

  it('keep it while an upgrade of the control plane is pending, or any of its machines is behind', async () => {
    assert.equal(await said(rolling({ a: {} }, ofClass('v1.34.3'))), 'wait ControlPlaneUnstable');
    const behind = [
      planeAt('v1.34.3', { version: 'v1.34.3', versions: [{ version: 'v1.34.1' }, { version: 'v1.34.3' }] }),
      planeAt('v1.34.3+rke2r2', { version: 'v1.34.3+rke2r1' }),
    ];
    for (const one of behind)
      assert.equal(await said(rolling({ a: {} }), { controlPlane: one }), 'wait ControlPlaneUnstable');
    const whole = planeAt('v1.34.3', { versions: [{ version: 'v1.34.3' }] });
    assert.equal(await said(rolling({ a: {} }), { controlPlane: whole }), 'replace a');
  });

  it('keep it while the control plane is missing, the Cluster is being deleted, or its server is paused', async () => {
    assert.equal(await said(rolling({ a: {} }, ofClass('v1.34.1')), { controlPlane: null }), 'halt ObjectMissing');
    const cluster = { metadata: { name: 'c', deletionTimestamp: 'now' } };
    assert.equal(await said(rolling({ a: {} }, { cluster })), 'halt PoolDeleted');
    const infraMachine = { metadata: { name: 'a', annotations: { 'cluster.x-k8s.io/paused': '' } } };
    assert.equal(await said(rolling({ a: {} }), { infraMachine }), 'wait ClusterApiPaused');
  });
});
