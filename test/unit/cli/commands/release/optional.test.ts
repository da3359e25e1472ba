import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { officialDownloads } from '../../../../../model/release/sources.js';
import { chooseVersions } from '../../../../../model/release/versions.js';
import { sha256 } from '../../../../../model/util/hash.js';
import { tarball, writeFiles, type Files } from '../../../../support/downloads.js';
import {
  assertFails,
  build,
  dir,
  fetchProgram,
  itRefuses,
  laidOut,
  LAYOUTS,
  printed,
  server,
  useOfficialSites,
} from '../../../../support/release-command.js';

const EXPORTER =
  '/github.com/prometheus-community/windows_exporter/releases/download/v0.31.8/windows_exporter-0.31.8-amd64.exe';
const ECR = '/artifacts.k8s.io/binaries/cloud-provider-aws/v1.36.2/windows/amd64/ecr-credential-provider-windows-amd64';
const CSI = '/builds.test/csi-proxy/v1.3.0/csi-proxy-v1.3.0.tar.gz';
const SUMS = `${dirname(EXPORTER)}/sha256sums.txt`;
const PUBLISHED: Files = {
  ...Object.fromEntries(
    officialDownloads(chooseVersions('v1.34.3')).flatMap(({ url, checksumFile }) => {
      const path = url.replace('https:/', '');
      return [
        [path, 'required'],
        [`${dirname(path)}/${checksumFile}`, sha256('required')],
      ];
    }),
  ),
  [EXPORTER]: 'MZ windows_exporter',
  [SUMS]: ['amd64.msi', 'amd64.exe', 'arm64.exe']
    .map((end) => `${sha256(end === 'amd64.exe' ? 'MZ windows_exporter' : end)}  windows_exporter-0.31.8-${end}\n`)
    .join(''),
  [ECR]: 'MZ ecr-credential-provider',
  [`${ECR}.sha256`]: sha256('MZ ecr-credential-provider'),
  [CSI]: tarball({ 'bin/csi-proxy-api-gen.exe': 'MZ other', 'bin/csi-proxy.exe': 'MZ csi-proxy' }),
};
const ALL = ['--windows-exporter', 'v0.31.8', '--ecr-credential-provider', '1.36.2', '--csi-proxy', `https:/${CSI}`];

describe('casement release build with optional programs', () => {
  useOfficialSites(PUBLISHED);

  async function assertAdds(release, names = ['windows_exporter', 'ecr-credential-provider', 'csi-proxy']) {
    const contents: string[] = [];
    for (const artifact of release.spec.artifacts.slice(4)) {
      contents.push(`${artifact.name}: ${await fetchProgram(artifact)}`);
    }
    assert.deepEqual(
      contents,
      names.map((name) => `${name}: MZ ${name}`),
    );
  }

  it('pins the official downloads by their checksums, and csi-proxy by its bytes', async () => {
    const release = await build(...ALL);
    assert.deepEqual(server.requests.slice(3), [SUMS, `${ECR}.sha256`, CSI]);
    await assertAdds(release);
  });

  it('gives other contents another default name', async () => {
    const nameOf = async (...args: string[]) => (await build(...args)).metadata.name;
    const name = await nameOf(...ALL);
    assert.match(name, /^v1.34.3-containerd-2.3.4-[0-9a-f]{8}$/);
    assert.equal(await nameOf(...ALL), name);
    assert.notEqual(await nameOf(...ALL.slice(2)), name);
  });

  for (const [layout, place] of Object.entries(LAYOUTS)) {
    it(`uses a mirror and a folder that keep ${layout}`, async () => {
      writeFiles(dir, laidOut(PUBLISHED, place));
      await assertAdds(await build(...ALL, '--from', dir));
      assert.equal(server.requests.length, 0);

      rmSync(join(dir, 'cache'), { recursive: true });
      const mirrored = laidOut(PUBLISHED, (path) => `/mirror${place(path)}`);
      Object.assign(server.routes, mirrored);
      await assertAdds(await build(...ALL, '--mirror', `${server.url}/mirror`));
      assert.ok(server.requests.every((path) => path.startsWith('/mirror/')));
    });
  }

  it('takes csi-proxy from a file, and says who must see it', async () => {
    writeFiles(dir, { 'my build #1.exe': 'MZ csi-proxy' });
    await assertAdds(await build('--csi-proxy', join(dir, 'my build #1.exe')), ['csi-proxy']);
    assert.match(printed.stderr, /⚠ csi-proxy is a file on this machine/);
  });

  it('takes a relative csi-proxy from the mirror', async () => {
    server.routes['/own/csi%20proxy.exe'] = 'MZ csi-proxy';
    await assertAdds(await build('--mirror', server.url, '--csi-proxy', 'own/csi proxy.exe'), ['csi-proxy']);
  });

  it('takes csi-proxy from its own address when the folder has no copy', async () => {
    writeFiles(dir, PUBLISHED);
    rmSync(join(dir, CSI));
    await assertAdds(await build('--from', dir, '--csi-proxy', `https:/${CSI}`), ['csi-proxy']);
    assert.deepEqual(server.requests, [CSI, CSI]);
  });

  it('says everywhere that it looked for csi-proxy', async () => {
    const args = ['--mirror', server.url, '--csi-proxy', 'https://builds.test/v9/csi-proxy.exe'];
    await assertFails(args, 'ArtifactMissing', /^csi-proxy: it was not found.\n( {2}http.*404.*\n){4}Give --csi-proxy/);
  });

  it('names the copies that it tried before an address that is out of reach', async () => {
    server.routes[CSI] = (_request, response) => response.writeHead(503).end();
    const args = ['--mirror', `${server.url}/mirror`, '--csi-proxy', `https:/${CSI}`];
    Object.assign(
      server.routes,
      laidOut(PUBLISHED, (path) => (path === CSI ? '/elsewhere' : `/mirror${path}`)),
    );
    await assertFails(args, 'ArtifactUnreachable', /HTTP 503.* Tried first:\n( {2}http.*404.*\n){3}Give --csi-proxy/);
  });

  const badFiles = {
    'is not a Windows program': '<html>Please log in</html>',
    'holds no csi-proxy.exe': tarball({ 'csi-proxy-1.3.0/main.go': 'package main' }),
    'holds more than one csi-proxy.exe': tarball({ 'amd64/csi-proxy.exe': 'MZ', 'arm64/csi-proxy.exe': 'MZ' }),
    'holds a csi-proxy.exe that is empty': tarball({ 'csi-proxy.exe': '' }),
    'cannot be read as a .tar.gz': gzipSync('MZ'.repeat(1000)),
  };
  for (const [fault, content] of Object.entries(badFiles)) {
    it(`refuses a csi-proxy that ${fault}`, async () => {
      server.routes['/csi'] = content;
      await assertFails(['--csi-proxy', `${server.url}/csi`], 'ArtifactDamaged', new RegExp(`/csi ${fault}.* Give`));
    });
  }

  it('names the list that a mirror lacks, and refuses a damaged copy', async () => {
    server.routes[EXPORTER] = 'MZ altered';
    await assertFails([...ALL, '--mirror', server.url], 'ChecksumMismatch', /^windows_exporter: /);
    writeFiles(dir, PUBLISHED);
    rmSync(join(dir, SUMS));
    await assertFails([...ALL, '--from', dir], 'ArtifactMissing', /Copy https:.* and its sha256sums.txt file there/);
  });

  itRefuses([
    ['--windows-exporter latest', /--windows-exporter "latest" is not a full version/],
    ['--ecr-credential-provider 1.36', /--ecr-credential-provider "1.36" is not a full version/],
    ['--csi-proxy gs://bucket/csi-proxy.exe', /must be a path, or an http, https or file URL/],
    ['--csi-proxy https://me:hunter2@127.0.0.1/csi', /^(?!.*hunter2).*no user, password/],
  ]);
});
