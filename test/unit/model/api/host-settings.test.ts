import assert from 'node:assert/strict';
import { FleetSpecSchema } from '../../../../model/api/fleet.js';
import { hostSettings } from '../../../../model/api/host-settings.js';
import { joinedHost } from '../../../support/fixtures.js';

describe("a host's settings", () => {
  it("are the fleet's, with the host's own labels and taints on top", () => {
    const node = { labels: { tier: 'fleet', zone: 'a' }, readyTimeout: '2m' };
    const fleet = FleetSpecSchema.parse({ release: 'a', node, drain: { timeout: '1h' } });
    const taint = { key: 'gpu', effect: 'NoSchedule' };
    assert.deepEqual(hostSettings(fleet, joinedHost(1, { spec: { labels: { tier: 'own' }, taints: [taint] } })), {
      labels: { tier: 'own', zone: 'a' },
      taints: [{ key: 'os', value: 'Windows', effect: 'NoSchedule' }, taint],
      timeouts: { readyMs: 120_000, rebootMs: 1_800_000, settleMs: 10_000 },
      probationMs: 300_000,
      drain: { timeout: '1h' },
    });
  });
});
