import assert from 'node:assert/strict';
import { stageActivities } from '../../../../activities/host/stage.js';
import { probationActivities } from '../../../../activities/verification/probation.js';
import { KubeError } from '../../../../clients/kube/errors.js';
import { joinedHost, nodeFor } from '../../../support/fixtures.js';
import { mockedEngine } from '../../../support/mocked-engine.js';

describe('a cluster that refuses probe pods', () => {
  const host = joinedHost(1);

  function stageForRestart(node: ReturnType<typeof nodeFor>) {
    const committed = { fingerprint: host.status.target ?? '', resources: [] };
    const windows = {
      fileExists: () => Promise.resolve(true),
      targets: () => Promise.resolve({ committed }),
      stage: () => Promise.resolve({ manifest: { installed: [] }, states: [], facts: {} }),
    };
    const createPod = () => Promise.reject(new KubeError(403, { message: 'a policy forbids it' }, 'POST'));
    const { engine, call } = mockedEngine(host, { node, windows, createPod });
    return call((step) => stageActivities(engine).stageFiles(step, committed.fingerprint), 'reboot');
  }

  it('ends a run while it stages, before the drain of a serving node', () =>
    assert.rejects(stageForRestart(nodeFor(host)), { type: 'ProbeRefused', message: /a policy forbids it/ }));

  it('does not keep a run from a node that is down', async () => {
    assert.equal((await stageForRestart(nodeFor(host, { ready: 'False' })))?.target.fingerprint, host.status.target);
  });
});

describe('the end of a probation', () => {
  const past = new Date(0).toISOString();
  const host = joinedHost(1, { status: { operation: { type: 'Probation', since: past, until: past, verifiedAt: 1 } } });

  async function endWith(status: object) {
    let keepsPrevious = true;
    const windows = {
      pauseImage: () => Promise.resolve('pause'),
      serviceHealth: () => Promise.resolve({ services: [], bootTime: past }),
      dropPrevious: () => Promise.resolve((keepsPrevious = false)),
    };
    const createPod = () => Promise.resolve({ metadata: { name: 'probe' }, status });
    const { engine, world, call } = mockedEngine(host, { windows, createPod });
    const cause = await call(probationActivities(engine).passProbation);
    return { cause, keepsPrevious, operation: world.host.status.operation?.type };
  }

  it('deletes the previous files once a last probe pod has run', async () => {
    const ended = await endWith({ phase: 'Running', podIP: '127.0.1.2', hostIP: '127.0.0.1' });
    assert.deepEqual(ended, { cause: undefined, keepsPrevious: false, operation: undefined });
  });

  it('fails a Ready node that can no longer run a pod, and keeps its previous files', async function () {
    this.timeout(20_000);
    assert.deepEqual(await endWith({ phase: 'Failed', reason: 'UnexpectedAdmissionError' }), {
      cause: 'a probe pod did not run on it (UnexpectedAdmissionError)',
      keepsPrevious: true,
      operation: 'Probation',
    });
  });
});
