import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse, stringify } from 'yaml';
import { Kube } from '../../../clients/kube/client.js';
import * as kinds from '../../../clients/kube/resources.js';
import { kubeconfigText } from '../../../lab/cluster/kubeconfig.js';
import { isReady, readyCondition } from '../../../model/kubernetes/objects.js';
import * as node from '../../support/hand-made-node.js';
import {
  casement,
  deployWorkload,
  eventually,
  hostLog,
  IMAGES,
  judge,
  kubectl,
  leftovers,
  readyPods,
  RELEASES,
  renewCertificate,
  temporal,
  untilServing,
  useLab,
  workerWrites,
  workload,
  type LabHost,
} from '../../support/lab.js';

const BOOTSTRAP = 'C:\\k\\bootstrap-kubeconfig';
const MANIFEST = 'C:\\k\\manifests\\static.yaml';
const CLIENT_PEM = 'C:\\var\\lib\\kubelet\\pki\\kubelet-client-current.pem';
const SERVING_PEM = 'C:\\var\\lib\\kubelet\\pki\\kubelet-server-current.pem';

describe('a lab host made into a node by hand', function () {
  this.timeout(90_000);
  const profile = { hostname: 'WIN-1', containersInstalled: true, otherAddresses: ['192.0.2.7'] };
  const lab = useLab({ hosts: [profile], engine: false });
  const web = workload({ replicas: 2, stopSeconds: 2 });
  let host: LabHost;

  const getNode = () => lab.kube.of(kinds.Nodes).get('win-1');
  const programs = () => host.machine.processes().filter(({ path }) => path.startsWith('C:\\k\\'));
  const requests = () => lab.kube.of(kinds.CertificateSigningRequests).list();
  const pendingRequest = () =>
    eventually('a request is pending', async () => (await requests()).find(({ status }) => !status?.conditions));

  async function decide(verb: 'approve' | 'deny') {
    const request = await pendingRequest();
    assert.equal((await kubectl(lab, 'certificate', verb, request.metadata.name)).code, 0);
    return request.spec;
  }

  before(async () => {
    assert.ok(lab.hosts[0]);
    host = lab.hosts[0];
    const { machine } = host;
    const clusterInfo = await lab.kube.of(kinds.ConfigMaps, 'kube-public').get('cluster-info');
    const [{ cluster }] = parse(clusterInfo?.data?.kubeconfig ?? '').clusters;
    const ca = Buffer.from(cluster['certificate-authority-data'], 'base64').toString();
    const token = (await kubectl(lab, 'create', 'token', 'casement-bootstrap', '-n', 'casement')).stdout.trim();
    const config = {
      ...node.WINDOWS_KUBELET_CONFIG,
      authentication: { x509: { clientCAFile: 'C:\\k\\ca.crt' } },
      rotateCertificates: true,
      serverTLSBootstrap: true,
      staticPodPath: 'manifests',
      registerWithTaints: [{ key: 'os', value: 'Windows', effect: 'NoSchedule' }],
    };
    node.writeNodeFiles(machine, RELEASES.current);
    machine.writeFile('C:\\k\\ca.crt', ca);
    machine.writeFile(node.KUBELET_CONFIG, stringify(config));
    machine.writeFile(BOOTSTRAP, kubeconfigText({ server: cluster.server, ca }, { token }));
    const flags = ['--kubeconfig=C:\\k\\kubeconfig', `--bootstrap-kubeconfig=${BOOTSTRAP}`, '--node-labels=team=a'];
    node.createNodeServices(host, flags);
  });

  it("gives the worker only the shipped RBAC, and records the worker's writes", async () => {
    const worker = Kube.load(lab.info.workerEnv.KUBECONFIG);
    try {
      assert.equal((await worker.of(kinds.WindowsReleases, 'casement').list()).length, 3);
      await assert.rejects(worker.of(kinds.Secrets, 'kube-system').list(), { code: 403 });
      await assert.rejects(worker.of(kinds.ConfigMaps, 'default').delete('any'), { code: 403 });
    } finally {
      worker.close();
    }
    const write = await eventually('the write is in the audit log', () => workerWrites(lab)[0]);
    assert.deepEqual(
      [write.verb, write.resource, write.code, workerWrites(lab).length],
      ['delete', 'configmaps', 403, 1],
    );
  });

  it('has a Temporal that answers', async () => {
    assert.match((await temporal(lab, 'operator', 'cluster', 'health')).stdout, /SERVING/);
  });

  it('asks again after a refusal, and registers only once its request is approved', async () => {
    await host.startService('kubelet');
    await decide('deny');
    await pendingRequest();
    assert.equal(await getNode(), undefined);

    const { username, usages } = await decide('approve');
    assert.equal(username, 'system:serviceaccount:casement:casement-bootstrap');
    assert.deepEqual(usages, ['digital signature', 'client auth']);
    const { metadata, spec, status } = await eventually('the Node exists', getNode);
    assert.deepEqual([metadata.labels?.team, metadata.labels?.['kubernetes.io/os']], ['a', 'windows']);
    assert.ok(spec?.taints?.some(({ key }) => key === 'os'));
    assert.deepEqual(status?.addresses?.[0], { type: 'InternalIP', address: '192.0.2.7' });
    assert.equal(status.nodeInfo?.containerRuntimeVersion, 'containerd://1.7.29');
  });

  it('asks for a serving certificate as its node', async () => {
    const { username, signerName } = await decide('approve');
    assert.deepEqual([username, signerName], ['system:node:win-1', 'kubernetes.io/kubelet-serving']);
    const pem = await eventually('it is stored', () => node.readText(host.machine, SERVING_PEM));
    assert.equal(new X509Certificate(pem).subjectAltName, 'DNS:win-1, IP Address:192.0.2.7');
  });

  it('turns Ready through the CNI pod, and runs a workload', async () => {
    await untilServing(lab, [host], 'v1.33.7');
    await deployWorkload(lab, web);
    await eventually('the pods are ready', async () => (await readyPods(lab, web)).length === 2);
    assert.ok(existsSync(host.machine.realPath('C:\\opt\\cni\\bin\\calico.exe')));
    assert.equal(leftovers(host).filter((leftover) => leftover.startsWith('container ')).length, 4);
  });

  it('gives an evicted pod the time that its preStop hook takes', async () => {
    const pods = lab.kube.of(kinds.Pods, web.namespace);
    const name = (await readyPods(lab, web))[0]?.metadata.name ?? '';
    const evict = () => pods.post(name, 'eviction', { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } });
    await eventually('the budget allows it', evict);
    const evicted = Date.now();
    await eventually('the pod is gone', async () => !(await pods.get(name)), 15_000);
    assert.ok(Date.now() - evicted > 1500);
  });

  it('mirrors a static pod for as long as its manifest is there', async () => {
    const pods = lab.kube.of(kinds.Pods, 'default');
    const spec = { containers: [{ name: 'main', image: IMAGES.web }] };
    host.machine.writeFile(MANIFEST, stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'static' }, spec }));
    await eventually('the mirror is ready', async () => isReady(await pods.get('static-win-1')));
    const first = await pods.get('static-win-1');
    await pods.delete('static-win-1');
    await eventually('it is back', async () => {
      const again = await pods.get('static-win-1');
      return again && again.metadata.uid !== first?.metadata.uid;
    });
    rmSync(host.machine.realPath(MANIFEST));
    await eventually('the mirror is gone', async () => !(await pods.get('static-win-1')));
  });

  for (const [kind, file] of [['client', CLIENT_PEM] as const, ['serving', SERVING_PEM] as const]) {
    it(`renews its ${kind} certificate on request`, async () => {
      const before = node.readText(host.machine, file);
      const [{ username }] = await Promise.all([decide('approve'), renewCertificate(host, kind)]);
      assert.equal(username, 'system:node:win-1');
      assert.notEqual(node.readText(host.machine, file), before);
    });
  }

  it("keeps the shim's file locked after containerd has stopped", async () => {
    assert.equal(
      (await casement(lab, 'lab', 'fault', '--dir', lab.dir, 'win-1', 'stop-service', 'containerd')).code,
      0,
    );
    assert.deepEqual(
      hostLog(host)
        .map((entry) => ({ ...entry, at: 0 }))
        .at(-1),
      { kind: 'service', name: 'containerd', state: 'Stopped', at: 0 },
    );
    await eventually('only shims run', () => programs().every(({ path }) => path === node.SHIM));
    assert.throws(() => host.machine.writeFile(node.SHIM, ''), /being used by another process/);
  });

  it('restarts on a new version without its token or a new request', async () => {
    const { length } = await requests();
    rmSync(host.machine.realPath(BOOTSTRAP));
    for (const shim of programs()) shim.kill();
    const config = readFileSync(host.machine.realPath(node.KUBELET_CONFIG));
    node.writeNodeFiles(host.machine, RELEASES.next);
    host.machine.writeFile(node.KUBELET_CONFIG, config);
    await host.startService('kubelet');
    await untilServing(lab, [host], 'v1.34.3');
    assert.equal((await requests()).length, length);
  });

  it('turns Unknown without power, which the judge sees, and recovers with it', async () => {
    const rollout = await judge(lab, { maxUnavailable: 0, budget: web });
    await host.powerOff();
    const isUnknown = async () => (await lab.kube.of(kinds.Nodes).list()).map(readyCondition)[0]?.status === 'Unknown';
    await eventually('the Node is Unknown', isUnknown, 20_000);
    await eventually('the judge has seen both breaches', () => rollout.verdict().breaches.length === 2);
    assert.deepEqual(rollout.verdict().outages, ['win-1']);

    await host.powerOn();
    await untilServing(lab, [host]);
    await eventually('the pods are ready again', async () => (await readyPods(lab, web)).length === 2);
  });

  it('does not bring a deleted Node back until the kubelet restarts', async () => {
    await lab.kube.of(kinds.Nodes).delete('win-1');
    await eventually('the kubelet has noticed', () =>
      node.readText(host.machine, node.KUBELET_LOG).includes('not found'),
    );
    await sleep(1000);
    assert.equal(await getNode(), undefined);

    await host.stopService('kubelet');
    await host.startService('kubelet');
    await untilServing(lab, [host]);
  });
});
