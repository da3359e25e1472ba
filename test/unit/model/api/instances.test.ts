import assert from 'node:assert/strict';
import fc from 'fast-check';
import { isListed, parseInstances } from '../../../../model/api/instances.js';
import { checkFile } from '../../../../model/checks/documents.js';

const HOST_KEY = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f';
const parse = (value, key = 'win.example') => parseInstances({ data: { [key]: value } });

describe('entries of windows-instances', () => {
  it('reads every field', () => {
    const text = `username=admin\nport=2222\nlabels=a=b, example.com/c=\ntaints=t:NoSchedule,u=v:NoExecute\nnodeIP=192.0.2.1\nhostKey=${HOST_KEY} root@win\n`;
    assert.deepEqual(parse(text, 'WIN.Example.').entries, [
      {
        address: 'win.example',
        username: 'admin',
        port: 2222,
        labels: { a: 'b', 'example.com/c': '' },
        taints: [
          { key: 't', effect: 'NoSchedule' },
          { key: 'u', value: 'v', effect: 'NoExecute' },
        ],
        nodeIP: '192.0.2.1',
        hostKey: HOST_KEY,
      },
    ]);
  });

  for (const [text, username] of [
    ['username=admin\n', 'admin'],
    ['\uFEFF# the owner\r\n  UserName = admin \r\n\r\n', 'admin'],
    ['username=EXAMPLE\\admin', 'EXAMPLE\\admin'],
    ['username=admin@example.com', 'admin@example.com'],
    ['username=Jürgen Weiß', 'Jürgen Weiß'],
  ]) {
    it(`reads ${JSON.stringify(text)}`, () =>
      assert.deepEqual(parse(text).entries, [{ address: 'win.example', username }]));
  }

  for (const [text, message] of [
    ['username', /line 1 has no "="/],
    ['', /username: is missing/],
    ['username=', /must not be empty/],
    ['username=EXAMPLE\\admin@example.com', /one of the forms/],
    ['username="admin"', /has its value in quotes/],
    ['username=ad*min', /character that Windows allows in no user name/],
    ['username=a\nusername=b', /given twice/],
    ['username=a\nport=0x16', /port: must be a port number/],
    ['username=a\nport=65536', /port: /],
    ['username=a\nlabels=tier', /KEY=VALUE/],
    ['username=a\nlabels=no spaces=x', /labels.*must be a Kubernetes name/],
    ['username=a\ntaints=gpu=true', /NoSchedule, PreferNoSchedule or NoExecute/],
    ['username=a\nnodeIP=win', /must be an IPv4 address/],
    ['username=a\nhostKey=ssh-ed25519 AAAA', /ssh_host_ed25519_key\.pub/],
    [{ username: 'a' }, /must be text/],
  ] as const) {
    it(`refuses ${JSON.stringify(text)}, and still counts its host as listed`, () => {
      const instances = parse(text);
      assert.deepEqual(instances.entries, []);
      assert.match(instances.problems[0]?.message ?? '', message);
      assert.ok(isListed(instances, 'win.example'));
    });
  }

  for (const key of ['10.0.0', '010.0.0.1', '10.0.0.256', '0x7f.1', 'win_1', '-win', 'a..b']) {
    it(`refuses the address ${key}`, () =>
      assert.match(parse('username=a', key).problems[0]?.message ?? '', /IPv4 address or a DNS name/));
  }

  it('never repeats a password', () => {
    for (const text of ['username=a\npassword=hunter2', 'username=a\nhunter2']) {
      assert.doesNotMatch(JSON.stringify(parse(text)), /hunter2/);
    }
  });

  it('keeps the good entries beside a bad one, and one of two spellings', () => {
    const { entries, problems } = parseInstances({ data: { a: 'username', B: 'username=x', b: 'username=y' } });
    assert.deepEqual([entries, problems.map(({ entry }) => entry)], [[{ address: 'b', username: 'x' }], ['a', 'b']]);
  });

  it('reads a UTF-16 file that kubectl stored as binary', () => {
    const binaryData = { win: Buffer.from('\uFEFFusername=admin\r\n', 'utf16le').toString('base64') };
    assert.deepEqual(parseInstances({ binaryData }).entries, [{ address: 'win', username: 'admin' }]);
  });

  it('gives exactly one entry or one problem for any text', () => {
    const field = fc.tuple(fc.constantFrom('username', 'port', 'labels', 'taints', 'nodeIP', 'hostKey'), fc.string());
    const text = fc.array(field).map((fields) => fields.map((pair) => pair.join('=')).join('\n'));
    const holds = (key, value) => Object.values(parse(value, key)).flat().length === 1;
    fc.assert(fc.property(fc.oneof(fc.constant('win'), fc.string()), fc.oneof(text, fc.string()), holds), {
      seed: 1,
      numRuns: 500,
    });
  });
});

describe('checking a file', () => {
  const CONFIG_MAP =
    'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: windows-instances\ndata:\n  10.1.0.20: |-\n    username=admin\n';
  const HOSTS = [{ address: '10.1.0.20', username: 'admin' }];
  const messages = (text: string) =>
    checkFile(Buffer.from(text))
      .problems.map(({ message }) => message)
      .join('\n');

  const SAVED_AS = {
    'UTF-8 with a mark and CRLF': Buffer.from(`\uFEFF${CONFIG_MAP.replaceAll('\n', '\r\n')}`),
    'UTF-16, as PowerShell redirects': Buffer.from(`\uFEFF${CONFIG_MAP}`, 'utf16le'),
    'big-endian UTF-16': Buffer.from(`\uFEFF${CONFIG_MAP}`, 'utf16le').swap16(),
    'one of several documents': Buffer.from(`---\napiVersion: v1\nkind: Namespace\n---\n${CONFIG_MAP}---\n`),
    'an item of a List in JSON': Buffer.from(
      '{"apiVersion":"v1","kind":"List","items":[{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"windows-instances"},"data":{"10.1.0.20":"username=admin"}}]}',
    ),
  };
  for (const [name, bytes] of Object.entries(SAVED_AS)) {
    it(`reads ${name}`, () => assert.deepEqual(checkFile(bytes), { hosts: HOSTS, problems: [] }));
  }

  it('says when there is nothing to check, or no YAML', () => {
    assert.match(messages(''), /holds no ConfigMap named windows-instances/);
    assert.match(messages(CONFIG_MAP.replace('windows-instances', 'windows-instance')), /holds no ConfigMap named/);
    assert.match(
      messages(`${CONFIG_MAP}  10.1.0.20: username=b\n`),
      /not valid YAML at line 8: 10\.1\.0\.20 is a duplicate key/,
    );
    assert.match(messages('win-1 username=admin'), /not a Kubernetes object/);
  });

  it('names each fault of a fleet and of a release', () => {
    const object = (kind, name, spec) =>
      JSON.stringify({ apiVersion: 'casement.dev/v1alpha1', kind, metadata: { name }, spec });
    assert.equal(messages(object('WindowsFleet', 'default', { release: 'a', rollout: { maxUnavailable: '25%' } })), '');
    assert.match(
      messages(object('WindowsFleet', 'main', { drain: { timeout: 15 }, rollOut: {} })),
      /named default[^]*spec\.release: must name[^]*spec\.drain\.timeout: must be a duration[^]*rollOut/,
    );
    const artifacts = [{ name: 'kubelet', url: 'file:///kubelet.exe', sha256: 'a'.repeat(64) }];
    const spec = { kubernetesVersion: 'v1.34.3', containerdVersion: '2.1.5', artifacts };
    assert.match(messages(object('WindowsRelease', 'a', spec)), /no artifact named containerd\./);
  });
});
