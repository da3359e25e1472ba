import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { FleetStatusSchema } from '../../../../model/api/fleet.js';
import { currentHalt, specFingerprint } from '../../../../model/rollout/halt.js';
import { advanceRollout } from '../../../../model/rollout/progress.js';
import { desiredConfig, buildSnapshot } from '../../../support/fixtures.js';

describe('a halt, when a new version of Casement gives the release another target', () => {
  const { fleet } = JSON.parse(readFileSync(new URL('../../../fixtures/0.1/halted.json', import.meta.url), 'utf8'));
  const stored = FleetStatusSchema.parse(fleet.status);

  function haltedHosts(release: string, rollout = {}) {
    const status = { ...stored, rollout: { ...fleet.status.rollout, ...rollout } };
    const base = desiredConfig({}, status);
    const wanted = { ...base, release: { ...base.release, name: release } };
    return [currentHalt(wanted)?.host, advanceRollout(wanted, buildSnapshot([]), status).halt?.host];
  }

  it('stands', () => {
    const { host } = fleet.status.halt;
    assert.deepEqual(haltedHosts(fleet.spec.release), [host, host]);
    const { name } = desiredConfig().release;
    assert.deepEqual(haltedHosts(name, { release: name, asked: specFingerprint(desiredConfig()) }), [host, host]);
  });

  it('ends with another release, or with other settings', () => {
    assert.deepEqual(haltedHosts('another'), [undefined, undefined]);
    assert.deepEqual(haltedHosts(fleet.spec.release, { asked: 'other settings' }), [undefined, undefined]);
  });
});
