import { boot, TIMEOUTS } from '../../support/workflow-answers.js';
import {
  cancelThen,
  fails,
  inOrder,
  runWorkflow,
  signalThen,
  untilCancelled,
  type Answers,
  type Tests,
} from '../../support/workflow-runs.js';

const HELD = { held: true, rebootTimeoutMs: TIMEOUTS.rebootMs };
const VERIFY = 'switchHost admitAndCheckNode probeNode watchBoot';
const END = 'commitHost returnToService endRun';

const endHold = (answers: Answers) => runWorkflow('uncordonNode', { findNode: HELD, ...answers });

export const tests: Tests = {
  async 'only lifts the cordon of a node that is not held'() {
    const run = await runWorkflow('uncordonNode');
    run.assert('uncordoned', 'beginRun lockHost findNode liftCordon endRun');
  },

  async 'waits for a held host and verifies it, and finishes if it is cancelled once the hold has ended'() {
    const run = await endHold({ watchBoot: inOrder(undefined, boot(2)), endHold: cancelThen([]) });
    run.assert('uncordoned', `... findNode watchBoot watchBoot inspectHost stageFiles endHold ${VERIFY} ${END}`);
  },

  async 'keeps the hold if the host does not answer in time'() {
    const run = await endHold({ findNode: { held: true, rebootTimeoutMs: 0 }, watchBoot: undefined });
    run.assert('RebootTimedOut', '... findNode watchBoot endRun');
  },

  async 'yields while it waits for the host'() {
    const run = await endHold({ watchBoot: signalThen('yield', untilCancelled) });
    run.assert('yielded', '... findNode watchBoot endRun');
  },

  async 'verifies again after each further restart, which also excuses a failure'() {
    const run = await endHold({
      watchBoot: inOrder(boot(1), boot(2), boot(3)),
      switchHost: inOrder(fails('HostUnreachable'), {}),
    });
    run.assert('uncordoned', `... endHold switchHost watchBoot ${VERIFY} ${VERIFY} ${END}`);
  },

  async 'reports a failure that no restart explains'() {
    const run = await endHold({ watchBoot: inOrder(boot(1), undefined, boot(1)), probeNode: fails('ProbeFailed') });
    run.assert('ProbeFailed', '... probeNode watchBoot watchBoot endRun');
  },

  async 'gives up on a host that keeps restarting'() {
    let boots = 0;
    const run = await endHold({ watchBoot: () => boot(++boots), switchHost: fails('HostUnreachable') });
    run.assert('RestartLoop', `... endHold ${'switchHost watchBoot '.repeat(9)} endRun`);
  },
};
