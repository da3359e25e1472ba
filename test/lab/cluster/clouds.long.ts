import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { parse, stringify } from 'yaml';
import * as kinds from '../../../clients/kube/resources.js';
import { CLOUD_TAINT, failInstanceMetadata, PROVIDED_NODE_IP } from '../../../lab/cloud/initialise.js';
import { cloudFacts } from '../../../lab/cloud/platforms.js';
import { workerToken } from '../../../lab/cluster/install.js';
import { base64, certificateUser, kubeconfigText } from '../../../lab/cluster/kubeconfig.js';
import { installMonitoring } from '../../../lab/cluster/monitoring.js';
import { visit } from '../../../lab/judges/observe.js';
import { installNodeManagerService } from '../../../lab/programs/azure/wmco-service.js';
import { nodeManagerLog } from '../../../lab/programs/kubelet/node-manager-pod.js';
import { passesProbes } from '../../../lab/programs/kubelet/probes.js';
import { findSite } from '../../../lab/programs/listening.js';
import { createSigningRequest } from '../../../lab/util/pki.js';
import { isReady } from '../../../model/kubernetes/objects.js';
import * as node from '../../support/hand-made-node.js';
import { apply, eventually, RELEASES, useLab, type LabHost } from '../../support/lab.js';

const RBAC = 'rbac.authorization.k8s.io';
const ACCOUNT_FOLDER = 'C:\\var\\run\\secrets\\kubernetes.io\\serviceaccount';
const WAIT_MS = 20_000;

describe("the lab's clouds, with nodes made by hand", function () {
  this.timeout(60_000);
  const onAzure = (hostname: string) => ({ hostname, containersInstalled: true, cloud: cloudFacts('azure', hostname) });
  const hosts = [{ containersInstalled: true }, onAzure('with-pod'), onAzure('with-service')];
  const lab = useLab({ platform: 'aws', hosts, engine: false, podNetwork: false });
  const admin = () => readFileSync(lab.info.env.KUBECONFIG, 'utf8');
  const get = (path: string): Promise<ReturnType<typeof JSON.parse>> =>
    lab.kube.transport.json({ method: 'GET', path });
  const nodeOf = (host: LabHost) => get(`/api/v1/nodes/${host.nodeName}`);
  const isTainted = async (host: LabHost) => JSON.stringify((await nodeOf(host)).spec).includes(CLOUD_TAINT.key);
  const untilInitialised = (host: LabHost) =>
    eventually('the taint is gone', async () => !(await isTainted(host)), WAIT_MS);
  let aws: LabHost, withPod: LabHost, withService: LabHost;

  function kubeconfigOf(user: Record<string, string>) {
    const [{ cluster }] = parse(admin()).clusters;
    const ca = Buffer.from(cluster['certificate-authority-data'], 'base64').toString();
    return kubeconfigText({ server: cluster.server, ca }, user);
  }

  async function nodeUser({ nodeName: name }: LabHost) {
    const { request, key } = await createSigningRequest({
      commonName: `system:node:${name}`,
      organization: 'system:nodes',
    });
    const requests = lab.kube.of(kinds.CertificateSigningRequests);
    const signerName = 'kubernetes.io/kube-apiserver-client-kubelet';
    const spec = { request: base64(request), signerName, usages: ['digital signature', 'client auth'] };
    await requests.create({ metadata: { name }, spec });
    await requests.patch(name, { status: { conditions: [{ type: 'Approved', status: 'True' }] } }, 'approval');
    const issued = await eventually('it is signed', async () => (await requests.get(name))?.status?.certificate);
    return certificateUser({ cert: Buffer.from(issued, 'base64').toString(), key });
  }

  async function join(host: LabHost, flags: string[], config = {}) {
    node.writeNodeFiles(host.machine, RELEASES.current);
    host.machine.writeFile(node.KUBELET_CONFIG, stringify({ ...node.WINDOWS_KUBELET_CONFIG, ...config }));
    host.machine.writeFile('C:\\k\\kubeconfig', kubeconfigOf(await nodeUser(host)));
    node.createNodeServices(host, ['--kubeconfig=C:\\k\\kubeconfig', '--cloud-provider=external', ...flags]);
    await host.startService('kubelet');
    return eventually('the Node exists', () => nodeOf(host), WAIT_MS);
  }

  before(() => {
    [aws, withPod, withService] = lab.hosts as [LabHost, LabHost, LabHost];
  });

  it('puts the ECR provider in the releases on AWS', async () => {
    const { spec } = await get(`/apis/casement.dev/v1alpha1/namespaces/casement/windowsreleases/${RELEASES.next.name}`);
    assert.equal(spec.artifacts.at(-1).name, 'ecr-credential-provider');
  });

  it('installs the monitoring kinds on demand', async () => {
    const monitors = () => get('/apis/monitoring.coreos.com/v1/podmonitors');
    await assert.rejects(monitors(), { code: 404 });
    await installMonitoring(lab);
    assert.deepEqual((await monitors()).items, []);
  });

  it('has a cloud controller that initialises a tainted Node once it finds the instance', async () => {
    const heal = failInstanceMetadata(aws);
    const { status } = await join(aws, [], { maxPods: 250, systemReserved: { cpu: '500m', memory: '2Gi' } });
    assert.deepEqual([await isTainted(aws), status.addresses], [true, undefined]);
    assert.deepEqual(status.allocatable, {
      cpu: '3500m',
      memory: '13836Mi',
      'ephemeral-storage': '77309411328',
      pods: '250',
    });
    heal();
    await eventually('it has addresses', async () => (await nodeOf(aws)).status.addresses, WAIT_MS);
    const { metadata, spec, status: later } = await nodeOf(aws);
    assert.equal(await isTainted(aws), false);
    assert.match(spec.providerID, /^aws:\/\/\/us-east-1a\/i-\w{17}$/);
    assert.equal(metadata.labels['topology.kubernetes.io/region'], 'us-east-1');
    assert.deepEqual(later.addresses[0], { type: 'InternalIP', address: aws.address });
  });

  it("runs Azure's node manager as a Windows service", async () => {
    const { metadata } = await join(withService, [`--node-ip=${withService.address}`]);
    assert.deepEqual(
      [await isTainted(withService), metadata.annotations[PROVIDED_NODE_IP]],
      [true, withService.address],
    );
    await installNodeManagerService(withService, admin());
    await untilInitialised(withService);
    assert.match((await nodeOf(withService)).spec.providerID, /^azure:\/\/\/subscriptions\/.*\/with-service$/);
  });

  describe("Azure's node manager in a pod", () => {
    const pods = () => lab.kube.of(kinds.Pods, 'default');
    const probe = { scheme: 'HTTPS', port: 'https', path: '/healthz' };
    const args = ['--node-name=$(NODE)', '--kubeconfig=C:\\config\\kubeconfig', '--secure-port=10263'];
    const status = async () => (await get('/api/v1/namespaces/default/pods/manager')).status.containerStatuses[0];
    const untilLogged = (line: RegExp) =>
      eventually(`it logs ${line}`, () => line.test(nodeManagerLog(withPod)), WAIT_MS);

    async function run(container: object = {}) {
      await pods().delete('manager', { gracePeriodSeconds: 0 });
      await eventually('the last one has ended', () => nodeManagerLog(withPod) === '', WAIT_MS);
      const manager = {
        name: 'manager',
        image: 'registry.invalid/azure-cloud-node-manager:v1.34.9',
        command: ['%CONTAINER_SANDBOX_MOUNT_POINT%/cloud-node-manager.exe'],
        args,
        env: [{ name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } }],
        ports: [{ name: 'https', containerPort: 10263 }],
        readinessProbe: { httpGet: probe },
        volumeMounts: [{ name: 'config', mountPath: '/config' }],
      };
      const spec = {
        nodeName: withPod.nodeName,
        hostNetwork: true,
        securityContext: { windowsOptions: { hostProcess: true, runAsUserName: 'NT AUTHORITY\\SYSTEM' } },
        containers: [{ ...manager, ...container }],
        volumes: [
          { name: 'config', configMap: { name: 'manager' } },
          { name: 'cloud', secret: { secretName: 'absent', optional: true } },
        ],
      };
      await pods().create({ metadata: { name: 'manager' }, spec });
    }

    function grant(name: string, rules: object[]) {
      const subjects = [{ kind: 'ServiceAccount', namespace: 'default', name: 'default' }];
      const common = { apiVersion: `${RBAC}/v1`, metadata: { name } };
      return apply(lab.kube, [
        { ...common, kind: 'ClusterRole', rules },
        { ...common, kind: 'ClusterRoleBinding', subjects, roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name } },
      ]);
    }

    before(() => join(withPod, [`--node-ip=${withPod.address}`]));

    it('waits for its ConfigMap, and then crashes for want of the right to delegate authentication', async () => {
      await run();
      await eventually(
        'it waits',
        async () => /configmap "manager" not found/.test((await status()).state.waiting.message),
        WAIT_MS,
      );
      const kubeconfig = kubeconfigOf({ tokenFile: `${ACCOUNT_FOLDER}\\token` });
      await lab.kube.of(kinds.ConfigMaps, 'default').create({ metadata: { name: 'manager' }, data: { kubeconfig } });
      await untilLogged(/unable to load configmap.*403.*serviceaccount:default:default/);
      await eventually(
        'it backs off',
        async () => (await status()).state.waiting.reason === 'CrashLoopBackOff',
        WAIT_MS,
      );
    });

    it('is Ready, but initialises nothing, with no right to nodes', async () => {
      await grant('delegating', [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get'] }]);
      await untilLogged(/cannot list resource "nodes"/);
      await eventually('the pod is Ready', async () => isReady(await pods().get('manager')), WAIT_MS);
      assert.equal(await isTainted(withPod), true);
      await assert.rejects(visit(withPod, { port: 10263, path: '/healthz' }), { code: 'ECONNRESET' });
    });

    const mistakes: [string, object, RegExp][] = [
      ["the image's own entry point", { command: undefined }, /failed to find executable/],
      ['an unknown flag', { args: ['--logtostderr'] }, /unknown flag/],
      ['the Service IP before kube-proxy', { args: [] }, /10\.96\.0\.1:443/],
    ];
    for (const [what, container, reason] of mistakes) {
      it(`fails with ${what}`, async () => {
        await run(container);
        await untilLogged(reason);
      });
    }

    it('crashes while the metadata fails, and then initialises the Node', async () => {
      const verbs = ['get', 'list', 'watch', 'update', 'patch'];
      const heal = failInstanceMetadata(withPod);
      await run();
      await grant('initialising', [{ apiGroups: [''], resources: ['nodes', 'nodes/status'], verbs }]);
      await untilLogged(/failure of getting instance metadata/);
      assert.equal(await isTainted(withPod), true);
      heal();
      await untilInitialised(withPod);
      assert.equal((await nodeOf(withPod)).metadata.labels['topology.kubernetes.io/zone'], 'eastus-1');
    });

    it('serves metrics only once it may review tokens and access', async () => {
      const metrics = async (token: string) => {
        const request = { url: '/metrics', headers: { authorization: `Bearer ${token}` } };
        return (await findSite(withPod.machine, 10263)?.answer(request))?.status;
      };
      const request = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec: {} };
      const accounts = lab.kube.of(kinds.ServiceAccounts, 'default');
      const { token } = (await accounts.post<{ status: { token: string } }>('default', 'token', request)).status;
      assert.equal(await metrics(token), 401);
      await grant('reviewing', [
        { apiGroups: ['*'], resources: ['tokenreviews', 'subjectaccessreviews'], verbs: ['create'] },
        { nonResourceURLs: ['/metrics'], verbs: ['get'] },
      ]);
      await eventually('it serves them', async () => (await metrics(token)) === 200, WAIT_MS);
      assert.equal(await metrics(await workerToken(lab.kube)), 403);
    });

    it('passes only a probe that it would answer', async () => {
      await eventually(
        'it has restarted and is Ready',
        async () => (await status()).ready && (await status()).restartCount > 0,
        WAIT_MS,
      );
      const passes = (change: object) => {
        const ports = [{ name: 'https', containerPort: 10263 }];
        return passesProbes(
          withPod.machine,
          { name: '', image: '', ports, livenessProbe: { httpGet: { ...probe, ...change } } },
          withPod.address,
        );
      };
      const changes = [
        { host: 'localhost' },
        { scheme: 'HTTP' },
        { port: 10264 },
        { path: '/readyz' },
        { path: '/metrics' },
        { host: aws.address },
      ];
      assert.deepEqual(await Promise.all(changes.map(passes)), [true, false, false, false, false, false]);
    });
  });
});
