import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { ConfigMaps, DaemonSets, PodMonitors, Pods, resource } from '../../clients/kube/resources.js';
import { failInstanceMetadata } from '../../lab/cloud/initialise.js';
import { installMonitoring } from '../../lab/cluster/monitoring.js';
import { visit } from '../../lab/judges/observe.js';
import { installNodeManagerService } from '../../lab/programs/azure/wmco-service.js';
import { nodeManagerLog } from '../../lab/programs/kubelet/node-manager-pod.js';
import { findSite } from '../../lab/programs/listening.js';
import { isReady } from '../../model/kubernetes/objects.js';
import { costOf, FREE } from '../support/costs.js';
import { fleetStatus, hostAt, MINUTES, nodeOf, serviceOn, untilIdle, untilReason } from '../support/engine.js';
import {
  apply,
  eventually,
  isServing,
  listHosts,
  patchFleet,
  untilServing,
  useLab,
  workerWrites,
} from '../support/lab.js';

const NAME = 'cloud-node-manager-windows';
const TAINT = 'node.cloudprovider.kubernetes.io/uninitialized';
const Roles = resource('rbac.authorization.k8s.io/v1', 'Role', 'roles');

describe("Azure's node manager", function () {
  this.timeout(3 * MINUTES);
  const lab = useLab({ platform: 'azure', hosts: [{ containersInstalled: true }] });
  const host = () => hostAt(lab, 0);
  const daemonSets = () => lab.kube.of(DaemonSets, 'casement');
  const podSpec = async () => JSON.parse(JSON.stringify((await daemonSets().get(NAME))?.spec.template.spec));
  const readyPod = async () => (await lab.kube.of(Pods, 'casement').list()).find(isReady);
  const objects = () =>
    Promise.all([DaemonSets, ConfigMaps, PodMonitors].map((kind) => lab.kube.of(kind, 'casement').get(NAME)));
  const fleetProblem = async () => (await fleetStatus(lab)).problems?.[0]?.message;

  it('is awaited by a joining node, whose status says why it has not come', async () => {
    const heal = failInstanceMetadata(host());
    await listHosts(lab, lab.hosts);
    await untilReason(lab, host(), 'WaitingForCloud');
    await eventually('the pod is named', async () =>
      /pod casement\/cloud-node-manager-windows-\w+ is not ready \(CrashLoopBackOff\)/.test(
        (await untilReason(lab, host(), 'WaitingForCloud')).message,
      ),
    );
    const waiting = await nodeOf(lab, host());
    assert.ok(!isServing(waiting) && waiting.spec?.taints?.some(({ key }) => key === TAINT));

    heal();
    await untilServing(lab, lab.hosts);
    const { spec, metadata } = await nodeOf(lab, host());
    const { instanceType, region, zone } = host().profile.cloud ?? {};
    const labels = ['node.kubernetes.io/instance-type', 'topology.kubernetes.io/region', 'topology.kubernetes.io/zone'];
    assert.deepEqual(
      labels.map((label) => metadata.labels?.[label]),
      [instanceType, region, zone],
    );
    assert.match(spec?.providerID ?? '', /^azure:\/\//);
    assert.ok(!spec?.taints?.some(({ key }) => key === TAINT));
    assert.equal(serviceOn(host(), 'cloud-node-manager'), undefined);
  });

  it('opens no port until there is a Prometheus to scrape it', async () => {
    assert.equal(host().machine.allowsInbound(10263), false);
    assert.equal(findSite(host().machine, 10263)?.address, '127.0.0.1');
    await installMonitoring(lab);
    await patchFleet(lab, { node: { labels: { reconciled: 'once' } } });
    const isOpen = () => host().machine.allowsInbound(10263) && findSite(host().machine, 10263)?.address === '';
    await eventually('its port is open', async () => isOpen() && (await objects()).every(Boolean));
  });

  it("runs the image of the cluster's minor version, logs, and serves metrics to its PodMonitor's port", async () => {
    const { minor } = await lab.kube.transport.json<{ minor: string }>({ method: 'GET', path: '/version' });
    const [{ image, ports }] = (await podSpec()).containers;
    assert.match(image, new RegExp(`^mcr.microsoft.com/oss/v2/kubernetes/azure-cloud-node-manager:v1\\.${minor}\\.`));
    assert.match(nodeManagerLog(host()), /win-1/);
    const monitor = JSON.parse(JSON.stringify((await objects())[2]));
    const { containerPort } = ports.find(({ name }) => name === monitor.spec.podMetricsEndpoints[0].port);
    assert.equal((await visit(host(), { port: containerPort, path: '/metrics' })).status, 200);
  });

  it('is restored when it is edited or deleted, and is then left alone', async () => {
    const [wanted, data] = [await podSpec(), (await lab.kube.of(ConfigMaps, 'casement').get(NAME))?.data];
    const edit = {
      nodeSelector: { added: 'by-hand' },
      tolerations: null,
      priorityClassName: 'system-cluster-critical',
    };
    const patch = {
      method: 'PATCH',
      contentType: 'application/merge-patch+json',
      query: { fieldManager: 'kubectl-edit' },
    } as const;
    await lab.kube.transport.json({
      ...patch,
      path: `${daemonSets().path}/${NAME}`,
      body: { spec: { template: { spec: edit } } },
    });
    await lab.kube.of(ConfigMaps, 'casement').delete(NAME);
    await eventually('both are back', async () => {
      assert.deepEqual([await podSpec(), (await lab.kube.of(ConfigMaps, 'casement').get(NAME))?.data], [wanted, data]);
      return true;
    });

    await untilIdle(lab);
    const since = Date.now();
    await patchFleet(lab, { node: { labels: { reconciled: 'again' } } });
    await eventually('it has reconciled', async () => (await nodeOf(lab, host())).metadata.labels?.reconciled);
    assert.deepEqual(
      workerWrites(lab).filter(({ at, name }) => at >= since && name === NAME),
      [],
    );
  });

  it('goes when it is turned off, with no drain', async () => {
    const turnOff = () => patchFleet(lab, { azure: { nodeManager: { enabled: false } } });
    const isGone = async () => (await objects()).every((object) => !object) && !host().machine.allowsInbound(10263);
    assert.deepEqual(await costOf(lab, lab.hosts, turnOff, isGone), FREE);
  });

  it('says which rights are missing, and takes the place of the Windows service only once its pod is ready', async () => {
    await installNodeManagerService(host(), readFileSync(lab.info.env.KUBECONFIG, 'utf8'));
    const role = await lab.kube.of(Roles, 'casement').get('casement-azure');
    await lab.kube.of(Roles, 'casement').delete('casement-azure');
    const image = 'registry.test/azure-cloud-node-manager:v1.34.1';
    await patchFleet(lab, { azure: { nodeManager: { enabled: true, image } } });
    await eventually('it says so', async () => /deploy\/azure\.yaml/.test(await fleetProblem()));
    await eventually('the host has followed', () => host().machine.allowsInbound(10263));
    await untilIdle(lab);
    assert.equal(serviceOn(host(), 'cloud-node-manager')?.state, 'Running');

    const restore = async () => {
      await apply(lab.kube, [{ ...role, metadata: { name: 'casement-azure', namespace: 'casement' } }]);
      await patchFleet(lab, { node: { labels: null } });
    };
    const cost = await costOf(lab, lab.hosts, restore, () => !serviceOn(host(), 'cloud-node-manager'));
    assert.deepEqual(cost, { ...FREE, stopped: ['cloud-node-manager'] });
    assert.equal(JSON.parse(JSON.stringify(await readyPod())).spec.containers[0].image, image);
  });
});
