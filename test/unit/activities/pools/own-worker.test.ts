import assert from 'node:assert/strict';
import { readNextMove } from '../../../../activities/pools/moves.js';
import type { Pools } from '../../../../clients/pools/pools.js';
import type { Node, Pod } from '../../../../model/kubernetes/objects.js';
import { rolling, upgrade, type MachineState, type PoolState } from '../../../support/pool-fixtures.js';

const LINUX = { 'kubernetes.io/os': 'linux' };
const TAINT = { key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' } as const;

const workerOn = (nodeName: string, spec: Pod['spec'] = {}): Pod => ({
  metadata: { name: 'casement-1' },
  spec: { nodeName, ...spec },
});
const other = (labels: Record<string, string>, spec: Node['spec'] = {}, status = 'True'): Node => ({
  metadata: { name: 'other', labels },
  spec,
  status: { conditions: [{ type: 'Ready', status }] },
});

async function next(machines: Record<string, MachineState>, state: PoolState) {
  const pool = rolling(machines, state);
  const pools = {
    machineResources: () => ({
      revision: pool.revision,
      template: {},
      bootstrap: {},
      controlPlane: { serverVersion: 'v1.34.1' },
    }),
    management: { get: () => undefined },
  };
  const move = await readNextMove(pools as unknown as Pools, { pool: 'workers', namespace: 'pools' }, pool, {
    operation: upgrade,
  });
  return 'machine' in move ? move.machine : 'reason' in move ? move.reason : move.do;
}

describe("a pool that runs Casement's own worker", () => {
  it("has the worker's node replaced last", async () => {
    assert.equal(await next({ a: {}, b: {} }, { workers: [workerOn('a')] }), 'b');
    assert.equal(await next({ a: {}, b: { template: 'new' } }, { workers: [workerOn('a')] }), 'a');
  });

  it('keeps that node while the worker fits on no other', async () => {
    const workers = [workerOn('a', { nodeSelector: LINUX })];
    for (const node of [
      other({ 'kubernetes.io/os': 'windows' }),
      other(LINUX, { taints: [TAINT] }),
      other(LINUX, { unschedulable: true }),
      other(LINUX, {}, 'False'),
    ])
      assert.equal(await next({ a: {} }, { workers, otherNodes: [node] }), 'WorkerHasNoOtherNode');
  });

  it('gives it up for a node whose taint the worker tolerates', async () => {
    const workers = [workerOn('a', { nodeSelector: LINUX, tolerations: [{ key: TAINT.key, operator: 'Exists' }] })];
    assert.equal(await next({ a: {} }, { workers, otherNodes: [other(LINUX, { taints: [TAINT] })] }), 'a');
  });

  it('makes the replacement first where the strategy allows it', async () => {
    const rollingUpdate = { maxSurge: 1, maxUnavailable: 0 };
    assert.equal(await next({ a: {} }, { workers: [workerOn('a')], rollingUpdate }), 'surge');
  });
});
