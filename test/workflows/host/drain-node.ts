import assert from 'node:assert/strict';
import { runWorkflow, type Tests } from '../../support/workflow-runs.js';

export const tests: Tests = {
  async 'takes a slot, drains the node, and leaves it cordoned'() {
    const run = await runWorkflow('drainNode');
    run.assert(
      'drained',
      'beginRun lockHost findNode findEmptyDirs requestSlot cordonNode evictPods leaveCordoned endRun',
    );
  },

  async 'with hold, pauses the config daemon, and only reports it if that fails'() {
    const run = await runWorkflow('drainNode', { holdDaemon: 'No route to win-1' }, { hold: true });
    run.assert('drained', '... leaveCordoned holdDaemon endRun');
    assert.match(String(run.result.message), /No route to win-1/);
  },

  async 'says that a node that was already held keeps its slot'() {
    const run = await runWorkflow('drainNode', { findNode: { held: true } });
    assert.match(String(run.result.message), /keeps its slot until it is uncordoned/);
  },

  async 'refuses to lose data, and records no failure on the host'() {
    const run = await runWorkflow('drainNode', { findEmptyDirs: 'shop/cart has an emptyDir' });
    run.assert('DrainNeedsConsent', '... findEmptyDirs endRun', 'unchanged');
  },
};
