// The real kubectl is the judge: both clients get the same files, and must send the same request or both refuse.

import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { loadAccess } from '../../../../clients/kube/access.js';
import { Kube } from '../../../../clients/kube/client.js';
import { GO_RUNTIME } from '../../../../lab/cluster/go-runtime.js';
import { base64, certificateUser } from '../../../../lab/cluster/kubeconfig.js';
import { tool } from '../../../../lab/paths.js';
import { createAuthority, type KeyPair } from '../../../../lab/util/pki.js';
import { CasementError } from '../../../../model/util/errors.js';
import { EchoServers, REVOKED_TOKEN } from '../../../support/kubeconfig-servers.js';
import { NOT_TEXT, SAVED_AS } from '../../../support/saved-as.js';

type Fields = Record<string, unknown>;

interface Setup {
  files: Record<string, string | Buffer | object>;
  /** KUBECONFIG is all the files that end in `.yaml`, unless it is here. */
  env?: Record<string, string>;
  file?: string;
  context?: string;
}

const SECRET = 'secret-that-no-message-may-hold';
const [V1, BETA] = ['v1', 'v1beta1'].map((version) => `client.authentication.k8s.io/${version}`);

describe('a kubeconfig', () => {
  const servers = new EchoServers();
  const at = { a: '', b: '', named: '', plain: '', fallback: '', proxy: '', socks: '' };
  let [root, ca, otherCa] = ['', '', ''];
  let [alice, serving] = [] as KeyPair[];

  before(async () => {
    root = mkdtempSync(join(tmpdir(), 'casement-kubeconfig-'));
    const authority = await createAuthority('ours');
    [ca, otherCa] = [authority.cert, (await createAuthority('theirs')).cert];
    serving = await authority.issue({ commonName: 'api', hosts: ['127.0.0.1'] }, 'serverAuth');
    alice = await authority.issue({ commonName: 'alice' }, 'clientAuth');
    const named = await authority.issue({ commonName: 'api', hosts: ['api.test'] }, 'serverAuth');
    at.a = `https://${await servers.api('a', serving)}`;
    at.b = `https://${await servers.api('b', serving)}`;
    at.named = `https://${await servers.api('named', named)}`;
    at.plain = `http://${await servers.api('plain')}`;
    at.fallback = `http://${await servers.api('fallback')}`;
    [at.proxy, at.socks] = [await servers.httpProxy(), await servers.socksProxy()];
  });

  after(() => {
    servers.close();
    rmSync(root, { recursive: true });
  });

  const config = (name: string, cluster: Fields = {}, user: Fields = { token: `${SECRET}-${name}` }) => ({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster: { server: at[name] ?? at.a, 'certificate-authority-data': base64(ca), ...cluster } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  });
  const one = (content: Setup['files'][string], others = {}): Setup => ({ files: { 'a.yaml': content, ...others } });
  const two = (first: Fields, second: Fields = {}): Setup => ({
    files: { 'a.yaml': { ...config('a'), ...first }, 'b.yaml': { ...config('b'), ...second } },
  });
  const withCluster = (cluster: Fields, others = {}) => one(config('a', cluster), others);
  const withUser = (user: Fields, others = {}) => one(config('a', {}, user), others);
  const NO_CA = { 'certificate-authority-data': undefined };
  const printing = (status: Fields, apiVersion = V1) =>
    `#!/bin/sh\ncat <<END\n${JSON.stringify({ apiVersion, kind: 'ExecCredential', status }).replaceAll('\\', '\\\\')}\nEND\n`;
  const exec = (more: Fields = {}) => ({ apiVersion: V1, command: './login', interactiveMode: 'Never', ...more });
  const withPlugin = (script: string, more: Fields = {}, user = {}) =>
    withUser({ exec: exec(more), ...user }, { login: script });
  const idToken = (exp: number) => `e30.${Buffer.from(JSON.stringify({ exp })).toString('base64url')}.${SECRET}`;
  const oidc = (exp: number) => ({
    'auth-provider': { name: 'oidc', config: { 'idp-issuer-url': at.a, 'client-id': 'x', 'id-token': idToken(exp) } },
  });

  function write({ files, env, file, context }: Setup) {
    const dir = mkdtempSync(join(root, 'case-'));
    for (const [name, content] of Object.entries(files)) {
      const bytes = typeof content === 'string' || Buffer.isBuffer(content) ? content : stringify(content);
      mkdirSync(dirname(join(dir, name)), { recursive: true });
      writeFileSync(join(dir, name), bytes, { mode: 0o700 });
    }
    const listed = env?.KUBECONFIG?.split(':') ?? Object.keys(files).filter((name) => name.endsWith('.yaml'));
    const KUBECONFIG = listed.map((name) => name && join(dir, name)).join(':');
    return {
      dir,
      env: { PATH: '/usr/bin:/bin', HOME: dir, ...env, KUBECONFIG },
      file: file && join(dir, file),
      context,
    };
  }

  type Written = ReturnType<typeof write>;

  /** With no cluster, kubectl tries KUBERNETES_MASTER. That counts as a refusal. */
  function askKubectl({ dir, env, file, context }: Written, program = tool('kubectl')): Promise<Fields | 'refused'> {
    const flags = [`--kubeconfig=${file ?? ''}`, `--context=${context ?? ''}`];
    const args = ['get', '--raw=/version', ...flags];
    return new Promise((resolve) => {
      execFile(
        program,
        args,
        { cwd: dir, env: { ...GO_RUNTIME, ...env, KUBERNETES_MASTER: at.fallback } },
        (error, stdout) => {
          resolve(error || stdout.includes('"fallback"') ? 'refused' : JSON.parse(stdout));
        },
      ).stdin?.end();
    });
  }

  async function usingKube<T>({ dir, env, file, context }: Written, work: (kube: Kube) => Promise<T>): Promise<T> {
    const real = process.env;
    process.env = env;
    let kube: Kube | undefined;
    try {
      kube = 'KUBERNETES_SERVICE_HOST' in env ? new Kube(loadAccess(file, context, dir)) : Kube.load(file, context);
      return await work(kube);
    } finally {
      process.env = real;
      kube?.close();
    }
  }

  const ask = (kube: Kube) => kube.transport.json<Fields>({ method: 'GET', path: '/version' });

  const ACCEPTED: Record<string, () => Setup> = {
    'the first current context of two files': () => two({}),
    "the second file's current context when the first has none": () => two({ 'current-context': '' }),
    'a context in one file with its cluster and user in another': () =>
      two({ contexts: [{ name: 'a', context: { cluster: 'b', user: 'b' } }] }),
    "the first file's whole entry when two have one name": () =>
      two({}, config('a', { server: at.b, 'tls-server-name': 'other.test' }, { token: 'other', as: 'bob' })),
    'missing, empty and repeated files, and empty entries': () => ({
      files: { empty: '', comment: '# nothing\n', a: config('a') },
      env: { KUBECONFIG: ':absent::empty:comment:a:a:' },
    }),
    'the lists that kubectl leaves null': () =>
      two({ clusters: null, users: null, contexts: null, 'current-context': null }),
    "the home folder's file when KUBECONFIG is empty": () => ({ files: { '.kube/config': config('b') } }),
    '--context': () => ({ ...two({}), context: 'b' }),
    '--context when the current one does not exist': () => ({ ...two({ 'current-context': 'gone' }), context: 'b' }),
    '--kubeconfig': () => ({ ...two({}), file: 'b.yaml' }),
    'a broken entry that is not in use': () => two({}, config('b', { server: '' }, { exec: {} })),
    'paths relative to the file that has the entry': () => ({
      files: {
        'first/a.yaml': { 'current-context': 'b' },
        'second/b.yaml': config(
          'b',
          { ...NO_CA, 'certificate-authority': '../ca.crt' },
          { 'client-certificate': 'pki/crt', 'client-key': './pki/key', tokenFile: 'token' },
        ),
        'ca.crt': ca,
        'second/pki/crt': alice.cert,
        'second/pki/key': alice.key,
        'second/token': ' from-file\r\n',
      },
    }),
    'a client certificate': () => withUser(certificateUser(alice)),
    'both a token and a tokenFile': () => withUser({ token: 'inline', tokenFile: 'token' }, { token: 'from-file' }),
    'a token beside a tokenFile that is missing': () => withUser({ token: 'inline', tokenFile: 'absent' }),
    'a user name and password': () => withUser({ username: 'alice', password: 'pä:ss' }),
    impersonation: () =>
      withUser({
        token: 't',
        as: 'zoë',
        'as-uid': '7',
        'as-groups': ['ops', 'a, b'],
        'as-user-extra': { 'example.com/scope%': ['x', 'z'] },
      }),
    'an OIDC token that is still valid': () => withUser(oidc(4e9)),
    'a plugin beside the file, with its arguments and variables': () =>
      withPlugin(printing({ token: '$1.$WHO' }), { args: ['a $b'], env: [{ name: 'WHO', value: 'alice' }] }),
    'a plugin on the PATH': () =>
      withUser({ exec: exec({ command: 'printf', args: [printing({ token: 't' }).split('\n')[2]] }) }),
    'a plugin that gives a certificate': () =>
      withPlugin(printing({ clientCertificateData: alice.cert, clientKeyData: alice.key })),
    'a plugin that is told the cluster': () => {
      const cluster = { extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'x' } }] };
      const words = '$(echo $KUBERNETES_EXEC_INFO | tr -cs a-zA-Z0-9 "\\n" | sort | tr "\\n" .)';
      const login = printing({ token: 'WORDS' }).replace('WORDS', () => words);
      return one(config('a', cluster, { exec: exec({ provideClusterInfo: true }) }), { login });
    },
    'a plugin of v1beta1 with no interactiveMode': () =>
      withPlugin(printing({ token: 't' }, BETA), { apiVersion: BETA, interactiveMode: undefined }),
    'a token rather than a plugin': () => withPlugin('#!/bin/sh\nexit 1', {}, { token: 'inline' }),
    'a certificate rather than a plugin': () => withPlugin(printing({ token: 't' }), {}, certificateUser(alice)),
    'tls-server-name': () => withCluster({ server: at.named, 'tls-server-name': 'api.test' }),
    'an address as tls-server-name': () => withCluster({ 'tls-server-name': '127.0.0.1' }),
    'insecure-skip-tls-verify': () => withCluster({ ...NO_CA, server: at.named, 'insecure-skip-tls-verify': true }),
    "the server's own certificate as its CA": () => withCluster({ 'certificate-authority-data': base64(serving.cert) }),
    'a server with a path': () => withCluster({ server: `${at.a}/k8s/clusters/c-1/?x=1` }),
    'plain HTTP, to which no credential is sent': () => withCluster({ ...NO_CA, server: at.plain }),
    'an HTTP proxy with a login': () => withCluster({ 'proxy-url': `http://me:p%40ss@${at.proxy}` }),
    'a SOCKS proxy, which resolves the name': () =>
      withCluster({ server: at.named.replace('127.0.0.1', 'api.test'), 'proxy-url': `socks5://${at.socks}` }),
    HTTPS_PROXY: () => ({
      ...withCluster({ server: at.named.replace('127.0.0.1', 'api.test') }),
      env: { HTTPS_PROXY: at.proxy },
    }),
    'loopback past HTTPS_PROXY': () => ({ ...withCluster({}), env: { HTTPS_PROXY: at.proxy } }),
    JSON: () => one(JSON.stringify(config('a'), null, '\t')),
    'no kind, and fields that kubectl does not know': () => one({ ...config('a', { colour: 1 }), kind: undefined }),
    'the last of two equal keys': () => one(stringify(config('a')) + stringify(config('b'))),
    'a boolean written as yes': () =>
      one(stringify(config('a', { ...NO_CA, 'insecure-skip-tls-verify': true })).replace('true', 'yes')),
    'only the first of two documents': () => one(`${stringify(config('a'))}---\n${stringify(config('b'))}`),
    ...Object.fromEntries(
      ['with a byte-order mark', 'with CRLF', 'as PowerShell redirects', 'in big-endian UTF-16'].map((how) => [
        `a file saved ${how}`,
        () => one(SAVED_AS[how](stringify(config('a')))),
      ]),
    ),
  };

  for (const [name, setup] of Object.entries(ACCEPTED)) {
    it(`takes ${name}, as kubectl does`, async () => {
      const written = write(setup());
      const expected = await askKubectl(written);
      assert.notEqual(expected, 'refused', 'kubectl refuses it');
      // "get --raw" alone drops the server's path. The test below has kubectl keep it.
      if (name === 'a server with a path') Object.assign(expected, { path: '/k8s/clusters/c-1/version' });
      assert.deepEqual(await usingKube(written, ask), expected);
    });
  }

  const REFUSED: Record<string, [() => Setup, RegExp]> = {
    'no file at all': [() => ({ files: {} }), /\.kube\/config/],
    'a missing file, though the home folder has one': [
      () => ({ files: { '.kube/config': config('b') }, env: { KUBECONFIG: 'absent' } }),
      /absent/,
    ],
    'a missing --kubeconfig': [() => ({ ...two({}), file: 'absent' }), /absent/],
    'a folder among the files': [() => ({ ...two({}), env: { KUBECONFIG: 'a.yaml:.' } }), /EISDIR/],
    'a broken file after a good one': [() => one(config('a'), { 'b.yaml': `token: "${SECRET}` }), /b\.yaml/],
    'UTF-16 with no byte-order mark': [() => one(Buffer.from(stringify(config('a')), 'utf16le')), NOT_TEXT],
    'a tab for an indent': [
      () => one(stringify(config('a')).replace('\n  ', '\n\t')),
      /line \d+: it is indented with a tab/,
    ],
    'a Markdown fence': [() => one(`\`\`\`yaml\n${stringify(config('a'))}`), /line 1: it is a Markdown fence/],
    'another kind of object': [() => one({ ...config('a'), kind: 'Secret' }), /kind/],
    'a name twice in one file': [
      () => one({ ...config('a'), clusters: [...config('a').clusters, ...config('a').clusters] }),
      /clusters.*"a"/,
    ],
    'no current context': [() => one({ ...config('a'), 'current-context': undefined }), /--context.*\ba\b/],
    'an unknown current context': [() => two({ 'current-context': 'gone' }), /"gone".*a, b/],
    'an unknown --context': [() => ({ ...two({}), context: 'c' }), /"c".*a, b/],
    'a context that only KUBECONFIG has, with --kubeconfig': [
      () => ({ ...two({}), file: 'a.yaml', context: 'b' }),
      /"b"/,
    ],
    'a context whose cluster is missing': [() => two({ clusters: [] }), /cluster "a"/],
    'a context whose user is missing': [() => two({ users: [] }), /user "a"/],
    'a user with no credentials': [() => withUser({}), /user "a".*no credentials/],
    'a cluster with no server': [() => withCluster({ server: undefined }), /server/],
    'text for a boolean': [() => withCluster({ ...NO_CA, 'insecure-skip-tls-verify': 'false' }), /insecure-skip/],
    'a CA twice': [() => withCluster({ 'certificate-authority': 'ca' }, { ca }), /certificate-authority-data/],
    'a CA that is not checked': [() => withCluster({ 'insecure-skip-tls-verify': true }), /insecure-skip-tls-verify/],
    'a missing CA file': [() => withCluster({ ...NO_CA, 'certificate-authority': 'absent' }), /absent/],
    'a CA that is no certificate': [
      () => withCluster({ 'certificate-authority-data': base64('x') }),
      /certificate-auth/,
    ],
    'a server of another CA': [() => withCluster({ 'certificate-authority-data': base64(otherCa) }), /certificate/],
    'a server of another name': [() => withCluster({ server: at.named }), /altnames/],
    'a server of another name behind a proxy': [
      () => withCluster({ server: at.named, 'proxy-url': `http://${at.proxy}` }),
      /altnames/,
    ],
    'an unknown kind of proxy': [() => withCluster({ 'proxy-url': `ftp://me:${SECRET}@${at.proxy}` }), /proxy-url/],
    'a certificate with no key': [() => withUser({ 'client-certificate-data': base64(alice.cert) }), /client-key/],
    "a key that is not the certificate's": [
      () => withUser(certificateUser({ ...alice, key: serving.key })),
      /client-key/,
    ],
    'a missing tokenFile': [() => withUser({ tokenFile: 'absent' }), /tokenFile.*absent/],
    'a token with a line break': [() => withUser({ token: `${SECRET}\nx` }), /token/],
    'a token and a password': [() => withUser({ token: SECRET, username: 'a', password: SECRET }), /username/],
    'groups to impersonate with no user': [() => withUser({ token: 't', 'as-groups': ['ops'] }), /as-groups/],
    'an auth-provider that kubectl has dropped': [() => withUser({ 'auth-provider': { name: 'gcp' } }), /"gcp"/],
    'an OIDC token that has expired': [() => withUser(oidc(1)), /id-token/],
    'a plugin that is not installed': [() => withUser({ exec: exec({ installHint: 'Ask IT' }) }), /login.*Ask IT/],
    'a plugin that fails': [() => withPlugin(`#!/bin/sh\necho ${SECRET}; exit 3`), /login.*3/],
    'a plugin that prints something else': [() => withPlugin(`#!/bin/sh\necho ${SECRET}`), /ExecCredential/],
    'a plugin that gives no credential': [() => withPlugin(printing({})), /ExecCredential/],
    'a plugin of another version': [() => withPlugin(printing({ token: SECRET }, BETA)), /ExecCredential.*v1\b/],
    'a plugin of v1alpha1': [() => withPlugin('', { apiVersion: `${V1}alpha1` }), /apiVersion/],
    'a plugin with no interactiveMode': [() => withPlugin('', { interactiveMode: undefined }), /interactiveMode/],
  };

  for (const [name, [setup, complaint]] of Object.entries(REFUSED)) {
    it(`refuses ${name} by name, where kubectl fails too`, async () => {
      const written = write(setup());
      assert.equal(await askKubectl(written), 'refused');
      await assert.rejects(usingKube(written, ask), (error: Error) => {
        assert.ok(error instanceof CasementError, error.stack);
        assert.match(error.message, complaint);
        return !error.message.includes(SECRET);
      });
    });
  }

  it("keeps a server's path, as kubectl does", async () => {
    const { env } = write(ACCEPTED['a server with a path']());
    const log = await new Promise<string>((resolve) => {
      execFile(tool('kubectl'), ['version', '-v=6'], { env }, (_error, _stdout, stderr) => resolve(stderr));
    });
    assert.ok(log.includes(`${at.a}/k8s/clusters/c-1/version`), log);
  });

  it('runs a plugin once, and again when its token is refused or has expired', async () => {
    const counting = (status: Fields) => {
      const written = write(withPlugin(printing(status).replace('\n', '\necho >> "$HOME/runs"\n')));
      return usingKube(written, async (kube) => {
        await Promise.allSettled([ask(kube), ask(kube)]);
        await Promise.allSettled([ask(kube)]);
        return readFileSync(join(written.dir, 'runs')).length;
      });
    };
    assert.equal(await counting({ token: 't' }), 1);
    assert.equal(await counting({ token: REVOKED_TOKEN }), 2);
    assert.equal(await counting({ token: 't', expirationTimestamp: '2020-01-01T00:00:00Z' }), 2);
  });

  it('reads a tokenFile again when its token is refused', async () => {
    const written = write(withUser({ tokenFile: 'token' }, { token: REVOKED_TOKEN }));
    await usingKube(written, async (kube) => {
      await assert.rejects(ask(kube), /401/);
      writeFileSync(join(written.dir, 'token'), 'renewed');
      assert.deepEqual((await ask(kube)).authorization, ['Bearer renewed']);
    });
  });

  describe('in a pod', () => {
    const inPod = (setup: Setup, env = {}): Setup => {
      const { hostname, port } = new URL(at.b);
      const service = { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
      return { ...setup, files: { ...setup.files, token: 'of-the-pod', 'ca.crt': ca }, env: { ...service, ...env } };
    };
    const CASES: Record<string, [() => Setup, string]> = {
      'there is no file': [() => inPod({ files: {} }), 'b'],
      'KUBECONFIG names a missing file': [() => inPod({ files: {} }, { KUBECONFIG: 'absent' }), 'b'],
      'the file has no current context': [() => inPod(one({ ...config('a'), 'current-context': '' })), 'b'],
      'the file has a current context': [() => inPod(one(config('a'))), 'a'],
      'the current context is unknown': [() => inPod(one({ 'current-context': 'gone' })), 'refused'],
      '--context is unknown': [() => inPod({ files: {}, context: 'gone' }), 'refused'],
      '--kubeconfig is missing': [() => inPod({ files: {}, file: 'absent' }), 'refused'],
      'the variables name no API server': [() => inPod({ files: {} }, { KUBERNETES_SERVICE_PORT: '' }), 'refused'],
    };
    const serverIn = (answer: Fields | 'refused') => (answer === 'refused' ? answer : answer.server);

    /** kubectl reads the pod's account from a fixed path. Makes a copy in which that path is the working folder. */
    function relocateKubectl(): string {
      const account = '/var/run/secrets/kubernetes.io/serviceaccount';
      const bytes = readFileSync(tool('kubectl'));
      for (let start = bytes.indexOf(account); start >= 0; start = bytes.indexOf(account, start)) {
        bytes.write('.'.padEnd(account.length, '/'), start);
      }
      writeFileSync(join(root, 'kubectl'), bytes, { mode: 0o700 });
      return join(root, 'kubectl');
    }

    for (const [name, [setup, server]] of Object.entries(CASES)) {
      it(`${server === 'b' ? 'takes' : 'does not take'} the pod's account when ${name}`, async () => {
        assert.equal(serverIn(await usingKube(write(setup()), ask).catch(() => 'refused' as const)), server);
      });
    }

    it('chooses as kubectl does', async () => {
      const kubectl = relocateKubectl();
      for (const [name, [setup, server]] of Object.entries(CASES)) {
        assert.equal(serverIn(await askKubectl(write(setup()), kubectl)), server, name);
      }
    });
  });
});
