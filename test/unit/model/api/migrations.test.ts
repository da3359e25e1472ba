import assert from 'node:assert/strict';
import { migrateHostStatus } from '../../../../model/api/migrations.js';

const boot = { bootTime: '2026-01-01T00:00:00Z', now: '2026-01-02T00:00:00Z' };
const replacing = { machineSet: 'set', others: ['uid'] };
const removal = { id: 'a', runId: 'b', type: 'deconfigureNode' };

describe("a host's status as Casement 0.1 stored it", () => {
  for (const [stored, operation] of [
    [{ target: 'a' }, undefined],
    [{ unverified: true }, { type: 'Joining' }],
    [{ unverified: true, workflow: removal }, { type: 'Removing' }],
    [{ unverified: true, target: 'a' }, { type: 'Verifying' }],
    [
      { unverified: true, target: 'a', switchingTo: 'b' },
      { type: 'Switching', target: 'b' },
    ],
    [
      { unverified: true, target: 'a', switchingTo: 'a', restartingFrom: boot },
      { type: 'Restarting', boot },
    ],
    [
      { unverified: true, replacing },
      { type: 'Replacing', ...replacing },
    ],
  ] as const) {
    it(`with ${Object.keys(stored).join(', ')} has the operation ${operation?.type ?? 'none'}`, () => {
      const status = migrateHostStatus(stored);
      assert.deepEqual(status.operation, operation);
      assert.deepEqual(
        Object.keys(status).filter((field) => !['target', 'workflow', 'operation'].includes(field)),
        [],
      );
    });
  }

  it('has a cancellation where a failure had no time to retry, whatever reason it shows', () => {
    const lastFailure = { action: 'upgrade', count: 1, inputs: '' };
    const reasonFor = (more: object) =>
      migrateHostStatus({ phase: 'Upgrading', reason: 'Staging', lastFailure: { ...lastFailure, ...more } }).lastFailure
        ?.reason;
    assert.deepEqual([reasonFor({}), reasonFor({ retryAt: boot.now })], ['Cancelled', undefined]);
  });
});
