import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { Leases } from '../../clients/kube/resources.js';
import { CASEMENT_BIN } from '../../lab/paths.js';
import { run } from '../support/commands.js';
import { MINUTES } from '../support/engine.js';
import { eventually, temporal, useLab, type Lab } from '../support/lab.js';
import { temporalClient, workflowIds, workflowOf } from '../support/temporal.js';

const OPEN = 'ExecutionStatus = "Running"';

describe('two clusters on one Temporal', function () {
  this.timeout(4 * MINUTES);
  const first = useLab({ hosts: 0, temporalOnDisk: true });
  const second = useLab({ hosts: 0, engine: false });
  const onTemporal = () => ({ TEMPORAL_ADDRESS: first.info.env.TEMPORAL_ADDRESS });

  /** With no variable that names the cluster, unless `env` has one. */
  const command = (lab: Lab, args: string, env = {}) =>
    run(process.execPath, [CASEMENT_BIN, ...args.split(' ')], {
      ...onTemporal(),
      KUBECONFIG: lab.info.env.KUBECONFIG,
      ...env,
    });
  const startWorker = (lab: Lab, name: string) => lab.startWorker({ env: { ...onTemporal(), CASEMENT_CLUSTER: name } });
  const runsOn = (host: string) => workflowIds(first, `WorkflowId STARTS_WITH "lab/${host}/"`);

  it("finds the cluster's name in the cluster that --kubeconfig names, and says it", async () => {
    const { stdout, stderr } = await command(second, `drain win-1 --detach --kubeconfig ${first.info.env.KUBECONFIG}`);
    assert.equal(stdout, 'lab/win-1/drain/by-hand\n');
    assert.match(stderr, /^► Acting on cluster lab \(context .+\)\n/);
    await assert.rejects(workflowOf(first, stdout.trim()).result(), ({ cause }) => cause.type === 'UnknownHost');
  });

  it('refuses a name that differs, and a context that does not exist', async () => {
    for (const args of [
      'reboot win-2 --detach',
      'pool scale workers --replicas 1 --detach',
      'rollout pause',
      'status',
    ]) {
      const { code, stderr } = await command(first, args, { CASEMENT_CLUSTER: 'prod' });
      assert.match(stderr, /is named "lab", but --cluster or CASEMENT_CLUSTER says "prod"/, args);
      assert.equal(code, 1);
    }
    assert.notEqual((await command(first, 'reboot win-2 --detach --context absent')).code, 0);
    assert.deepEqual(await workflowIds(first, 'TaskQueue = "casement-prod"'), []);
    assert.deepEqual(await runsOn('win-2'), []);
  });

  it("starts no run on another cluster's worker", async () => {
    const unnamed = await command(second, 'deconfigure win-3 --detach');
    assert.match(unnamed.stderr, /No worker of this version has run in namespace casement/);
    const named = await command(second, 'deconfigure win-3 --detach --cluster lab');
    assert.match(named.stderr, /Another cluster has the name "lab"/);
    assert.deepEqual([unnamed.code, named.code, await runsOn('win-3')], [1, 1, []]);
  });

  it('refuses a worker under the name of another cluster, and starts it under one of its own', async () => {
    await assert.rejects(startWorker(second, 'lab'), /Another cluster has the name "lab".* a name of their own/);
    await (await startWorker(second, 'other')).stop();
  });

  it('refuses a second name for one cluster', async () => {
    await assert.rejects(startWorker(first, 'twin'), /is named "lab".* delete lease casement-cluster/);
    assert.deepEqual(await workflowIds(first, 'TaskQueue = "casement-twin"'), []);
  });

  it('says that no worker takes a run, also with --detach', async () => {
    const { code, stderr } = await command(second, 'drain win-4 --hold --ignore-budgets --detach');
    assert.match(stderr, /No worker takes work from casement-other/);
    assert.equal(code, 0);
  });

  it('follows a run under way only if its options are the same', async () => {
    const plain = await command(second, 'drain win-4 --detach');
    assert.match(plain.stderr, /already running, with the options .*"ignoreBudgets":true.*"hold":true/);
    const same = await command(second, 'drain WIN-4 --ignore-budgets --hold --detach');
    assert.match(same.stderr, /already running, with the same options/);
    assert.deepEqual([plain.code, same.code], [1, 0]);
  });

  it("keeps a stopped cluster's name and runs from another cluster", async () => {
    await first.workers[0]?.kill();
    await first.kube.of(Leases, 'casement').delete('casement-cluster');
    await assert.rejects(startWorker(first, 'other'), /Another cluster has the name "other"/);
    assert.equal((await workflowOf(first, 'other/win-4/drain/by-hand').describe()).historyLength, 2);
  });

  it("moves a renamed cluster's runs to its new name", async () => {
    await second.kube.of(Leases, 'casement').delete('casement-cluster');
    // Otherwise Temporal would list the stopped worker for another minute.
    await first.restartTemporal();
    await startWorker(second, 'renamed');
    const left = async () => (await workflowIds(first, `TaskQueue = "casement-other" AND ${OPEN}`)).length;
    await eventually('no run is left under the former name', async () => (await left()) === 0);
    const moved = workflowOf(first, 'other/win-4/drain/by-hand');
    await assert.rejects(moved.result(), ({ cause }) => cause.type === 'UnknownHost');
    assert.equal((await moved.describe()).taskQueue, 'casement-renamed');
  });

  it("lets a rebuilt cluster take a name by the remedy, and does none of the former cluster's runs", async () => {
    await second.workers.at(-1)?.kill();
    await first.replaceTemporal();
    await eventually('Temporal answers', () => temporalClient(first).workflow.count());
    // The former cluster's reconciler, and a run for it, both left with no worker.
    const left = { taskQueue: 'casement-lab', memo: { casementCluster: 'former' } };
    await temporalClient(first).workflow.start('reconcileCluster', { ...left, workflowId: 'lab/reconcile' });
    const drain = { ...left, workflowId: 'left', args: [{ host: 'win-5' }] };
    const stale = await temporalClient(first).workflow.start('drainNode', drain);

    const error = await startWorker(first, 'lab').then(String, String);
    const remedy = /temporal (workflow terminate \S+ \S+)/.exec(error)?.[1] ?? assert.fail(error);
    assert.equal((await temporal(first, ...remedy.split(' '))).code, 0);
    await startWorker(first, 'lab');
    await assert.rejects(stale.result(), ({ cause }) => cause.name === 'TerminatedFailure');
    const { events } = await stale.fetchHistory();
    assert.ok(!events?.some((event) => event.workflowTaskCompletedEventAttributes));
  });

  it('keeps its name when Temporal loses its database', async () => {
    await first.replaceTemporal();
    await eventually('the reconciler is back', () => workflowOf(first, 'lab/reconcile').describe());
    await second.kube.of(Leases, 'casement').delete('casement-cluster');
    await assert.rejects(startWorker(second, 'lab'), /Another cluster has the name "lab"/);
    const worker = first.workers.at(-1);
    assert.ok(worker?.running(), worker && readFileSync(worker.log, 'utf8'));
  });

  it('starts no run in a Temporal that the workers do not use', async () => {
    const elsewhere = { TEMPORAL_ADDRESS: second.info.env.TEMPORAL_ADDRESS };
    const { code, stderr } = await command(first, 'reboot win-6 --detach', elsewhere);
    assert.match(stderr, /last used another Temporal server or namespace/);
    assert.deepEqual([code, await workflowIds(second, 'WorkflowId STARTS_WITH "lab/win-6/"')], [1, []]);
  });

  it('leaves a cluster to the Temporal of the worker that started last', async () => {
    const earlier = first.workers.at(-1) ?? assert.fail();
    const later = await first.startWorker({ env: { TEMPORAL_ADDRESS: second.info.env.TEMPORAL_ADDRESS } });
    await eventually(
      'the earlier workers have stopped',
      () => first.workers.filter((one) => one.running()).length === 1,
    );
    assert.match(readFileSync(earlier.log, 'utf8'), /has started on another Temporal server or namespace/);
    assert.ok(later.running());
  });
});
