import assert from 'node:assert/strict';
import { generateKeyPairSync } from 'node:crypto';
import fc from 'fast-check';
import { z } from 'zod';
import { digestsFor } from '../../clients/artifacts/checksum-file.js';
import { readPrivateKey } from '../../clients/ssh/private-key.js';
import { readReply } from '../../clients/windows/reply.js';
import { optionalFields, parseInput } from '../../model/api/inputs.js';
import { parseInstances } from '../../model/api/instances.js';
import { checkFile } from '../../model/checks/documents.js';
import { API_VERSION, HOST_WORKFLOWS, type HostAction } from '../../model/contract/names.js';
import { kubeadmFacts } from '../../model/kubernetes/cluster-facts.js';
import { readNodeRequest } from '../../model/kubernetes/csr.js';
import { CasementError } from '../../model/util/errors.js';
import { parseJson } from '../../model/util/json.js';
import { decodeText } from '../../model/util/text.js';
import { certificateRequest, CLIENT } from '../support/csr.js';
import { anyText, seeded } from '../support/properties.js';

const RUNS = seeded(500);

const base64 = (content: string | Uint8Array) => Buffer.from(content).toString('base64');

/** Random text seldom gets past a parser's first check; a good sample with a few edits does. */
function damaged(...samples: string[]) {
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(8), fc.oneof(anyText, fc.constant(''))), { maxLength: 3 });
  const edited = fc.tuple(fc.constantFrom(...samples), edits).map(([sample, all]) =>
    all.reduce((text, [place, cut, insert]) => {
      const at = place % (text.length + 1);
      return text.slice(0, at) + insert + text.slice(at + cut);
    }, sample),
  );
  return fc.oneof({ arbitrary: edited, weight: 4 }, { arbitrary: anyText, weight: 1 });
}

const asBytes = (texts: fc.Arbitrary<string>) =>
  fc.oneof(
    { arbitrary: texts.map((text) => Buffer.from(text)), weight: 3 },
    { arbitrary: texts.map((text) => Buffer.from(`\ufeff${text}`, 'utf16le')), weight: 1 },
    { arbitrary: fc.uint8Array({ maxLength: 200 }).map((bytes) => Buffer.from(bytes)), weight: 1 },
  );

function holds<T>(inputs: fc.Arbitrary<T>, check: (input: T) => unknown): void {
  fc.assert(
    fc.property(inputs, (input) => void check(input)),
    RUNS,
  );
}

/** Only a CasementError tells a person what to do, and Temporal whether to try again. */
function failsOnlyReadably<T>(inputs: fc.Arbitrary<T>, parse: (input: T) => unknown): void {
  holds(inputs, (input) => {
    try {
      parse(input);
    } catch (error) {
      if (!(error instanceof CasementError)) throw error;
    }
  });
}

const ENTRY = `username=admin
port=22
labels=a=b,example.com/c=d
taints=os=Windows:NoSchedule
nodeIP=127.0.0.2
hostKey=ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl`;

const DOCUMENTS = [
  `apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: &name {name: windows-instances}, data: {127.0.0.2: username=a}}
- {apiVersion: v1, kind: ConfigMap, metadata: *name, binaryData: {win-1: ${base64('username=b')}}}`,
  `apiVersion: ${API_VERSION}
kind: WindowsFleet
metadata: {name: default}
spec:
  release: one
  drain: {timeout: 10m}
  rollout: {maxUnavailable: 25%, timeZone: Europe/Berlin, windows: [{schedule: 0 2 * * 6, duration: 4h}]}`,
  `apiVersion: ${API_VERSION}
kind: WindowsRelease
spec:
  kubernetesVersion: v1.34.3
  containerdVersion: 2.1.5
  artifacts: [{name: kubelet, url: "https://lab.invalid/kubelet.exe", sha256: ${'a'.repeat(64)}}]`,
];

describe('parsers, on any text or bytes', () => {
  it('parseInstances makes each entry either a host or a problem', () => {
    const keys = damaged('127.0.0.2', 'Win-1.example.com');
    const data = fc.dictionary(keys, damaged(ENTRY), { maxKeys: 3 });
    const binaryData = fc.dictionary(keys, fc.oneof(asBytes(damaged(ENTRY)).map(base64), anyText), { maxKeys: 3 });
    holds(fc.record({ data, binaryData }), (configMap) => {
      const { entries, problems } = parseInstances(configMap);
      const given = Object.keys(configMap.data).length + Object.keys(configMap.binaryData).length;
      assert.equal(entries.length + problems.length, given);
    });
  });

  it('checkFile never throws', () => {
    holds(asBytes(damaged(...DOCUMENTS, DOCUMENTS.join('\n---\n'))), checkFile);
  });

  it('decodeText never throws, and gives back what was written in UTF-8 or UTF-16', () => {
    holds(fc.uint8Array(), (bytes) => assert.doesNotMatch(decodeText(bytes), /\r/));
    holds(anyText, (text) => {
      const encode = (encoding: BufferEncoding) => Buffer.from(`\ufeff${text}`, encoding);
      for (const bytes of [encode('utf8'), encode('utf16le'), encode('utf16le').swap16()]) {
        assert.equal(decodeText(bytes), text.replace(/\r\n?/g, '\n'));
      }
    });
  });

  it('readNodeRequest never throws', async () => {
    const read = (request: string) => readNodeRequest({ metadata: { name: 'csr' }, spec: { ...CLIENT, request } });
    const good = await certificateRequest('O=system:nodes, CN=system:node:win-1', [{ type: 'dns', value: 'win-1' }]);
    assert.equal(read(good)?.nodeName, 'win-1');
    holds(fc.oneof(asBytes(damaged(Buffer.from(good, 'base64').toString())).map(base64), anyText), read);
  });

  it('parseJson, which reads annotations, gives what fits the schema, or nothing', () => {
    const schema = z.object({ version: z.literal(1), hosts: z.array(z.string()) });
    holds(fc.oneof(damaged('{"version":1,"hosts":["a"]}'), fc.json()), (text) => {
      assert.ok(schema.optional().safeParse(parseJson(schema, text)).success);
    });
  });

  it('the reader of checksum files gives nothing but digests', () => {
    const digest = '0123456789ABCDEF'.repeat(4);
    const files = asBytes(damaged(digest, `${digest} *kubelet.exe\r\n`, `SHA256 (kubelet.exe) = ${digest}`));
    holds(fc.tuple(damaged('kubelet.exe'), files), ([name, content]) => {
      for (const found of digestsFor(name, content)) assert.match(found, /^[0-9a-f]{64}$/);
    });
  });

  it('readPrivateKey fails only readably', () => {
    const curve = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
    const pems = [
      curve.export({ format: 'pem', type: 'sec1' }),
      generateKeyPairSync('ed25519').privateKey.export({ format: 'pem', type: 'pkcs8' }),
    ].map(String);
    const openSsh = readPrivateKey(Buffer.from(pems[1] ?? '')).text;
    failsOnlyReadably(asBytes(damaged(...pems, openSsh)), readPrivateKey);
  });

  it('readReply fails only readably', () => {
    const reasons = fc.oneof(anyText, fc.constantFrom('WrongHost', 'constructor', '__proto__'));
    const faults = fc.record({ reason: reasons, error: anyText }).map((fault) => JSON.stringify(fault));
    const bodies = fc.oneof(damaged('{"value":{"started":["kubelet"]}}'), fc.json(), faults);
    const stdout = fc.oneof(
      bodies.map((body) => `<casement>${base64(body)}</casement>`),
      damaged(`<casement>${base64('{"value":{"started":[]}}')}</casement>`),
    );
    const schema = z.object({ started: z.array(z.string()) });
    failsOnlyReadably(fc.record({ stdout, stderr: anyText }), (output) => readReply('127.0.0.2', output, schema));
  });

  it('parseInput fails only readably', () => {
    const actions = Object.keys(HOST_WORKFLOWS) as HostAction[];
    const drain = fc.record({ timeout: damaged('10m'), gracePeriod: fc.jsonValue() }, { requiredKeys: [] });
    const options = fc.dictionary(
      fc.constantFrom(...actions.flatMap(optionalFields)),
      fc.oneof(fc.jsonValue(), anyText, drain),
      { maxKeys: 2 },
    );
    const nearlyRight = fc.tuple(anyText, options).map(([host, rest]) => ({ host, ...rest }));
    const inputs = fc.oneof(fc.jsonValue(), fc.constant(undefined), nearlyRight, fc.record({ host: anyText, drain }));
    failsOnlyReadably(fc.tuple(fc.constantFrom(...actions), inputs), ([action, input]) => parseInput(action, input));
  });

  it('kubeadmFacts fails only readably', () => {
    const kubeconfig = damaged(
      'clusters:\n- cluster: {server: "https://lab.invalid", certificate-authority-data: Q0E=}',
    );
    const kubelet = damaged('clusterDNS: [10.96.0.10]\nclusterDomain: cluster.local');
    failsOnlyReadably(fc.record({ kubeconfig, kubelet }), (data) => {
      const configMap = { metadata: { name: 'any' }, data };
      return kubeadmFacts('id', configMap, configMap);
    });
  });
});
