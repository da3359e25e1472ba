import assert from 'node:assert/strict';
import { checkSettings } from '../../../cli/diagnostics/check-fleet.js';
import { failed } from '../../../model/checks/findings.js';
import type { FleetSnapshot } from '../../../model/reconcile/fleet-config.js';
import { CasementError } from '../../../model/util/errors.js';

describe('the settings in casement check', () => {
  it('leave out a reason that another check has reported, whatever its words', () => {
    const frozen: FleetSnapshot['frozen'] = [
      { reason: 'KeyMissing', message: 'There is no key.' },
      { reason: 'FleetMissing', message: 'It is missing.' },
    ];
    const snapshot = { frozen, hosts: [], nodes: [], slotHolders: [], now: 0 };
    const results = checkSettings(snapshot, [failed('key', new CasementError('KeyMissing', 'It is missing.'))]);
    assert.deepEqual(
      results.map(({ reason }) => reason),
      ['FleetMissing'],
    );
  });
});
