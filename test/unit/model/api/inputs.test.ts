import assert from 'node:assert/strict';
import { parseInput } from '../../../../model/api/inputs.js';

describe("the input of a host's workflow", () => {
  const cases = [
    ['upgrade', 'win-1', /upgradeNode takes one JSON object/],
    ['deconfigure', { node: 'win-1' }, /host: must be a node name or an address.*Unrecognized key/],
    ['drain', { host: 'win-1', drain: { timeout: 5 } }, /drain\.timeout: must be a duration/],
  ] as const;

  for (const [action, input, message] of cases) {
    it(`is refused for ${action} if it is ${JSON.stringify(input)}`, () => {
      assert.throws(() => parseInput(action, input), { reason: 'InvalidInput', message });
    });
  }
});
