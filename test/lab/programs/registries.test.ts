import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { base64 } from '../../../lab/cluster/kubeconfig.js';
import { pauseImage, pull } from '../../../lab/judges/observe.js';
import { parseContainerdConfig } from '../../../lab/programs/containerd-config.js';
import { startRegistry, type Registry } from '../../../lab/releases/registry.js';
import { RELEASES } from '../../../lab/releases/releases.js';
import { FakeMachine } from '../../support/fake-machine.js';
import * as node from '../../support/hand-made-node.js';

const ROOT = 'C:\\k\\registries';
const IMAGES_TABLE = `[plugins.'io.containerd.cri.v1.images']
pinned_images.sandbox = 'source.invalid/pause:1'
registry.config_path = '${ROOT}'`;

describe("the lab's stand-in containerd, pulling", () => {
  let machine: FakeMachine;
  let mirror: Registry;
  let digest: string;
  const hosts = (text: string, folder = 'source.invalid') => machine.writeFile(`${ROOT}\\${folder}\\hosts.toml`, text);
  const pullApp = (image = 'source.invalid/team/app:1') => pull({ machine }, image);
  const viaMirror = (more = '', path = '') => `[host."https://${mirror.host}${path}"]\nca = '..\\ca.pem'\n${more}\n`;

  async function start(containerd: string) {
    machine = new FakeMachine();
    node.writeNodeFiles(machine, { ...RELEASES.next, containerd });
    machine.writeFile(node.CONTAINERD_CONFIG, node.TOML_V3 + IMAGES_TABLE);
    machine.writeFile(`${ROOT}\\ca.pem`, mirror.ca);
    assert.ok(await machine.startService(node.CONTAINERD, node.CONTAINERD_ARGS).started);
  }

  beforeEach(async () => {
    mirror = await startRegistry();
    digest = mirror.push('team/app', '1');
    await start('2.1.5');
  });
  afterEach(() => Promise.all([machine.dispose(), mirror.stop()]));

  it("takes its pause image and its folder only from its own format's table", () => {
    assert.equal(pauseImage({ machine }), 'source.invalid/pause:1');
    const old = `[plugins."io.containerd.grpc.v1.cri"]\nsandbox_image = 'p'\nregistry.config_path = 'c'`;
    assert.deepEqual(parseContainerdConfig(`version = 2\n${old}`, '1.7.29').images, { pause: 'p', configPath: 'c' });
    assert.deepEqual(parseContainerdConfig(`version = 3\n${old}`, '2.1.5').images, {
      pause: 'registry.k8s.io/pause:3.10',
      configPath: '',
    });
  });

  it('records an endpoint beyond loopback without dialling it', async () => {
    assert.deepEqual(await pullApp('busybox'), {
      from: undefined,
      contacted: ['registry-1.docker.io'],
      attempts: [
        {
          method: 'HEAD',
          url: 'https://registry-1.docker.io/v2/library/busybox/manifests/latest',
          outcome: 'not dialled',
        },
      ],
    });
  });

  it('tries mirrors in order, and then the source unless a server replaces it', async () => {
    const mirrors = `[host."z.invalid"]\n${viaMirror()}`;
    hosts(mirrors);
    assert.equal((await pullApp()).from, `https://${mirror.host}/v2/team/app/manifests/${digest}`);
    assert.equal(mirror.requests[0]?.url, '/v2/team/app/manifests/1?ns=source.invalid');
    assert.deepEqual((await pullApp('source.invalid/absent')).contacted, ['z.invalid', mirror.host, 'source.invalid']);
    hosts(`server = 'https://y.invalid'\n${mirrors}`);
    assert.deepEqual((await pullApp('source.invalid/absent')).contacted, ['z.invalid', mirror.host, 'y.invalid']);
  });

  it('appends /v2 to a path unless it is overridden', async () => {
    mirror.push('copy/team/app', '1');
    hosts(viaMirror('', '/copy'));
    assert.equal((await pullApp()).from, undefined);
    assert.match(mirror.requests[0]?.url ?? '', /^\/copy\/v2\/team\/app\//);
    hosts(viaMirror('override_path = true', '/v2/copy/'));
    assert.equal((await pullApp()).from, `https://${mirror.host}/v2/copy/team/app/manifests/${digest}`);
  });

  it('asks a host that cannot resolve only for digests', async () => {
    hosts(viaMirror(`capabilities = ['pull']`));
    assert.deepEqual((await pullApp()).contacted, ['source.invalid']);
    const byDigest = await pullApp(`source.invalid/team/app:1@${digest}`);
    assert.deepEqual([Boolean(byDigest.from), byDigest.contacted], [true, [mirror.host]]);
  });

  it('takes the first folder that exists', async () => {
    for (const [folder, server] of Object.entries({
      _default: 'a',
      'source.invalid5000': 'b',
      'source.invalid_5000_': 'c',
    })) {
      hosts(`server = '${server}.invalid'`, folder);
      assert.deepEqual((await pullApp('source.invalid:5000/app')).contacted, [`${server}.invalid`]);
    }
  });

  it('falls back to the source when the file cannot be decoded', async () => {
    for (const mistake of ['skip_verify = "yes"', `capabilities = ['fetch']`, 'not toml']) {
      hosts(`server = 'y.invalid'\n${viaMirror(mistake)}`);
      assert.deepEqual((await pullApp()).contacted, ['source.invalid'], mistake);
    }
    assert.equal(node.readText(machine, node.CONTAINERD_LOG).match(/failed to decode hosts.toml/g)?.length, 3);
  });

  it("sends a host's headers", async () => {
    mirror.login = { username: 'a', password: 'b' };
    hosts(viaMirror());
    assert.equal((await pullApp()).attempts[0]?.outcome, 401);
    hosts(viaMirror(`header.authorization = 'Basic ${base64('a:b')}'`));
    assert.ok((await pullApp()).from);
  });

  it("checks certificates against the machine's present roots", async () => {
    hosts(`[host."${mirror.host}"]`);
    assert.match(String((await pullApp()).attempts[0]?.outcome), /unable to verify/);
    machine.roots.push(mirror.ca);
    assert.ok((await pullApp()).from);
    machine.roots.pop();
    hosts(`[host."${mirror.host}"]\nskip_verify = true`);
    assert.ok((await pullApp()).from);
    hosts(`[host."${mirror.host}"]\nca = 'absent.pem'`);
    await assert.rejects(pullApp(), /cannot find the file/);
  });

  it("passes a host's login on to a token server over plain HTTP, from 2.1", async () => {
    const logins: unknown[] = [];
    const tokens = createServer(({ headers }, response) => {
      logins.push(headers.authorization);
      response.end('{"token": "any"}');
    });
    await once(tokens.listen(0, '127.0.0.1'), 'listening');
    mirror.login = { username: 'nodes', password: 'secret' };
    mirror.tokenRealm = `http://127.0.0.1:${(tokens.address() as AddressInfo).port}/token`;
    for (const version of ['2.0.10', '2.1.5']) {
      await machine.dispose();
      await start(version);
      hosts(viaMirror('header.Authorization = "Basic mine"'));
      await pullApp();
    }
    tokens.close();
    assert.deepEqual(logins, [undefined, 'Basic mine']);
    assert.equal(mirror.requests.at(-1)?.authorization, 'Bearer any');
  });

  it("lets a host's own CA hide the machine's roots before 2.3", async () => {
    const other = await startRegistry();
    await other.stop();
    for (const [version, pulls] of [['2.2.1', false] as const, ['2.3.0', true] as const]) {
      await machine.dispose();
      await start(version);
      machine.roots.push(mirror.ca);
      machine.writeFile(`${ROOT}\\ca.pem`, other.ca);
      hosts(viaMirror());
      assert.equal(Boolean((await pullApp()).from), pulls, version);
    }
  });
});
