import assert from 'node:assert/strict';
import { otherProblems, type StatusReport } from '../../../../../cli/commands/status/report.js';

describe('the problems that the status lists on lines of their own', () => {
  const list = (rollout: object, problems: object[], ofHosts: object[] = []) =>
    otherProblems({
      rollout,
      problems,
      hosts: ofHosts.map((ready) => ({ conditions: [ready] })),
    } as unknown as StatusReport);

  it('leave out the headline, also when it names other problems', () => {
    const halted = { reason: 'RolloutHalted', message: 'Halted by win-1' };
    const entry = { reason: 'InvalidEntry', message: 'Entry a is not valid' };
    assert.deepEqual(list({ ...halted, message: 'Halted by win-1 (also InvalidEntry)' }, [halted, entry]), [entry]);
  });

  it("leave out what a host's line shows, and the summary of those lines", () => {
    const error = { reason: 'ReconcileFailed', message: 'Cannot write win-1' };
    const summary = { reason: 'HostsNeedAttention', message: 'win-2 needs attention' };
    assert.deepEqual(list({ reason: 'RolloutPaused', message: 'Paused' }, [error, summary], [error]), []);
  });

  it("include one whose message happens to be the start of the headline's", () => {
    const first = { reason: 'AddOnFailed', message: 'Cannot write Secret user-data-2' };
    const second = { reason: 'AddOnFailed', message: 'Cannot write Secret user-data' };
    assert.deepEqual(list(first, [first, second]), [second]);
  });
});
