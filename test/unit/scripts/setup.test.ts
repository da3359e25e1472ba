import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sha256 } from '../../../model/util/hash.js';
import { TOOLS } from '../../../scripts/setup/tools.js';
import { serve, writeFiles, type TestServer } from '../../support/downloads.js';

const MICROMAMBA = `/micromamba-linux-${process.arch === 'x64' ? '64' : 'aarch64'}`;

/** A shell script that logs how it was called. Set-up's own PATH holds nothing but these. */
const standIn = (body: string) => `#!/bin/sh\nPATH=/usr/bin:/bin\necho "$(basename "$0") $*" >> calls\n${body}\n`;
const logs = (name: string) => `import fs from 'node:fs'; fs.appendFileSync('calls', '${name}\\n');`;

const NPM = standIn('rm -rf node_modules; mkdir -p node_modules/typescript/bin; cp tsc node_modules/typescript/bin');
const INSTALLER = standIn(
  `mkdir -p .tools/bin; cd .tools/bin; touch ${Object.values(TOOLS).flat().join(' ')}; chmod +x *`,
);
const TSC = `
  const fs = require('node:fs');
  fs.appendFileSync('calls', 'tsc\\n');
  fs.cpSync('workers', 'dist/workers', { recursive: true });
  if (fs.existsSync('workers/broken.ts')) process.exit(2);`;

describe('npm run setup', () => {
  let dir: string;
  let checkout: string;
  let server: TestServer;

  beforeEach(async () => {
    dir = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'casement-setup-')));
    checkout = join(dir, 'my checkout');
    server = await serve({ [MICROMAMBA]: INSTALLER, [`${MICROMAMBA}.sha256`]: sha256(INSTALLER) });
    writeFiles(checkout, {
      'package.json': '{"type": "module"}',
      'package-lock.json': '{}',
      'tsconfig.json': fs.readFileSync('tsconfig.json'),
      'workers/bundle-workflows.js': logs('bundle'),
      tsc: TSC,
    });
    fs.cpSync('scripts', join(checkout, 'scripts'), { recursive: true });
    writeFiles(checkout, { 'scripts/bundle-command.js': '' });
    putOnPath('npm', NPM);
  });

  afterEach(() => {
    server.close();
    fs.rmSync(dir, { recursive: true });
  });

  function putOnPath(name: string, script: string) {
    writeFiles(dir, { [`path/${name}`]: script });
    fs.chmodSync(join(dir, 'path', name), 0o755);
  }

  async function setUp(...nodeOptions: string[]) {
    writeFiles(checkout, { calls: '' });
    const env = { PATH: join(dir, 'path'), CASEMENT_MICROMAMBA_URL: server.url };
    const args = [...nodeOptions, join(checkout, 'scripts/setup.js')];
    const failure = await new Promise<string | undefined>((resolve) => {
      execFile(process.execPath, args, { env }, (error, _stdout, stderr) =>
        resolve(error ? stderr.trimEnd().split('\n').at(-1) : undefined),
      );
    });
    const calls = fs.readFileSync(join(checkout, 'calls'), 'utf8').split('\n').filter(Boolean);
    return { failure, calls, ran: calls.map((call) => call.split(' ')[0]) };
  }

  async function assertRuns(expected: string[]) {
    const { failure, ran } = await setUp();
    assert.deepEqual({ failure, ran }, { failure: undefined, ran: expected });
  }

  async function assertFails(line: RegExp, ...nodeOptions: string[]) {
    const { failure, ran } = await setUp(...nodeOptions);
    assert.match(failure ?? 'it succeeded', line);
    return ran;
  }

  describe('with an installer on PATH', () => {
    beforeEach(() => putOnPath('conda', INSTALLER));

    it('installs from conda-forge alone, and has nothing to do the second time', async () => {
      const { calls, ran } = await setUp();
      assert.deepEqual(ran, ['npm', 'tsc', 'bundle', 'conda']);
      assert.ok(calls[3]?.includes(`--prefix ${checkout}/.tools --override-channels --channel conda-forge temporalio`));
      assert.deepEqual(server.requests, []);
      await assertRuns([]);
    });

    it('prefers micromamba', async () => {
      putOnPath('micromamba', INSTALLER);
      await assertRuns(['npm', 'tsc', 'bundle', 'micromamba']);
    });

    it('reinstalls packages when the lock file changes', async () => {
      await setUp();
      writeFiles(checkout, { 'package-lock.json': '{"version": "2"}' });
      await assertRuns(['npm', 'tsc', 'bundle']);
    });

    it('rebuilds for a new, changed or deleted source, and leaves no stale output', async () => {
      await setUp();
      for (const content of ['new', 'changed']) {
        writeFiles(checkout, { 'workers/main.ts': content });
        await assertRuns(['tsc', 'bundle']);
      }
      fs.rmSync(join(checkout, 'workers/main.ts'));
      await assertRuns(['tsc', 'bundle']);
      assert.deepEqual(fs.readdirSync(join(checkout, 'dist/workers')), ['bundle-workflows.js']);
    });

    it('does not rebuild for a test or a touched file', async () => {
      await setUp();
      writeFiles(checkout, { 'test/a.test.ts': '' });
      fs.utimesSync(join(checkout, 'workers/bundle-workflows.js'), 0, 0);
      await assertRuns([]);
    });

    it('reinstalls the programs when a pin changes, one is lost or the checkout moves', async () => {
      await setUp();
      const pins = join(checkout, 'scripts/setup/tools.js');
      fs.writeFileSync(pins, fs.readFileSync(pins, 'utf8').replace('etcd=', 'etcd=9'));
      await assertRuns(['tsc', 'bundle', 'conda']);
      fs.rmSync(join(checkout, '.tools/bin/etcd'));
      await assertRuns(['conda']);
      fs.renameSync(checkout, join(dir, 'moved'));
      checkout = join(dir, 'moved');
      await assertRuns(['conda']);
    });

    it('tries each failed step again', async () => {
      putOnPath('npm', `${NPM}exit 1`);
      await assertFails(/`npm ci` failed/);
      putOnPath('npm', NPM);
      writeFiles(checkout, { 'workers/broken.ts': '' });
      assert.deepEqual(await assertFails(/the build failed/), ['npm', 'tsc']);
      assert.deepEqual(await assertFails(/the build failed/), ['tsc']);
      fs.rmSync(join(checkout, 'workers/broken.ts'));
      putOnPath('conda', `${INSTALLER}exit 1`);
      await assertFails(/conda could not install temporalio-cli=.* from conda-forge/);
      putOnPath('conda', INSTALLER);
      await assertRuns(['conda']);
    });

    it('says to install npm', async () => {
      fs.rmSync(join(dir, 'path/npm'));
      await assertFails(/Install npm/);
    });

    for (const version of ['18.20.8', '20.18.3', '22.11.0']) {
      it(`refuses Node ${version} before it changes anything`, async () => {
        const pretend = `data:text/javascript,Object.defineProperty(process.versions,'node',{value:'${version}'})`;
        assert.deepEqual(await assertFails(new RegExp(`Node ${version}. Install Node 20.19`), '--import', pretend), []);
      });
    }
  });

  describe('with no installer on PATH', () => {
    it('downloads micromamba, uses it and removes it', async () => {
      await assertRuns(['npm', 'tsc', 'bundle', 'micromamba']);
      assert.deepEqual(fs.readdirSync(join(checkout, 'node_modules')), ['.casement-stamp', 'typescript']);
      await assertRuns([]);
      assert.deepEqual(server.requests, [`${MICROMAMBA}.sha256`, MICROMAMBA]);
    });

    const faults: Record<string, () => unknown> = {
      'not the published': () => (server.routes[MICROMAMBA] = `${INSTALLER}# altered`),
      'holds no checksum': () => (server.routes[`${MICROMAMBA}.sha256`] = '<html>'),
      'HTTP 404': () => (server.routes[MICROMAMBA] = (_request, response) => response.writeHead(404).end()),
      ECONNREFUSED: () => server.close(),
    };
    for (const [cause, arrange] of Object.entries(faults)) {
      it(`runs no download and says what to install: ${cause}`, async () => {
        arrange();
        const ran = await assertFails(new RegExp(`${cause}.*Install micromamba, mamba or conda`));
        assert.deepEqual(ran, ['npm', 'tsc', 'bundle']);
      });
    }
  });
});
