import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { guideExample } from '../../../../../lab/pools/examples.js';
import { comparableSpec, inVersion } from '../../../../../model/pools/cluster-api/convert.js';
import { textAt, valueAt, type Json, type Manifest } from '../../../../../model/pools/fields.js';
import { checkPoolObjects, readPoolFile, withoutServerFields } from '../../../../../model/pools/file/read.js';
import { mergeEntries } from '../../../../../model/pools/providers/entries.js';
import { hcs } from '../../../../../model/pools/providers/hcs/index.js';
import { hidePasswords } from '../../../../../model/pools/providers/index.js';
import { casement } from '../../../../support/commands.js';

const [ENTRIES, MACHINE, JOINING, DEPLOYMENT] = [
  '0.spec.configs',
  '1.spec.template.spec',
  '2.spec.template.spec',
  '3.spec',
];

/** The guide's example with fields set, or with `undefined` removed. */
function edited(edits: Json = {}): Manifest[] {
  const objects = JSON.parse(JSON.stringify(guideExample()));
  for (const [path, value] of Object.entries(edits)) {
    const at = path.lastIndexOf('.');
    (valueAt(objects, path.slice(0, at)) as Json)[path.slice(at + 1)] = value;
  }
  return JSON.parse(JSON.stringify(objects));
}

const yamlOf = (objects: object[]) => objects.map((object) => stringify(object, { version: '1.1' })).join('---\n');
const problemsOf = (edits: Json) => checkPoolObjects(edited(edits)).problems.map(({ message }) => message);
const warningsOf = (edits: Json) =>
  checkPoolObjects(edited(edits)).warnings.map(({ field }) => field?.split('.').at(-1));
const address = (index: number) => textAt(edited(), `${ENTRIES}.${index}.networks.0.ipAddress`);
const cpaas = { slot: 0, size: 100, type: 'SSD', mountPath: '/var/cpaas' };
const withCpaasDisks = Object.fromEntries([0, 1, 2].map((index) => [`${ENTRIES}.${index}.persistentDisks`, [cpaas]]));
const twoVolumes = {
  [`${MACHINE}.dataVolumes`]: (valueAt(edited(), `${MACHINE}.dataVolumes`) as unknown[]).slice(0, 2),
};

const FAULTS: [Json, RegExp][] = [
  [
    { [`${ENTRIES}.0.networks.0.ipAddress`]: '<worker-1-ip>' },
    /^HCSMachineConfigPool workers: spec.configs.0.networks.0.ipAddress: <worker-1-ip> is still a placeholder/,
  ],
  [{ [`${JOINING}.postKubeadmCommands`]: ['echo <registry-host>'] }, /postKubeadmCommands.0: <registry-host> is still/],
  [
    { [`${ENTRIES}.1.networks.0.ipAddress`]: address(0) },
    /configs.1.networks.0.ipAddress: address \S+ is already used by spec.configs.0/,
  ],
  [{ [`${ENTRIES}.1.networks.0.ipAddress`]: '10.0.0.256' }, /ipAddress: must be the IP address/],
  [{ [`${ENTRIES}.1.networks.0.ipAddress`]: '10.0.0.5/24' }, /ipAddress: must be the IP address/],
  [{ [`${ENTRIES}.1.hostname`]: 'Worker_2' }, /configs.1.hostname: must be a host name/],
  [{ [`${ENTRIES}.1.hostname`]: 'a..b' }, /configs.1.hostname: must be a host name/],
  [{ [`${ENTRIES}.1.hostname`]: 'workers-1.example.org' }, /host name workers-1 is already used/],
  [{ [`${ENTRIES}.0.networks.0.subnetName`]: undefined }, /networks.0: set one of subnetName and subnetId/],
  [{ [`${ENTRIES}.0.networks.0.subnetId`]: 'id' }, /networks.0: set only one of/],
  [{ [`${ENTRIES}.0.networks.0.subenetName`]: 'other' }, /subenetName: differs from subnetName/],
  [twoVolumes, /^HCSMachineTemplate workers: .*dataVolumes: needs a volume with mountPath \/var\/cpaas/],
  [withCpaasDisks, /dataVolumes.2.mountPath: is also a persistent disk/],
  [{ [`${MACHINE}.providerID`]: 'hcs://a/b' }, /spec.template.spec.providerID: must not be set/],
  [{ [`${MACHINE}.serverId`]: 'b' }, /serverId: must not be set/],
  [{ [`${MACHINE}.imageName`]: undefined }, /imageName: is required/],
  [{ [`${MACHINE}.configPoolRef.name`]: 'other' }, /configPoolRef.name: other is not in this file/],
  [
    { [`${DEPLOYMENT}.template.spec.infrastructureRef.name`]: 'other' },
    /^MachineDeployment workers: .*infrastructureRef.name: other is not in/,
  ],
  [{ [`${DEPLOYMENT}.template.spec.bootstrap.configRef.name`]: 'other' }, /configRef.name: other is not in/],
  [{ [`${DEPLOYMENT}.template.spec.clusterName`]: 'other' }, /clusterName: differs/],
  [{ [`${DEPLOYMENT}.template.spec.version`]: 1.34 }, /version: must be a whole Kubernetes version/],
  [{ [`${DEPLOYMENT}.replicas`]: 4 }, /spec.configs: has 3 entries, too few for 4 replicas; add 1 more/],
  [{ [`${DEPLOYMENT}.strategy`]: undefined }, /too few for 3 replicas plus a surge of 1/],
  [{ [`${DEPLOYMENT}.strategy.rollingUpdate.maxSurge`]: '34%' }, /plus a surge of 2/],
  [{ [`${DEPLOYMENT}.strategy.rollingUpdate.maxUnavailable`]: 0 }, /maxSurge: cannot be 0/],
  [{ [`${DEPLOYMENT}.strategy.rollingUpdate.maxsurge`]: 1 }, /rollingUpdate.maxsurge: is not a field; write maxSurge/],
  [{ [`${MACHINE}.rootVolume.type`]: '' }, /rootVolume.type: must not be empty/],
  [{ '2.metadata.namespace': 'default' }, /^KubeadmConfigTemplate workers: metadata.namespace/],
];

describe('a pool file', () => {
  it("passes as the guide writes it, and with a later manual's persistent disks, old spelling and scripts", () => {
    const old = {
      [`${ENTRIES}.0.networks.0.subnetName`]: undefined,
      [`${ENTRIES}.0.networks.0.subenetName`]: 'workers',
    };
    const script = {
      [`${JOINING}.postKubeadmCommands`]: ['sort <in >out', 'echo "<a-b>1</a-b>"'],
      [`${MACHINE}.adminPassword`]: 'a<b>c',
    };
    assert.deepEqual([{}, { ...withCpaasDisks, ...twoVolumes }, old, script].flatMap(problemsOf), []);
    assert.deepEqual(warningsOf(old), ['subenetName', 'nodeDrainTimeout']);
  });

  for (const [edits, expected] of FAULTS) {
    it(`has one problem: ${expected.source.replaceAll('\\', '')}`, () => {
      const [first = '', ...rest] = problemsOf(edits);
      assert.match(first, expected);
      assert.deepEqual(rest, []);
    });
  }

  it('has only names that Kubernetes accepts, in each kind', () => {
    for (const part of [0, 1, 2, 3]) {
      const problems = problemsOf({ [`${part}.metadata.name`]: 'My_Pool' });
      assert.match(problems.join('\n'), /My_Pool: metadata.name: must be .*lower-case/);
    }
  });

  it('has all its problems told at once, however broken its objects are', () => {
    const broken = {
      [`${ENTRIES}.0`]: 'text',
      [`${MACHINE}.rootVolume`]: 5,
      [`${MACHINE}.serverId`]: 'x',
      [`${DEPLOYMENT}.template`]: [],
      '2.spec': undefined,
    };
    const fields = checkPoolObjects(edited(broken)).problems.map(({ field }) => field);
    assert.deepEqual(fields, [
      'spec.configs.0',
      'spec.template.spec.rootVolume',
      'spec.template.spec.serverId',
      'spec',
      'spec.template',
    ]);
  });

  it('is warned of a short drain timeout, a doubtful image and a kubelet patch for another version', () => {
    const timeouts = ['1m', '0s', '2h', undefined].map(
      (value) => warningsOf({ [`${DEPLOYMENT}.template.spec.nodeDrainTimeout`]: value }).length,
    );
    assert.deepEqual(timeouts, [1, 0, 0, 0]);
    assert.deepEqual(warningsOf({ [`${DEPLOYMENT}.template.spec.version`]: '1.35.0' }), [
      'imageName',
      'content',
      'nodeDrainTimeout',
    ]);
  });

  it('is warned of an unusual volume type, and may spell its own labels as it likes', () => {
    assert.deepEqual(warningsOf({ [`${MACHINE}.dataVolumes.1.type`]: 'SDD' }), ['type', 'nodeDrainTimeout']);
    assert.deepEqual(problemsOf({ [`${DEPLOYMENT}.template.metadata`]: { labels: { Owner: 'me' } } }), []);
  });

  it('has the same bootstrap template whichever Cluster API stored it', () => {
    const spec = (names: string[], format?: string, imagePullPolicy?: string) => {
      const kubeletExtraArgs = names.map((value) => ({ name: value[0], value }));
      const edits = {
        [`${JOINING}.format`]: format,
        [`${JOINING}.joinConfiguration.nodeRegistration`]: { kubeletExtraArgs, imagePullPolicy },
      };
      return comparableSpec(edited(edits)[2] as Manifest);
    };
    const written = spec(['b', 'a2', 'a1']);
    assert.deepEqual(spec(['a2', 'a1', 'b'], 'cloud-config', 'IfNotPresent'), written);
    for (const other of [
      spec(['b', 'a1', 'a2']),
      spec(['b', 'a2', 'a1'], 'ignition'),
      spec(['b', 'a2', 'a1'], undefined, 'Always'),
    ])
      assert.notDeepEqual(other, written);
  });

  it('is not applied with an object missing, a stranger in it, or in another namespace than asked', () => {
    const read = (objects: object[], namespace?: string) => () => readPoolFile(Buffer.from(yamlOf(objects)), namespace);
    assert.throws(read(edited().slice(1)), /The file has 0 HCSMachineConfigPools[^]*configPoolRef.name/);
    assert.throws(
      read([...edited(), { apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' } }]),
      /Secret s is not part of a pool/,
    );
    assert.throws(read(edited(), 'other'), /more than one namespace/);
    assert.deepEqual(read([{ kind: 'List', items: edited() }])().ref, { pool: 'workers', namespace: 'cpaas-system' });
  });

  it('never has its password quoted', () => {
    const text = yamlOf(edited({ [`${MACHINE}.adminPassword`]: 'HERE' }));
    for (const written of ['*s3cret', '"s3cret', '<s3cret>', '[s3cret]', '@s3cret', '|s3cret', '!s3cret! x']) {
      assert.throws(
        () => readPoolFile(Buffer.from(text.replace('HERE', written))),
        ({ message }) => !message.includes('s3cret'),
        written,
      );
    }
    const template = { spec: { template: { spec: { adminPassword: 'a"b' } } } };
    assert.equal(hidePasswords('Invalid value: "a\\"b" or a"b', template), 'Invalid value: "[password]" or [password]');
  });

  it('is converted to what the guide would be in v1beta2', () => {
    const converted = edited()
      .slice(2)
      .map((object) => inVersion(object, 'v1beta2'));
    assert.deepEqual(converted, JSON.parse(JSON.stringify(guideExample({ apiVersion: 'v1beta2' }).slice(2))));
    assert.deepEqual(checkPoolObjects([...edited().slice(0, 2), ...converted]).problems, []);
  });
});

describe("changes to Huawei Cloud Stack's objects", () => {
  it('copy a template without what the server and the provider wrote', () => {
    const lastApplied = { 'kubectl.kubernetes.io/last-applied-configuration': '{}' };
    const stored = {
      ...edited({
        [`${MACHINE}.providerID`]: 'p',
        [`${MACHINE}.serverId`]: 's',
        '1.metadata.uid': 'u',
        '1.metadata.annotations': lastApplied,
      })[1],
      status: {},
    };
    const copy = hcs.changeTemplate(withoutServerFields(stored), {
      flavor: 'big',
      rootSize: 200,
      disks: [{ mountPath: '/data', size: 5 }],
    });
    const added = { [`${MACHINE}.dataVolumes.3`]: { mountPath: '/data', size: 5, type: 'SSD', format: 'xfs' } };
    assert.deepEqual(
      copy,
      edited({ [`${MACHINE}.flavorName`]: 'big', [`${MACHINE}.rootVolume.size`]: 200, ...added })[1],
    );
  });

  it("add the kubelet's pull policy at 1.35, and take it away below", () => {
    const patchOf = (bootstrap: Json) => JSON.parse(textAt(bootstrap, 'spec.template.spec.files.0.content') ?? '');
    const before = edited()[2] as Manifest;
    const after = hcs.upgradeBootstrap(before, 'v1.34.1', 'v1.35.0');
    assert.deepEqual(patchOf(after), { ...patchOf(before), imagePullCredentialsVerificationPolicy: 'NeverVerify' });
    assert.deepEqual(patchOf(hcs.upgradeBootstrap(after, 'v1.35.0', 'v1.34.9')), patchOf(before));
    assert.equal(hcs.upgradeBootstrap(before, 'v1.35.0', 'v1.35.1'), before);
  });

  it('give a new entry the subnet and disks of the others, and never move one in use or drop a disk', () => {
    const configPool = { ...edited(withCpaasDisks)[0], status: { usedConfigs: [{ hostname: 'workers-1' }] } };
    const entry = (hostname: string) =>
      hcs.completeEntry({ hostname, networks: [{ ipAddress: '192.0.2.9' }] }, configPool);
    assert.deepEqual(entry('new'), {
      hostname: 'new',
      networks: [{ subnetName: 'workers', ipAddress: '192.0.2.9' }],
      persistentDisks: [cpaas],
    });
    const errorCounts = [entry('workers-1'), entry('workers-2'), { ...entry('workers-2'), persistentDisks: [] }].map(
      (one) => mergeEntries(hcs, configPool, [one]).errors.length,
    );
    assert.deepEqual([errorCounts, mergeEntries(hcs, configPool, [entry('new')]).entries.length], [[1, 0, 1], 4]);
  });
});

describe('the offline pool commands', () => {
  const flags = '--cluster-name lab --kubernetes-version 1.35.0 --image os-v1.35.0 --flavor 0644 --subnet a'.split(' ');
  let dir = '';
  before(() => (dir = mkdtempSync(join(tmpdir(), 'casement-pool-'))));
  after(() => rmSync(dir, { recursive: true }));

  async function validate(text: string | Buffer) {
    writeFileSync(join(dir, 'pool.yaml'), text);
    const { code, stdout } = await casement(undefined, 'validate', join(dir, 'pool.yaml'), '-o', 'json');
    return { code, ...JSON.parse(stdout) };
  }

  it('write a file that validates with no warning, also as PowerShell saves it', async () => {
    const { stdout } = await casement(
      undefined,
      'pool',
      'init',
      'w',
      ...flags,
      '--entry',
      'w-1=192.0.2.1',
      '--entry',
      'w-2=192.0.2.2@b',
    );
    const saved = Buffer.from(`\ufeff${stdout.replaceAll('\n', '\r\n')}`, 'utf16le');
    assert.deepEqual(await validate(saved), { code: 0, hosts: [], problems: [] });
    const { file } = readPoolFile(saved);
    const read = [
      valueAt(file, 'deployment.spec.replicas'),
      valueAt(file, 'template.spec.template.spec.flavorName'),
      valueAt(file, 'configPool.spec.configs.1.networks.0.subnetName'),
    ];
    assert.deepEqual(read, [2, '0644', 'b']);
  });

  it('report problems with object and field, and warnings beside them', async () => {
    const { code, problems, warnings } = await validate(
      yamlOf(edited({ [`${MACHINE}.imageName`]: '<vm-image-name>' })),
    );
    const found = problems.map(({ object, field }) => [object, field]);
    assert.deepEqual(
      [code, found, warnings.length],
      [1, [['HCSMachineTemplate workers', 'spec.template.spec.imageName']], 1],
    );
  });

  it('take flags that give no valid pool for wrong use', async () => {
    const { code, stdout, stderr } = await casement(
      undefined,
      'pool',
      'init',
      'w',
      ...flags,
      '--entry',
      'w-1=192.0.2',
      '--replicas',
      '2',
    );
    assert.deepEqual([code, stdout], [2, '']);
    assert.match(stderr, /ipAddress: must be[^]*too few for 2 replicas/);
  });
});
