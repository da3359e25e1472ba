import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import type { LabInfo } from '../../../lab/control/folder.js';
import { CASEMENT_BIN, tool } from '../../../lab/paths.js';
import { run } from '../../support/commands.js';
import { casement, eventually, hostLog } from '../../support/lab.js';

/** The processes that name the folder on their command line or in their environment. */
function processesOf(dir: string): string[] {
  return readdirSync('/proc').flatMap((pid) => {
    try {
      const words = ['cmdline', 'environ'].map((file) => readFileSync(`/proc/${pid}/${file}`, 'utf8'));
      return words.some((text) => text.includes(dir)) ? [`${pid} ${words[0]}`] : [];
    } catch {
      return [];
    }
  });
}

describe('casement lab', function () {
  this.timeout(180_000);
  let dir = '';
  const lab = (verb: string, ...args: string[]) => casement(undefined, 'lab', verb, '--dir', dir, ...args);
  const readJson = (name: string) => JSON.parse(readFileSync(path.join(dir, name), 'utf8'));
  const untilNothingRuns = () => eventually('no process is left', () => processesOf(dir).length === 0, 5000);

  before(() => {
    dir = mkdtempSync(path.join(tmpdir(), "casement lab's-"));
  });
  after(async () => {
    await lab('down');
    rmSync(dir, { recursive: true, force: true });
  });

  it('names a missing tool and the remedy', () => {
    assert.throws(() => tool('absent'), /needs absent.*npm run setup/);
  });

  it("refuses wrong use, and a folder with someone else's files", async () => {
    assert.notEqual((await lab('up', '--hosts', 'many')).code, 0);
    assert.match((await lab('fault', 'win-1', 'reboot')).stderr, /No lab is running/);
    mkdirSync(path.join(dir, 'logs'));
    const { code, stderr } = await lab('up', '--no-engine');
    assert.deepEqual([code, readdirSync(dir)], [2, ['logs']]);
    assert.match(stderr, /logs, which is not its own/);
    rmSync(path.join(dir, 'logs'), { recursive: true });
  });

  it('comes up with a fleet, three releases and no listed host', async () => {
    const { code, stderr } = await lab('up', '--hosts', '2', '--no-engine');
    assert.equal(code, 0, stderr);
    const info: LabInfo = readJson('lab.json');
    assert.deepEqual(Object.keys(info), ['env', 'workerEnv', 'uiUrl', 'releases', 'hosts']);
    assert.deepEqual(
      info.hosts.map(({ nodeName }) => nodeName),
      ['win-1', 'win-2'],
    );
    assert.equal((await fetch(info.uiUrl)).status, 200);

    const script =
      '. "$0/env" && kubectl --cache-dir="$0/cache" get -n casement -o json windowsfleets,windowsreleases,cm';
    const { items } = JSON.parse((await run('/bin/sh', ['-c', script, dir])).stdout);
    const names = items.map(({ metadata }) => metadata.name).filter((name) => name !== 'kube-root-ca.crt');
    assert.deepEqual(names.sort(), ['default', ...Object.values(info.releases)].sort());
    const { release, ssh, allowManualHosts } = items[0].spec;
    assert.deepEqual([release, ssh.port, allowManualHosts], [info.releases.current, info.hosts[1]?.port, true]);
  });

  it('refuses a folder in use, and leaves that lab running', async () => {
    const { code, stderr } = await lab('up', '--no-engine');
    assert.equal(code, 1);
    assert.match(stderr, /already running.*casement lab down/);
    assert.equal((await fetch(readJson('lab.json').uiUrl)).status, 200);
  });

  it('cuts and restores power, and reboots', async () => {
    const [, host] = readJson('lab.json').hosts;
    const boots = () => hostLog(host).filter(({ kind }) => kind === 'boot').length;
    const before = boots();
    for (const fault of ['power-off', 'power-on', 'reboot', 'new-host-key']) {
      const { code, stderr } = await lab('fault', host.address, fault);
      assert.equal(code, 0, stderr);
    }
    assert.equal(boots(), before + 2);
  });

  const wrongFaults: [string[], RegExp][] = [
    [['win-9', 'reboot'], /no host win-9.*win-1, win-2/],
    [['win-1', 'melt'], /no fault named melt.*power-off/],
    [['win-1', 'stop-service'], /takes a NAME/],
    [['win-1', 'stop-service', 'absent'], /no service absent/],
  ];
  for (const [args, message] of wrongFaults) {
    it(`refuses the fault ${args.join(' ')}`, async () => {
      const { code, stderr } = await lab('fault', ...args);
      assert.equal(code, 2);
      assert.match(stderr, message);
    });
  }

  it('leaves nothing running when its own process is killed', async () => {
    assert.ok(processesOf(dir).length >= 6);
    process.kill(readJson('control.json').pid, 'SIGKILL');
    await untilNothingRuns();
  });

  it('comes up again in the same folder, and goes down', async () => {
    assert.equal((await lab('up', '--hosts', '1', '--no-engine')).code, 0);
    assert.equal((await lab('down')).code, 0);
    assert.deepEqual(processesOf(dir), []);
    assert.match((await lab('down')).stderr, /No lab is running/);
  });

  for (const verb of ['demo', 'up']) {
    it(`leaves nothing running after Ctrl-C while ${verb} is starting`, async () => {
      const log = path.join(dir, 'logs', 'kube-apiserver.log');
      rmSync(log, { force: true });
      const command = spawn(process.execPath, [CASEMENT_BIN, 'lab', verb, '--dir', dir], { stdio: 'ignore' });
      await eventually('the API server is starting', () => existsSync(log));
      command.kill('SIGINT');
      const [code] = await once(command, 'exit');
      assert.notEqual(code, 0);
      await untilNothingRuns();
    });
  }
});
