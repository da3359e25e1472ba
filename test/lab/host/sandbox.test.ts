import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { startPowerShell } from '../../../lab/host/index.js';
import { tool } from '../../../lab/paths.js';
import { eventually } from '../../support/lab-host.js';

function statusOf(pid): string {
  try {
    return fs.readFileSync(`/proc/${pid}/status`, 'utf8');
  } catch {
    return '';
  }
}

function pwshStartedBy(parent, earlier?: string) {
  const children = fs.readFileSync(`/proc/${parent}/task/${parent}/children`, 'utf8').split(' ');
  return children.find((pid) => pid !== earlier && /^Name:\s+pwsh/.test(statusOf(pid)));
}

describe('the lab’s resident PowerShell', function () {
  this.timeout(120_000);
  let dir: string;
  beforeEach(() => (dir = fs.mkdtempSync(join(tmpdir(), 'lab-host-'))));
  afterEach(() => fs.rmSync(dir, { recursive: true }));

  it('runs unprivileged, even when installed in a private folder', async () => {
    const tools = dirname(dirname(tool('pwsh')));
    fs.mkdirSync(join(dir, 'bin'));
    fs.copyFileSync(tool('pwsh'), join(dir, 'bin', 'pwsh'));
    execFileSync('cp', ['-a', join(tools, 'powershell'), dir]);
    fs.symlinkSync(join(tools, 'lib'), join(dir, 'lib'));

    const shared = pwshStartedBy(process.pid);
    const powershell = await startPowerShell({ pwsh: join(dir, 'bin', 'pwsh'), dir: join(dir, 'home') });
    const pid = pwshStartedBy(process.pid, shared);
    const status = statusOf(pid);
    await powershell.stop();
    assert.match(status, /^Uid:\s+[1-9]/m);
    assert.match(status, /^CapEff:\s+0+$/m);
    assert.equal(statusOf(pid), '');
  });

  it('dies with its parent', async () => {
    const index = new URL('../../../lab/host/index.ts', import.meta.url).href;
    const options = JSON.stringify({ pwsh: tool('pwsh'), dir });
    const script = `await (await import('${index}')).startPowerShell(${options}); console.log('ready');`;
    const parent = spawn(process.execPath, ['--import=tsx', '--input-type=module', '-e', script]);
    await once(parent.stdout, 'data');
    const pid = pwshStartedBy(parent.pid);
    parent.kill('SIGKILL');
    assert.ok(pid);
    await eventually(() => !/^State:\s+[RSD]/m.test(statusOf(pid)));
  });

  it('says so when pwsh does not start', async () => {
    await assert.rejects(startPowerShell({ pwsh: '/bin/false', dir }), /PowerShell did not start/);
  });
});
