import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, relative } from 'node:path';
import { ArtifactCache } from '../../../../../clients/artifacts/cache.js';
import { releaseProblems, ReleaseSpecSchema } from '../../../../../model/api/release.js';
import { sha256 } from '../../../../../model/util/hash.js';
import { serve, tarball, writeFiles, type Files } from '../../../../support/downloads.js';
import { printed, runRelease } from '../../../../support/release-command.js';

const program = (path: string) => [path, `MZ ${basename(path)}`];

const IMPORTED: Record<string, string> = {
  ...Object.fromEntries(
    [
      'kube-node/kube-log-runner.exe',
      'kube-node/kube-proxy.exe',
      'containerd/containerd-shim-runhcs-v1.exe',
      'hybrid-overlay-node.exe',
      'cni/host-local.exe',
      'cni/win-bridge.exe',
      'cni/win-overlay.exe',
      'csi-proxy/csi-proxy.exe',
      'windows-exporter/windows_exporter.exe',
      'ecr-credential-provider.exe',
    ].map(program),
  ),
  'kube-node/kubelet.exe': 'MZ\0v1.34.9+72d01d1\0v1.34.9+72d01d1\0',
  'containerd/containerd.exe': 'MZ\nbuild\t-ldflags="-X github.com/containerd/containerd/version.Version=v1.7.27 -s"\n',
  'powershell/hns.psm1': 'function Get-HnsNetwork {}',
};
const PLAIN: Record<string, string> = {
  ...IMPORTED,
  ...Object.fromEntries(['windows-instance-config-daemon.exe', 'azure-cloud-node-manager.exe'].map(program)),
  'containerd/containerd_conf.toml': 'version = 2',
  'powershell/gcp-get-hostname.ps1': 'hostname',
};
const SUMS = Object.entries(PLAIN)
  .map(([path, content]) => `${sha256(content)}  /build/operator/bin/${basename(path)}\n`)
  .join('');
const ARCHIVED: Files = {
  ...Object.fromEntries(
    Object.entries(PLAIN).map(([path, content]) => [`${path}.tar.gz`, tarball({ [basename(path)]: content })]),
  ),
  sha256sum: SUMS,
};

describe('casement release import', () => {
  let dir: string;
  let payload: string;

  beforeEach(() => {
    dir = mkdtempSync(join(tmpdir(), 'casement-import-'));
    payload = join(dir, 'image é #1', 'payload');
  });

  afterEach(() => rmSync(dir, { recursive: true }));

  const importing = (...args: string[]) => runRelease('import', ...args);

  /** A worker gets exactly the imported files from it. */
  async function assertUsable(release) {
    const spec = ReleaseSpecSchema.parse(release.spec);
    assert.deepEqual(releaseProblems(spec), []);
    const fetched = {};
    for (const artifact of spec.artifacts) {
      const { path } = await new ArtifactCache(join(dir, 'cache')).ensure(artifact);
      fetched[artifact.name] = readFileSync(path, 'utf8');
    }
    const expected = Object.entries(IMPORTED).map(([path, content]) => [basename(path, '.exe'), content]);
    assert.deepEqual(fetched, Object.fromEntries(expected));
  }

  async function assertFails(args: string[], reason: string, message: RegExp) {
    await assert.rejects(importing(...args), { reason, message });
    assert.equal(printed.stdout, '');
  }

  for (const [layout, files] of Object.entries({ 'plain files': PLAIN, archives: ARCHIVED })) {
    it(`imports ${layout}, from the folder or from the image's root`, async () => {
      writeFiles(payload, files);
      const release = await importing(relative('.', payload));
      assert.equal(release.kind, 'WindowsRelease');
      assert.match(release.metadata.name, /^wmco-v1\.34\.9-[0-9a-f]{8}$/);
      assert.deepEqual([release.spec.kubernetesVersion, release.spec.containerdVersion], ['v1.34.9', '1.7.27']);
      assert.equal(printed.stderr.includes('⚠ The payload has no checksum for its files'), files === PLAIN);
      await assertUsable(release);
      await importing(join(payload, '..'), '-o', 'json');
      assert.deepEqual(JSON.parse(printed.stdout), release);
    });
  }

  it('finds windows_exporter at the top of an older payload', async () => {
    writeFiles(payload, PLAIN);
    renameSync(join(payload, 'windows-exporter/windows_exporter.exe'), join(payload, 'windows_exporter.exe'));
    await assertUsable(await importing(payload));
  });

  it('points workers at a web server', async () => {
    writeFiles(payload, ARCHIVED);
    const server = await serve();
    try {
      const release = await importing(join(payload, '..'), '--url', `${server.url}/wmco/`, '--name', 'mine');
      assert.equal(release.metadata.name, 'mine');
      for (const [path, content] of Object.entries(ARCHIVED)) server.routes[`/wmco/payload/${path}`] = content;
      await assertUsable(release);
      assert.equal(server.requests.length, Object.keys(IMPORTED).length);
    } finally {
      server.close();
    }
  });

  it('points workers at another path, under another default name', async () => {
    writeFiles(payload, PLAIN);
    const here = await importing(payload);
    const there = await importing(payload, '--url', join(dir, 'mount #2'));
    assert.notEqual(there.metadata.name, here.metadata.name);
    renameSync(payload, join(dir, 'mount #2'));
    await assertUsable(there);
  });

  it('reports every missing and damaged archive at once', async () => {
    const whole = Buffer.from(ARCHIVED['cni/win-bridge.exe.tar.gz'] ?? '');
    writeFiles(payload, {
      ...ARCHIVED,
      'kube-node/kube-proxy.exe.tar.gz': tarball({ 'kube-proxy.exe': 'MZ altered' }),
      'cni/host-local.exe.tar.gz': tarball({ 'other.exe': 'MZ' }),
      'cni/win-bridge.exe.tar.gz': whole.subarray(0, -4),
      'cni/win-overlay.exe.tar.gz': '',
    });
    rmSync(join(payload, 'powershell'), { recursive: true });
    const lines = [
      `kube-node/kube-proxy.exe.tar.gz holds a kube-proxy.exe that has SHA-256 ${sha256('MZ altered')}, but sha256sum says`,
      'cni/host-local.exe.tar.gz holds no host-local.exe',
      'cni/win-bridge.exe.tar.gz cannot be read as a .tar.gz',
      'cni/win-overlay.exe.tar.gz cannot be read as a .tar.gz',
      'powershell/hns.psm1 is missing',
    ];
    const message = new RegExp(`cannot be used:\n${lines.map((line) => `  ${line}.*\n`).join('')}Copy /payload`);
    await assertFails([payload], 'PayloadDamaged', message);
  });

  it('reports plain files that are no programs, with no checksum to go by', async () => {
    writeFiles(payload, { ...PLAIN, 'kube-node/kubelet.exe': '\x7fELF', 'powershell/hns.psm1': '' });
    await assertFails([payload], 'PayloadDamaged', /kubelet.exe is not a Windows program.\n.*hns.psm1 is empty/);
  });

  it('verifies plain files too, by a list that was saved on Windows', async () => {
    const sha256sum = Buffer.from(`\ufeff${SUMS.replaceAll('/', '\\').replaceAll('\n', '\r\n')}`, 'utf16le');
    writeFiles(payload, { ...PLAIN, sha256sum, 'containerd/containerd.exe': 'MZ altered' });
    await assertFails([payload], 'PayloadDamaged', /used:\n {2}containerd\/containerd.exe has SHA-256 .*\nCopy/);
  });

  it('names the files that sha256sum leaves out', async () => {
    writeFiles(payload, { ...ARCHIVED, sha256sum: SUMS.replace(/.*csi-proxy.exe\n/, '') });
    await assertUsable(await importing(payload));
    assert.match(printed.stderr, /⚠ The payload has no checksum for csi-proxy.exe\./);
  });

  const badLists = {
    'holds no SHA-256': '',
    'has a line for kube-log-runner.exe with no SHA-256': SUMS.slice(1),
    'holds more than one SHA-256 for kubelet.exe': `${SUMS}${sha256('other')}  kubelet.exe\n`,
  };
  for (const [fault, sha256sum] of Object.entries(badLists)) {
    it(`refuses a sha256sum that ${fault}`, async () => {
      writeFiles(payload, { ...ARCHIVED, sha256sum });
      await assertFails([payload], 'PayloadDamaged', new RegExp(`sha256sum ${fault}`));
    });
  }

  it('asks for the versions that it cannot read', async () => {
    writeFiles(payload, { ...PLAIN, 'kube-node/kubelet.exe': 'MZ', 'containerd/containerd.exe': 'MZ' });
    await assertFails([payload], 'Usage', /Give --kubernetes VERSION and --containerd VERSION/);
    await assertFails([payload, '--kubernetes', '1.33.1'], 'Usage', /from containerd.exe. Give --containerd VERSION;/);
    const { spec } = await importing(payload, '--kubernetes', '1.33.1+abc', '--containerd', 'v1.7.26');
    assert.deepEqual([spec.kubernetesVersion, spec.containerdVersion], ['v1.33.1', '1.7.26']);
  });

  it('lets a flag override a program, and warns if they differ', async () => {
    writeFiles(payload, ARCHIVED);
    const { spec } = await importing(payload, '--kubernetes', '1.34.9', '--containerd', '2.0.1');
    assert.equal(spec.containerdVersion, '2.0.1');
    assert.deepEqual(printed.stderr.match(/⚠.*, but/g), ['⚠ containerd.exe says that it is v1.7.27, but']);
  });

  it('refuses what is no payload folder', async () => {
    await assertFails([dir], 'Usage', /holds no WMCO payload/);
    await assertFails(['package.json'], 'Usage', /is not a folder/);
  });

  const wrongUses: [string, RegExp][] = [
    ['--url mnt/payload', /--url must be an absolute path/],
    ['--url file://mnt/payload', /--url must be an absolute path/],
    ['--url https://me:hunter2@127.0.0.1', /^(?!.*hunter2).*no user, password/],
    ['--kubernetes 1.34', /not a full version/],
    ['--name WMCO', /cannot name a release/],
    ['-o xml', /yaml or json/],
  ];
  for (const [args, message] of wrongUses) {
    it(`refuses ${args}`, async () => {
      writeFiles(payload, PLAIN);
      await assertFails([payload, ...args.split(' ')], 'Usage', message);
    });
  }
});
