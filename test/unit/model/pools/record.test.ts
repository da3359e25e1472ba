import assert from 'node:assert/strict';
import { formatRecord, parseRecord } from '../../../../model/pools/record.js';

describe("a pool's record that version 0.1 stored", () => {
  const machine = { name: 'a', uid: 'a', node: { name: 'a', uid: 'node-a' } };
  const rest = { holdsSlot: true, peers: ['a', 'b'], earlier: [], revision: 'v1.34.1' };
  const run = { workflowId: 'w', runId: 'r', action: 'upgrade' };
  const stored = { version: 1, paused: true, run: { ...run, drives: true }, turn: { victim: machine, ...rest } };
  const record = parseRecord('pools_workers', JSON.stringify(stored));

  it('is read with its disruption and the machine to delete', () => {
    assert.deepEqual(record, {
      version: 1,
      paused: true,
      run: { ...run, ownsOperation: true },
      disruption: { machineToDelete: machine, ...rest },
    });
  });

  it('is written back with the same keys', () => {
    assert.deepEqual(JSON.parse(formatRecord(record)), stored);
  });
});
