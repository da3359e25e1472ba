import assert from 'node:assert/strict';
import type { HostAction } from '../../../../model/contract/names.js';
import { runPriority } from '../../../../model/contract/operations.js';

const reconcilers = (action: HostAction) => runPriority({ host: 'a', action, byHand: false, options: {} });
const byHand = (action: HostAction, options = {}) => runPriority({ host: 'a', action, byHand: true, options });

describe("a run's priority", () => {
  it("rises from the reconciler's upgrade to a person's removal", () => {
    const priorities = [
      reconcilers('upgrade'),
      reconcilers('reboot'),
      byHand('reboot'),
      byHand('drain', { ignorePause: true }),
      reconcilers('deconfigure'),
      byHand('deconfigure'),
      byHand('deconfigure', { ignoreWindow: true }),
    ];
    for (let index = 1; index < priorities.length; index++) assert.ok(priorities[index - 1] < priorities[index]);
  });

  it('is raised only by an option that overrides a gate', () => {
    const options = { ignoreHalt: false, allowDowngrade: true, drain: { ignoreBudgets: true } };
    assert.equal(byHand('upgrade', options), byHand('upgrade'));
  });
});
