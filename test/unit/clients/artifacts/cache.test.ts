import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { Hash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { mock } from 'node:test';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { ArtifactCache } from '../../../../clients/artifacts/cache.js';
import type { Artifact } from '../../../../model/api/release.js';
import { sha256 } from '../../../../model/util/hash.js';
import { serve, tarball, writeFiles, type TestServer } from '../../../support/downloads.js';

const PROGRAM = randomBytes(300_000);
const SHIM = randomBytes(200_000);
const MEMBERS = { 'bin/containerd.exe': PROGRAM, 'bin/shim.exe': SHIM };

describe('artifact cache', () => {
  let dir: string;
  let server: TestServer;
  let cache: ArtifactCache;
  let kubelet: Artifact;

  beforeEach(async () => {
    dir = mkdtempSync(join(tmpdir(), 'casement-cache-'));
    server = await serve({ '/kubelet.exe': PROGRAM });
    cache = new ArtifactCache(dir);
    kubelet = { name: 'kubelet', url: `${server.url}/kubelet.exe`, sha256: sha256(PROGRAM) };
  });

  afterEach(() => {
    mock.restoreAll();
    server.close();
    rmSync(dir, { recursive: true, force: true });
  });

  const stored = () => [...readdirSync(join(dir, 'sha256')), ...readdirSync(join(dir, 'partial'))];

  function inArchive(member: string, archive = tarball(MEMBERS)): Artifact {
    server.routes['/archive'] = archive;
    return { name: 'containerd', url: `${server.url}/archive`, sha256: sha256(archive), member };
  }

  /** Resolves when the next request has come and has had the first part of its answer. */
  function holdDownload(): Promise<ServerResponse> {
    return new Promise((resolve) => {
      server.routes['/kubelet.exe'] = (_request, response) => {
        server.routes['/kubelet.exe'] = PROGRAM;
        response.writeHead(200, { 'content-length': PROGRAM.length });
        response.write(PROGRAM.subarray(0, 1000), () => resolve(response));
      };
    });
  }

  async function assertGives(artifact: Artifact, content: Buffer, from = cache) {
    const { path, ...facts } = await from.ensure(artifact);
    assert.deepEqual(facts, { sha256: sha256(content), size: content.length });
    assert.ok(readFileSync(path).equals(content));
  }

  describe('fetching', () => {
    it('downloads once, whatever the URL and across restarts', async () => {
      await assertGives(kubelet, PROGRAM);
      await assertGives({ ...kubelet, url: `${server.url}/elsewhere` }, PROGRAM, new ArtifactCache(dir));
      assert.deepEqual(server.requests, ['/kubelet.exe']);
    });

    it('copies a file URL', async () => {
      writeFiles(dir, { 'my files é/kubelet.exe': PROGRAM });
      await assertGives({ ...kubelet, url: pathToFileURL(join(dir, 'my files é/kubelet.exe')).href }, PROGRAM);
    });

    it('follows redirects', async () => {
      server.routes['/moved'] = (_request, response) => response.writeHead(302, { location: 'kubelet.exe' }).end();
      await assertGives({ ...kubelet, url: `${server.url}/moved` }, PROGRAM);
    });

    it('keeps an archive packed when its server labels it gzip-encoded', async () => {
      const archive = tarball(MEMBERS);
      const shim = inArchive('bin/shim.exe', archive);
      server.routes['/archive'] = (_request, response) =>
        response.writeHead(200, { 'content-encoding': 'gzip' }).end(archive);
      await assertGives(shim, SHIM);
    });

    it('extracts two programs from one download', async () => {
      const shim = inArchive('bin/shim.exe');
      await Promise.all([assertGives(shim, SHIM), assertGives({ ...shim, member: 'bin/containerd.exe' }, PROGRAM)]);
      rmSync(join(dir, 'sha256', shim.sha256));
      await assertGives(shim, SHIM, new ArtifactCache(dir));
      assert.deepEqual(server.requests, ['/archive']);
    });

    it('reads a plain tar archive whose names start with ./', async () => {
      await assertGives(inArchive('shim.exe', tarball({ './shim.exe': SHIM }, { gzip: false })), SHIM);
    });
  });

  describe('sharing', () => {
    it('serves concurrent callers from one download, though the first gives up', async () => {
      const held = holdDownload();
      const stop = new AbortController();
      const first = cache.ensure(kubelet, { signal: stop.signal });
      const others = [assertGives(kubelet, PROGRAM), assertGives(kubelet, PROGRAM)];
      const response = await held;
      stop.abort(new Error('cancelled'));
      await assert.rejects(first, { message: 'cancelled' });
      response.end(PROGRAM.subarray(1000));
      await Promise.all(others);
      assert.equal(server.requests.length, 1);
    });

    it('hangs up when the last caller gives up, and starts afresh for the next', async () => {
      const held = holdDownload();
      const stop = new AbortController();
      const only = cache.ensure(kubelet, { signal: stop.signal });
      const hungUp = once(await held, 'close');
      stop.abort();
      await assert.rejects(only, { name: 'AbortError' });
      await assertGives(kubelet, PROGRAM);
      await hungUp;
    });

    it('does not let a dead address fail a good one for the same file', async () => {
      const dead = cache.ensure({ ...kubelet, url: `${server.url}/gone` });
      await Promise.all([assert.rejects(dead, { reason: 'ArtifactMissing' }), assertGives(kubelet, PROGRAM)]);
    });

    it('lets another process finish the same file in the middle of a download', async () => {
      const held = holdDownload();
      const ours = assertGives(kubelet, PROGRAM);
      const response = await held;
      const script = `
        import { ArtifactCache } from './clients/artifacts/cache.ts';
        console.log((await new ArtifactCache(process.argv[1]).ensure(JSON.parse(process.argv[2]))).path);`;
      const args = ['--import=tsx', '--input-type=module', '-e', script, dir, JSON.stringify(kubelet)];
      const { stdout } = await promisify(execFile)(process.execPath, args);
      assert.ok(readFileSync(stdout.trim()).equals(PROGRAM));
      response.end(PROGRAM.subarray(1000));
      await ours;
      assert.deepEqual(stored(), [kubelet.sha256]);
    });

    it('clears what a dead process left, but not a download under way', async () => {
      writeFiles(dir, { 'partial/dead': 'x', 'partial/live': 'x' });
      utimesSync(join(dir, 'partial/dead'), 0, 0);
      await cache.ensure(kubelet);
      assert.deepEqual(stored(), [kubelet.sha256, 'live']);
    });
  });

  describe('damage', () => {
    const damages = {
      overwritten: (path: string) => writeFileSync(path, randomBytes(PROGRAM.length)),
      truncated: (path: string) => truncateSync(path, 10),
      'deleted with its folder': () => rmSync(dir, { recursive: true }),
    };
    for (const [what, damage] of Object.entries(damages)) {
      it(`replaces a program that was ${what}`, async () => {
        for (const artifact of [kubelet, inArchive('bin/containerd.exe')]) {
          damage((await cache.ensure(artifact)).path);
          await assertGives(artifact, PROGRAM);
        }
      });
    }

    it('hashes a settled file again only when it has changed', async () => {
      const { path } = await cache.ensure(kubelet);
      const later = Date.now() + 60_000;
      mock.method(Date, 'now', () => later);
      await cache.ensure(kubelet);
      const hashing = mock.method(Hash.prototype, 'update');
      await cache.ensure(kubelet);
      assert.equal(hashing.mock.callCount(), 0);
      writeFileSync(path, randomBytes(PROGRAM.length));
      utimesSync(path, 0, 0);
      await assertGives(kubelet, PROGRAM);
    });
  });

  describe('failures', () => {
    const fails = (artifact: Artifact, reason: string, message: RegExp) =>
      assert.rejects(cache.ensure(artifact), { reason, message, retryable: /Unreachable|Unusable/.test(reason) });

    it('keeps nothing whose checksum is wrong', async () => {
      const message = new RegExp(`^Artifact kubelet: .* ${kubelet.sha256}, but the release says 0{64}.*release build`);
      await fails({ ...kubelet, sha256: '0'.repeat(64) }, 'ChecksumMismatch', message);
      assert.deepEqual(stored(), []);
    });

    const statuses = { ArtifactMissing: [403, 404], ArtifactUnreachable: [429, 503] };
    for (const [reason, codes] of Object.entries(statuses)) {
      it(`reports HTTP ${codes.join(' and ')} as ${reason}, without the URL's query`, async () => {
        for (const status of codes) {
          server.routes['/k?token=secret'] = (_request, response) => response.writeHead(status).end();
          const message = new RegExp(`^(?!.*secret)Artifact kubelet: .*HTTP ${status}`);
          await fails({ ...kubelet, url: `${server.url}/k?token=secret` }, reason, message);
        }
      });
    }

    it('reports a file URL that names nothing, or a folder', async () => {
      for (const path of [join(dir, 'absent'), dir]) {
        await fails({ ...kubelet, url: pathToFileURL(path).href }, 'ArtifactMissing', /is not a file/);
      }
    });

    it('reports a member that is absent, and a download that is no archive', async () => {
      await fails(inArchive('bin/ctr.exe'), 'ArtifactMissing', /^Artifact containerd: .* no file bin\/ctr.exe/);
      await fails(inArchive('bin/ctr.exe', Buffer.from('<html>')), 'ArtifactMissing', /as a tar archive/);
    });

    it('never gives part of a member from a truncated archive', async () => {
      for (const gzip of [true, false]) {
        const truncated = tarball(MEMBERS, { gzip }).subarray(0, 100_000);
        await fails(inArchive('bin/containerd.exe', truncated), 'ArtifactMissing', /as a tar archive/);
      }
    });

    it('refuses a redirect to a file, and a redirect loop', async () => {
      const redirects = { [pathToFileURL(join(dir, 'x')).href]: /not safe/, '/kubelet.exe': /more than 10 times/ };
      for (const [location, message] of Object.entries(redirects)) {
        server.routes['/kubelet.exe'] = (_request, response) => response.writeHead(302, { location }).end();
        await fails(kubelet, 'ArtifactMissing', message);
      }
    });

    it('reports a closed port', async () => {
      server.close();
      await fails(kubelet, 'ArtifactUnreachable', /ECONNREFUSED.*mirror/);
    });

    it('reports a cut connection, and succeeds on the next try', async () => {
      void holdDownload().then((response) => response.destroy());
      await fails(kubelet, 'ArtifactUnreachable', /connection was cut/);
      assert.deepEqual(stored(), []);
      await assertGives(kubelet, PROGRAM);
    });

    it('gives up on a server that falls silent, before or after its headers', async () => {
      cache = new ArtifactCache(dir, { stallTimeoutMs: 100 });
      server.routes['/kubelet.exe'] = () => undefined;
      await fails(kubelet, 'ArtifactUnreachable', /no data for 0.1s/);
      void holdDownload();
      await fails(kubelet, 'ArtifactUnreachable', /no data for 0.1s/);
    });

    it('names the flag when its folder cannot be written', async () => {
      writeFiles(dir, { file: '' });
      cache = new ArtifactCache(join(dir, 'file'));
      await fails(kubelet, 'CacheUnusable', /^Artifact kubelet: .*--cache-dir/);
    });
  });
});
