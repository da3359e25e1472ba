import assert from 'node:assert/strict';
import { waitingForSlot } from '../../../../model/rollout/slot-holders.js';
import { joinedHost, snapshot } from '../../../support/fixtures.js';

describe('the message of a run that waits for a slot', () => {
  const hosts = [joinedHost(1), joinedHost(3)];
  const message = (...slotHolders: string[]) => waitingForSlot(snapshot(hosts, { slotHolders })).message;

  it('names the node or the pool that holds the slot', () => {
    assert.equal(message(joinedHost(3).name), 'Waiting for a slot (1 of 1 in use, by win-3)');
    assert.equal(message('pool/cpaas-system/workers'), 'Waiting for a slot (1 of 1 in use, by pool workers)');
  });

  it('names nobody while no slot is in use', () => {
    assert.equal(message(), 'Waiting for a slot');
  });
});
