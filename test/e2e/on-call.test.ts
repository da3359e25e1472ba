import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { extract } from 'tar';
import { CASEMENT_BIN, PACKAGE_ROOT } from '../../lab/paths.js';
import { freePort } from '../../lab/util/ports.js';
import { inheritedEnv } from '../../lab/worker.js';
import { PATHS } from '../../model/desired-state/paths.js';
import { putSecret } from '../support/costs.js';
import { budget, hostAt, MINUTES, runPod, succeed, untilReason } from '../support/engine.js';
import { apply, casement, eventually, listHosts, patchFleet, untilServing, useLab } from '../support/lab.js';
import { keyLines, placesWith } from '../support/secrets.js';

const [URL_PASSWORD, SECRET_PASSWORD, ENTRY_PASSWORD] = ['in-the-url-7Hq', 'in-a-secret-9Zx', 'in-an-entry-3Kp'];

describe('on the worst day', function () {
  this.timeout(3 * MINUTES);
  const lab = useLab({ hosts: [{ containersInstalled: true }, {}], engine: false });
  const [host, dead] = [() => hostAt(lab, 0), () => hostAt(lab, 1)];
  let endpoint: string;

  before('block a drain, beside a dead host', async () => {
    endpoint = `127.0.0.1:${await freePort()}`;
    await dead().powerOff();
    await putSecret(lab, 'login', { username: 'proxy-user', password: SECRET_PASSWORD });
    const proxy = {
      httpProxy: `http://user:${URL_PASSWORD}@proxy.invalid`,
      httpsProxy: 'http://proxy.invalid',
      credentialsSecret: 'login',
    };
    await patchFleet(lab, { proxy, ssh: { retryFor: '1s' } });
    await lab.startWorker({ env: { CASEMENT_LISTEN: endpoint } });
    const entries = Object.fromEntries(lab.hosts.map(({ address }) => [address, 'username=Administrator']));
    await listHosts(lab, { ...entries, 'mistaken.invalid': `username=admin\npassword=${ENTRY_PASSWORD}` });
    await untilServing(lab, [host()]);
    await runPod(lab, host(), 'cart');
    await apply(lab.kube, [budget('cart', 'cart')]);
    await succeed(lab, 'drain', host().nodeName, '--detach');
    await untilReason(lab, host(), 'DrainBlocked');
    appendFileSync(
      host().machine.realPath(PATHS.kubeletLog),
      `dialled http://user:${URL_PASSWORD}@proxy.invalid as proxy-user ${SECRET_PASSWORD}\n`,
    );
  });

  /** Runs `status --watch` until its screen reads so, and gives all that it printed. */
  async function screen(words: RegExp, ...flags: string[]): Promise<string> {
    const child = spawn(process.execPath, [CASEMENT_BIN, 'status', '--watch', ...flags], {
      env: { ...inheritedEnv(), ...lab.info.env },
    });
    let printed = '';
    child.stdout.on('data', (text) => (printed += text));
    const exited = once(child, 'exit');
    await eventually('the screen says so', () => words.test(printed)).finally(() => child.kill('SIGINT'));
    assert.deepEqual(await exited, [0, null]);
    return printed;
  }

  it('one screen says what is stuck, since when, on what and what to type, and links to the run', async () => {
    const printed = await screen(/HostUnreachable for/, '--temporal-ui', lab.info.uiUrl);
    assert.match(
      printed,
      /✗ win-1: DrainBlocked for .*minutes?\n.*default\/cart.*\n +Next: kubectl get poddisruptionbudgets/,
    );
    assert.match(printed, new RegExp(`Next: casement check ${dead().address}`));
    assert.doesNotMatch(printed, /Nothing moves/);
    const [, id, runId] = /\/namespaces\/default\/workflows\/([^/\s]+)\/(\S+)/.exec(printed) ?? [];
    const run = await fetch(
      `${new URL(lab.info.uiUrl).origin}/api/v1/namespaces/default/workflows/${id}?execution.runId=${runId}`,
    );
    assert.equal((await run.json()).workflowExecutionInfo.type.name, 'drainNode');
  });

  it('the screen works while Temporal is down, and says so', async () => {
    const printed = await screen(
      /Nothing moves: Temporal at .* does not answer/,
      '--temporal-address',
      `127.0.0.1:${await freePort()}`,
    );
    assert.match(printed, /win-1: DrainBlocked/);
  });

  it("fetches a service's log, and names the services when asked for another", async () => {
    const { logs } = await succeed(lab, 'logs', 'win-1', '--service', 'kubelet', '--lines', '3');
    assert.deepEqual([logs.length, logs[0].lines.length], [1, 3]);
    assert.match(logs[0].lines.join('\n'), /dialled http:\/\/\[login\]@proxy\.invalid/);
    const { code, stderr } = await casement(lab, 'logs', 'win-1', '--service', 'docker');
    assert.deepEqual([code, stderr], [2, '✗ win-1 has no such service. Name one of containerd, kubelet, daemon.\n']);
  });

  it('the support bundle has state, histories and logs, says what it lacks, and holds no secret', async () => {
    const [file, folder] = [join(lab.dir, 'bundle.tar.gz'), join(lab.dir, 'bundle')];
    const { code, stderr } = await casement(lab, 'support-bundle', '--file', file);
    assert.equal(code, 0, stderr);
    mkdirSync(folder);
    await extract({ file, cwd: folder, strip: 1 });
    const names = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter(
      (name) => /\.\w+$/.test(name) && !/^hosts\/[^/]+$/.test(name),
    );
    const files = Object.fromEntries(names.map((name) => [name, [readFileSync(join(folder, name), 'utf8')]]));
    const having = (text: string) => placesWith(files, [text]).join(' ');
    assert.match(
      having('proxy.invalid'),
      /hosts\/win-1\/kubelet\.log.*state\/windowsfleets\.json|state\/windowsfleets\.json.*hosts\/win-1\/kubelet\.log/,
    );
    assert.match(having('default/cart'), /histories\/lab_win-1_drain/);
    assert.match(files['missing.txt'][0], new RegExp(`the logs of ${dead().address}: Cannot reach`));
    assert.deepEqual(
      placesWith(files, [URL_PASSWORD, SECRET_PASSWORD, ENTRY_PASSWORD, ...keyLines(lab.privateKey)]),
      [],
    );
    for (const name of names.filter((one) => one.endsWith('.json'))) JSON.parse(files[name][0]);
  });

  it('the worker answers probes, logs each step as JSON, and serves every metric that its alerts use', async () => {
    const get = (path: string) => fetch(`http://${endpoint}${path}`);
    assert.deepEqual([(await get('/healthz')).status, (await get('/readyz')).status], [200, 200]);
    const metrics = await (await get('/metrics')).text();
    assert.match(metrics, /^casement_hosts\{phase="Blocked"\} 1$/m);
    assert.match(metrics, /^casement_drain_blocked_seconds\{host="win-1"\} [0-9]/m);
    assert.match(metrics, /^casement_step_duration_seconds_count\{step="bootstrapNode",outcome="done"\} 1$/m);
    assert.match(metrics, /^casement_bridge_temporal_up\{cluster="lab"\} 1$/m);
    const rules = join(PACKAGE_ROOT, 'deploy/chart/files/alerts.yaml');
    for (const [name] of readFileSync(rules, 'utf8').matchAll(/casement_\w+/g)) {
      assert.ok(metrics.includes(`# TYPE ${name.replace(/_count$/, '')} `), name);
    }

    const lines = readFileSync(lab.workers[0].log, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    assert.ok(
      lines.some((line) => line.step === 'requestSlot' && line.host === host().address && line.action === 'drain'),
    );
  });

  it('a worker that starts while Temporal is down stays up, is not ready, and says why in its metrics', async () => {
    const listen = `127.0.0.1:${await freePort()}`;
    const env = { ...inheritedEnv(), ...lab.info.workerEnv, TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` };
    const child = spawn(process.execPath, [CASEMENT_BIN, 'bridge', '--listen', listen], { env, stdio: 'ignore' });
    const exited = once(child, 'exit');
    try {
      const metrics = async () => (await fetch(`http://${listen}/metrics`)).text();
      await eventually('it says so', async () => /^casement_bridge_temporal_up\S+ 0$/m.test(await metrics()));
      assert.equal((await fetch(`http://${listen}/readyz`)).status, 503);
    } finally {
      child.kill();
    }
    assert.deepEqual(await exited, [0, null]);
  });
});
