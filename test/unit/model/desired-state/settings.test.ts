import assert from 'node:assert/strict';
import { rootCertificates } from 'node:tls';
import fc from 'fast-check';
import { parse as parseToml } from 'smol-toml';
import { releaseProblems } from '../../../../model/api/release.js';
import { checkFile } from '../../../../model/checks/documents.js';
import { splitProxyCredentials } from '../../../../model/desired-state/components/proxy.js';
import { registryResources, registryWarnings } from '../../../../model/desired-state/components/registries.js';
import { readLogins } from '../../../../model/desired-state/components/pull-secret.js';
import { readBundle } from '../../../../model/desired-state/components/trust.js';
import { desiredHost, listDesiredFiles, resolveTarget } from '../../../../model/desired-state/desired.js';
import { nodeManagerImage } from '../../../../model/platforms/azure.js';
import { planAudits } from '../../../../model/reconcile/audit.js';
import { settingsWaitReason } from '../../../../model/rollout/live-settings.js';
import { lastGoodRevision } from '../../../../model/rollout/rollout.js';
import { nextFleetStatus } from '../../../../model/status/status.js';
import { redactTokens } from '../../../../model/util/text.js';
import { mayWantPodOn } from '../../../../model/verification/readiness.js';
import {
  FACTS,
  desiredConfig,
  joinedHost,
  live,
  nodeFor,
  buildSnapshot,
  startedOn,
} from '../../../support/fixtures.js';
import { anyText, seeded } from '../../../support/properties.js';

const [CA = '', OTHER_CA = ''] = rootCertificates;
const HOSTS = [1, 2, 3].map((number) => joinedHost(number));

describe("a fleet's node settings", () => {
  const problems = (spec: object) => {
    const fleet = { apiVersion: 'casement.dev/v1alpha1', kind: 'WindowsFleet', metadata: { name: 'default' } };
    const file = JSON.stringify({ ...fleet, spec: { release: 'any', ...spec } });
    return checkFile(Buffer.from(file))
      .problems.map(({ message }) => message)
      .join('\n');
  };

  const BAD: [object, RegExp][] = [
    [{ proxy: { httpProxy: 'proxy.test:3128' } }, /spec\.proxy\.httpProxy: must be a URL/],
    [{ proxy: { httpProxy: 'http://proxy.test:99999' } }, /spec\.proxy\.httpProxy: must be a URL/],
    [{ proxy: { httpsProxy: 'http://me:hunter 2@proxy.test' } }, /httpsProxy: .* percent-encoded\.$/],
    [{ proxy: { noProxy: 'a.test;b.test' } }, /noProxy: .* commas/],
    [{ trustedCA: { pem: 'none' } }, /trustedCA\.pem: it holds no certificate/],
    [{ trustedCA: { pem: `${CA}\n${OTHER_CA.slice(0, 300)}` } }, /block 2 is damaged/],
    [{ trustedCA: { pem: CA.replaceAll('CERTIFICATE', 'PRIVATE KEY') } }, /block 1 is not a CERTIFICATE/],
    [{ trustedCA: {} }, /either pem or configMap/],
    [
      { registries: { mirrors: [{ source: '*.test', mirrors: ['m.test'] }] } },
      /mirrors\.0\.source: must be a registry/,
    ],
    [{ registries: { mirrors: [{ source: 'r.test/a', mirrors: ['m.test/b'] }] } }, /m\.test\/b must end in \/a/],
    [{ registries: { hosts: [{ name: 'r.test' }, { name: 'r.test' }] } }, /lists a registry twice/],
    [{ kubelet: { config: { authentication: { x509: {} } } } }, /depends on authentication\.x509/],
  ];
  for (const [spec, said] of BAD) {
    it(`are refused by name: ${said.source}`, () => {
      assert.match(problems(spec), said);
      assert.doesNotMatch(problems(spec), /hunter/);
    });
  }

  it('take a bundle with comments, indentation, CRLF and doubles', () => {
    const untidy = `# ours\r\n${CA.replaceAll('\n', '\r\n  ')}\r\n\r\n${OTHER_CA}\n${CA}`;
    assert.equal(readBundle(untidy).pem, readBundle(`${CA}\n${OTHER_CA}`).pem);
    assert.equal(readBundle(untidy).subjects.length, 2);
    fc.assert(
      fc.property(anyText, (text) => {
        readBundle(text);
        readLogins(text);
      }),
      seeded(200),
    );
  });

  it("keep a proxy's login out of targets, the status and quoted logs", () => {
    const proxy = splitProxyCredentials({ httpProxy: 'http://me:hunter2@proxy.test', machineWide: true });
    const wanted = { ...desiredConfig(), settings: { ...desiredConfig().settings, proxy } };
    const target = resolveTarget(
      desiredHost(wanted, { nodeName: 'win-1', nodeIP: '127.0.0.1' }),
      ({ source }) => source,
    );
    const status = nextFleetStatus(buildSnapshot([], { desired: wanted }), {});
    const shown = JSON.stringify([target, status, redactTokens('dial http://me:hunter2@proxy.test failed')]);
    assert.doesNotMatch(shown, /hunter2/);

    const later = (keptCredentials) =>
      lastGoodRevision({ ...desiredConfig({}, status), keptCredentials })?.settings.proxy;
    assert.deepEqual(later({ [status.lastGood?.target ?? '']: proxy?.credentials }), proxy);
    assert.equal(later({}), undefined);
  });

  it("never send a cloud's metadata requests, which fetch credentials, to the proxy", () => {
    const environment = (platform, noProxy?: string) => {
      const proxy = { httpProxy: 'http://proxy.test', noProxy, machineWide: false };
      const desired = desiredHost(
        { ...desiredConfig(), settings: { ...desiredConfig().settings, platform, proxy } },
        { nodeName: '', nodeIP: '' },
      );
      return listDesiredFiles(desired)
        .find(({ name }) => name.endsWith('environment'))
        ?.content['text'].split('\n')[1];
    };
    assert.deepEqual(
      [
        environment('aws'),
        environment('azure', 'a.test'),
        environment('gcp', 'a.test, 169.254.169.254'),
        environment('none'),
      ],
      ['NO_PROXY=169.254.169.254', 'NO_PROXY=a.test,169.254.169.254', 'NO_PROXY=a.test, 169.254.169.254', undefined],
    );
  });

  it('restart a kubelet for the subjects of its client CA only before 1.36', () => {
    const fingerprint = (kubernetesVersion: string, caBundle: string) =>
      desiredHost(
        { ...desiredConfig({ kubernetesVersion }), facts: { ...FACTS, caBundle } },
        { nodeName: '', nodeIP: '' },
      ).fingerprint;
    assert.notEqual(fingerprint('v1.35.9', CA), fingerprint('v1.35.9', OTHER_CA));
    assert.equal(fingerprint('v1.36.0', CA), fingerprint('v1.36.0', OTHER_CA));
  });

  it("name the node manager's image after the cluster", () => {
    assert.deepEqual(['v1.31.4+rke2', 'v1.40.2'].map(nodeManagerImage), [
      'mcr.microsoft.com/oss/kubernetes/azure-cloud-node-manager:v1.31.12',
      'mcr.microsoft.com/oss/v2/kubernetes/azure-cloud-node-manager:v1.40.0',
    ]);
  });
});

describe("a release's artifacts", () => {
  const withArtifacts = (...names: string[]) => {
    const { release } = desiredConfig();
    return {
      ...release,
      artifacts: [...release.artifacts, ...names.map((name) => ({ ...release.artifacts[0], name }))],
    };
  };
  const problems = (...names: string[]) => releaseProblems(withArtifacts(...names)).join();
  const OVERLAY = ['hybrid-overlay-node', 'kube-proxy', 'win-overlay', 'host-local', 'hns.psm1'];

  it('are refused by name where Casement would install them nowhere', () => {
    assert.match(problems('windows-exporter'), /installs no artifact named windows-exporter.*windows_exporter/);
    assert.match(problems('kube-proxy'), /kube-proxy .*only with .*hybrid-overlay-node/);
    assert.match(problems('win-bridge'), /win-bridge .*only with/);
  });

  it("are all installed from WMCO's payload", () => {
    const release = withArtifacts(...OVERLAY, 'win-bridge', 'csi-proxy', 'windows_exporter', 'ecr-credential-provider');
    assert.deepEqual(releaseProblems(release), []);
    const facts = { ...FACTS, overlay: { serviceNetwork: '172.30.0.0/16' } };
    const settings = { ...desiredConfig().settings, platform: 'aws' as const };
    const files = listDesiredFiles(desiredHost({ release, facts, settings }, { nodeName: '', nodeIP: '' }));
    const installed = files.flatMap(({ content }) => ('artifact' in content ? content.artifact.name : []));
    assert.deepEqual(installed.sort(), release.artifacts.map(({ name }) => name).sort());
  });
});

describe('mirror rules', () => {
  const hostsFile = (rules, logins = {}) => {
    const file = registryResources({ rules, hosts: [], logins }).find(({ name }) => name.endsWith('hosts.toml'));
    return JSON.parse(JSON.stringify(parseToml(JSON.parse(JSON.stringify(file)).content.text)));
  };

  it("keep a mirror's scheme and order, and know Docker Hub's real address", () => {
    const { server, host } = hostsFile([{ source: 'docker.io', mirrors: ['z.test/hub/', 'http://a.test:5000'] }]);
    assert.equal(server, 'https://registry-1.docker.io/v2');
    assert.deepEqual(Object.keys(host), ['https://z.test/v2/hub', 'http://a.test:5000/v2']);
  });

  it('merge a digest rule with a tag rule, and forbid the source if either does', () => {
    const rule = { source: 'r.test', mirrors: ['m.test'] };
    const file = hostsFile([rule, { ...rule, digestOnly: true, neverContactSource: true }]);
    assert.deepEqual(file.host['https://m.test/v2'].capabilities, ['pull', 'resolve']);
    assert.doesNotMatch(JSON.stringify(file), /r\.test/);
  });

  it('send the login of the longest path, and none over plain HTTP', () => {
    const auths = {
      'https://m.test/v1/': { auth: btoa('wide:1') },
      'm.test/team': { username: 'narrow', password: '2' },
    };
    const { logins } = readLogins(JSON.stringify({ auths }));
    const rules = [{ source: 'r.test', mirrors: ['m.test/team/a', 'm.test/other', 'http://m.test'] }];
    const sent = Object.values<{ header? }>(hostsFile(rules, logins).host).map(({ header }) => header?.Authorization);
    assert.deepEqual(sent, [`Basic ${btoa('narrow:2')}`, `Basic ${btoa('wide:1')}`, undefined]);
    assert.match(registryWarnings({ rules, hosts: [], logins }).join(), /plain HTTP, so m\.test gets none/);
  });
});

describe('a live change', () => {
  const changed = { ...desiredConfig(), live: live({ trustedCa: CA }) };
  const starts = (hosts, more = {}) => {
    const snapshot = buildSnapshot(hosts, { desired: changed, ...more });
    return hosts.map((host) => startedOn(host, snapshot) !== undefined);
  };
  const failure = { action: 'drain', count: 1, inputs: '', retryAt: '2030-01-01T00:00:00Z' };

  it('goes to one host, and then to the rest together', () => {
    assert.deepEqual(starts(HOSTS), [true, false, false]);
    const done = joinedHost(1, { status: { settings: changed.live.settings } });
    const proved = { ...desiredConfig({}, { lastGoodSettings: changed.live.settings }), live: changed.live };
    assert.deepEqual(starts([done, ...HOSTS.slice(1)], { desired: proved }), [false, true, true]);
  });

  it('is not proved by a host that merely has it, as one that has just joined', () => {
    const joined = joinedHost(1, { status: { settings: changed.live.settings } });
    assert.deepEqual(starts([joined, ...HOSTS.slice(1)]), [false, true, false]);
  });

  it('goes to one host only when every node seems down', () => {
    const nodes = HOSTS.map((host) => nodeFor(host, { ready: 'Unknown' }));
    assert.deepEqual(starts(HOSTS, { nodes }), [true, false, false]);
  });

  it('goes to no host once it has failed on the first', () => {
    const settingsHalt = { target: changed.live.settings, host: 'win-1', message: '' };
    const halted = { ...desiredConfig({}, { settingsHalt }), live: changed.live };
    assert.deepEqual(starts(HOSTS, { desired: halted }), [false, false, false]);
  });

  it('passes over a first host that has other trouble, but waits for one that failed on it', () => {
    const waits = (status) => {
      const snapshot = buildSnapshot([joinedHost(1, { status }), ...HOSTS.slice(1)], { desired: changed });
      return snapshot.hosts.slice(1).map((host) => settingsWaitReason(host, changed, snapshot)?.message);
    };
    assert.deepEqual(waits({ lastFailure: failure }), [undefined, 'Waiting for win-2 to try the change first']);
    const failedOnIt = waits({ lastFailure: failure, tryingSettings: changed.live.settings });
    assert.ok(failedOnIt.every((message) => message?.includes('win-1')));
  });
});

describe('audits', () => {
  const HOUR = 3_600_000;

  it('come once an interval for each host, at different moments', () => {
    const minutes = Array.from({ length: 120 }, (_, minute) => minute * 60_000);
    const due = minutes.map((at) => planAudits(buildSnapshot(HOSTS, { now: at + 60_000 }), { at, down: [] }).due);
    assert.deepEqual(
      due.flat().sort(),
      HOSTS.flatMap(({ name }) => [name, name]),
    );
    assert.ok(due.every((names) => names.length < HOSTS.length));
  });

  it('come once when a node turns NotReady, and never for a held host', () => {
    const hosts = [joinedHost(1), joinedHost(2, { spec: { held: true } })];
    const down = buildSnapshot(hosts, { nodes: hosts.map((host) => nodeFor(host, { ready: 'Unknown' })), now: HOUR });
    const { due, audited } = planAudits(down, { at: HOUR, down: [] });
    assert.deepEqual([due, planAudits(down, audited).due], [[hosts[0]?.name], []]);
    assert.deepEqual(planAudits(buildSnapshot(hosts, { now: HOUR }), audited).audited.down, []);
  });
});

describe('a DaemonSet with no pod on a node that is being verified', () => {
  const isAwaited = (status, podSpec = {}, nodeSpec = {}) => {
    const daemonSet = { metadata: { name: 'agent', generation: 2 }, spec: { template: { spec: podSpec } }, status };
    return mayWantPodOn(daemonSet, nodeFor(joinedHost(1), nodeSpec), []);
  };
  const complete = { observedGeneration: 2, desiredNumberScheduled: 2, currentNumberScheduled: 2 };

  it('is awaited until its controller or its selector says that none is coming', () => {
    assert.ok(
      isAwaited({ ...complete, desiredNumberScheduled: 3 }) && isAwaited({ ...complete, observedGeneration: 1 }),
    );
    assert.ok(isAwaited(complete, {}, { taints: [{ key: 'node.kubernetes.io/not-ready' }] }));
    assert.ok(!isAwaited(complete) && !isAwaited({}, { nodeSelector: { tier: 'other' } }));
  });
});
