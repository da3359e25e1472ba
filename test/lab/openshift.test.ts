import assert from 'node:assert/strict';
import { stringify } from 'yaml';
import { base64 } from '../../lab/cluster/kubeconfig.js';
import type { Machine } from '../../lab/host/index.js';
import { approvesClient, approvesServing } from '../../lab/openshift/controllers/machine-approver.js';
import { planInstance } from '../../lab/openshift/instances.js';
import { POD_NETWORK, type MachineObject } from '../../lab/openshift/resources.js';
import { cniConfig, kubeProxyConfig } from '../../lab/openshift/wmco/network.js';
import { parseKubeProxyConfig } from '../../lab/programs/overlay/kube-proxy-config.js';
import { overlayAddresses } from '../../lab/programs/overlay/win-overlay.js';
import { createSigningRequest } from '../../lab/util/pki.js';

describe("the lab's machine approver", () => {
  const born = '2030-01-01T00:00:00Z';
  const addresses = [
    { type: 'InternalDNS', address: 'win' },
    { type: 'InternalIP', address: '192.0.2.1' },
  ];
  const fresh: MachineObject = { metadata: { name: 'm', creationTimestamp: born }, status: { addresses } };
  const linked: MachineObject = { ...fresh, status: { addresses, nodeRef: { kind: 'Node', name: 'win' } } };
  const account = 'openshift-machine-config-operator';
  const bootstrapper = {
    username: `system:serviceaccount:${account}:node-bootstrapper`,
    groups: ['system:serviceaccounts', `system:serviceaccounts:${account}`, 'system:authenticated'],
    usages: ['digital signature', 'client auth'],
  };

  async function request(spec: object, { node = 'win', hosts = [] as string[], at = born } = {}) {
    const made = await createSigningRequest({ commonName: `system:node:${node}`, organization: 'system:nodes', hosts });
    return {
      metadata: { name: 'csr', creationTimestamp: at },
      spec: { request: base64(made.request), signerName: '', ...spec },
    };
  }

  it("approves only the bootstrapper's timely request for a Machine that has no Node", async () => {
    const good = await request(bootstrapper);
    assert.ok(approvesClient(good, [fresh], []));
    assert.ok(!approvesClient(good, [linked], []));
    assert.ok(!approvesClient(good, [fresh], ['win']));
    assert.ok(!approvesClient(await request(bootstrapper, { node: 'other' }), [fresh], []));
    assert.ok(!approvesClient(await request(bootstrapper, { at: '2030-01-01T02:00:01Z' }), [fresh], []));
    assert.ok(!approvesClient(await request({ ...bootstrapper, username: 'system:bootstrap:abcdef' }), [fresh], []));
  });

  it("approves a serving request only for the Machine's own addresses", async () => {
    const node = {
      username: 'system:node:win',
      groups: ['system:nodes'],
      usages: ['digital signature', 'server auth'],
    };
    const good = await request(node, { hosts: ['win', '192.0.2.1'] });
    assert.ok(approvesServing(good, [linked]));
    assert.ok(!approvesServing(good, [fresh]));
    assert.ok(!approvesServing(await request(node, { hosts: ['win', '192.0.2.2'] }), [linked]));
  });
});

describe("the lab's instances", () => {
  const plan = (platform: Parameters<typeof planInstance>[0], name: string) =>
    planInstance(platform, { metadata: { name } }, 7);
  const long = 'w'.repeat(50);

  for (const [platform, name, ...expected] of [
    ['aws', 'win-abcde', 'EC2AMAZ-LLLLLL7', 'ip-10-0-128-7.ec2.internal', 'Administrator'],
    ['azure', 'win-abcde', 'win-abcde', 'win-abcde', 'capi'],
    ['gcp', 'win-abcde', 'win-abcde', 'win-abcde.c.lab.internal', 'Administrator'],
    ['gcp', long, long.slice(0, 15), long, 'Administrator'],
    ['nutanix', 'win-abcde', 'WIN-TEMPLATE', 'win-abcde', 'Administrator'],
  ] as const) {
    it(`names a Machine of ${name.length} characters on ${platform}`, () => {
      const instance = plan(platform, name);
      assert.ok(!(instance instanceof Error));
      const { hostname, nodeName, username } = instance.profile;
      assert.deepEqual([hostname, nodeName, username], expected);
    });
  }

  it('refuses a long name on Azure', () => assert.ok(plan('azure', long) instanceof Error));
});

describe("the lab's win-overlay", () => {
  const [subnet, managementIp] = ['10.132.2.0/23', '192.0.2.1'];
  const machine = {
    hnsNetworks: () => [{ name: POD_NETWORK, type: 'Overlay', subnet, managementIp }],
    hnsEndpoints: () => [{ ip: '10.132.2.2' }],
  } as unknown as Machine;
  const good = JSON.stringify(cniConfig(subnet, managementIp));

  it("gives out the network's free addresses", () => {
    const all = [...overlayAddresses(machine, JSON.parse(good))];
    assert.deepEqual([all[0], all.at(-1)], ['10.132.2.3', '10.132.3.254']);
  });

  for (const [right, wrong, complaint] of [
    [POD_NETWORK, 'other', /not found/],
    [subnet, '10.132.4.0/23', /not the subnet/],
    [managementIp, '192.0.2.2', /ProviderAddress/],
    ['172.30.0.0/16', '10.96.0.0/16', /OutBoundNAT/],
    ['"needEncap":true', '"needEncap":false', /SDNRoute/],
    ['"apiVersion":2', '"apiVersion":1', /apiVersion 2/],
  ] as const) {
    it(`refuses ${wrong}`, () => {
      assert.throws(() => overlayAddresses(machine, JSON.parse(good.replace(right, wrong))), complaint);
    });
  }
});

describe("the lab's kube-proxy", () => {
  const parse = (change: object, version = 'v1.33.7') =>
    parseKubeProxyConfig(stringify({ ...kubeProxyConfig('win', '10.132.2.0/23', '10.132.2.2'), ...change }), version);

  it('refuses unknown fields and modes', () => {
    assert.throws(() => parse({ winkernel: { sourceVIP: '10.132.2.2' } }), /sourceVIP/);
    assert.throws(() => parse({ mode: 'iptables' }), /mode/);
  });

  it('needs the gate for DSR before 1.33', () => {
    assert.equal(parse({ featureGates: {} }).winkernel.enableDSR, true);
    assert.throws(() => parse({ featureGates: {} }, 'v1.32.4'), /WinDSR/);
  });
});
