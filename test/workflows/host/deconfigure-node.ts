import assert from 'node:assert/strict';
import { BLOCKED } from '../../support/workflow-answers.js';
import {
  cancelThen,
  fails,
  inOrder,
  runWorkflow,
  signalThen,
  untilCancelled,
  type Tests,
} from '../../support/workflow-runs.js';

const FORCE = { force: true };
const DRAIN = 'requestSlot cordonNode evictPods';

export const tests: Tests = {
  async 'drains the node, cleans the host, and deletes the Node'() {
    const run = await runWorkflow('deconfigureNode');
    run.assert('removed', `beginRun lockHost reachHost readNode ${DRAIN} cleanHost deleteNode endRun`);
    assert.equal(run.result.leftovers, undefined);
  },

  async 'cleans a host that has no Node without a slot'() {
    const run = await runWorkflow('deconfigureNode', { readNode: { exists: false } });
    run.assert('removed', '... readNode cleanHost deleteNode endRun');
    assert.deepEqual(run.args('cleanHost', 0, 'grant'), ['down']);
  },

  async 'confirms the drain if the host needs no cleaning, and drains again if a pod has landed'() {
    const run = await runWorkflow('deconfigureNode', {
      reachHost: false,
      confirmDrained: inOrder(fails('NotDrained'), undefined),
    });
    run.assert('removed', `... ${DRAIN} confirmDrained cordonNode evictPods confirmDrained deleteNode endRun`);
  },

  async 'changes nothing if the host cannot be reached'() {
    const run = await runWorkflow('deconfigureNode', { reachHost: fails('HostUnreachable') });
    run.assert('HostUnreachable', '... reachHost endRun');
  },

  async 'keeps the Node if the cleaning fails'() {
    const run = await runWorkflow('deconfigureNode', { cleanHost: fails('HostCommandFailed') });
    run.assert('HostCommandFailed', '... cleanHost endRun');
  },

  async 'with force, deletes the Node of a dead machine without a drain, and lists the leftovers'() {
    const answers = { reachHost: fails('HostUnreachable'), readNode: { exists: true, ready: false } };
    const run = await runWorkflow('deconfigureNode', answers, FORCE);
    run.assert('removed', '... readNode noteUncleaned deleteNode endRun');
    assert.deepEqual(run.result.leftovers, ['the kubelet']);
  },

  async 'with force, still drains a Ready node whose host cannot be reached'() {
    const run = await runWorkflow('deconfigureNode', { reachHost: fails('HostUnreachable') }, FORCE);
    run.assert('removed', `... ${DRAIN} confirmDrained noteUncleaned deleteNode endRun`);
  },

  async 'with force, goes past a failed cleaning, and does not try it again after a second drain'() {
    const answers = { cleanHost: fails('HostCommandFailed'), confirmDrained: inOrder(fails('NotDrained'), undefined) };
    const run = await runWorkflow('deconfigureNode', answers, FORCE);
    run.assert(
      'removed',
      '... cleanHost confirmDrained cordonNode evictPods confirmDrained noteUncleaned deleteNode endRun',
    );
  },

  async "with force, stops at a failure that is not the host's"() {
    const run = await runWorkflow('deconfigureNode', { reachHost: fails('KubernetesApiError') }, FORCE);
    run.assert('KubernetesApiError', '... reachHost endRun');
  },

  async 'with force, still yields while it reaches the host'() {
    const run = await runWorkflow('deconfigureNode', { reachHost: signalThen('yield', untilCancelled) }, FORCE);
    run.assert('yielded', '... reachHost endRun');
  },

  async 'stops when it is cancelled during the drain'() {
    const run = await runWorkflow('deconfigureNode', { evictPods: cancelThen(BLOCKED) });
    run.assert('Cancelled', '... evictPods endRun');
  },

  async 'finishes when it is cancelled during the cleaning'() {
    const run = await runWorkflow('deconfigureNode', { cleanHost: cancelThen() });
    run.assert('removed', '... cleanHost deleteNode endRun');
  },
};
