import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Nodes, resource, WindowsFleets, WindowsHosts } from '../../clients/kube/resources.js';
import { watch } from '../../clients/kube/watch.js';
import { WORKER_USER } from '../../lab/names.js';
import { freePort } from '../../lab/util/ports.js';
import {
  fleetStatus,
  hostAt,
  MINUTES,
  nodeOf,
  recordOf,
  refuse,
  slotHolders,
  stopTimers,
  succeed,
  untilFleetSays,
  untilIdle,
  untilReason,
} from '../support/engine.js';
import {
  apply,
  casement,
  eventually,
  kubectl,
  listHosts,
  patchFleet,
  renewCertificate,
  untilServing,
  useLab,
  workerWrites,
} from '../support/lab.js';

const SLOT_LABEL = 'windowsmachineconfig.openshift.io/upgrading';
const ADMISSION = 'admissionregistration.k8s.io/v1';
const Bindings = resource(ADMISSION, 'ValidatingAdmissionPolicyBinding', 'validatingadmissionpolicybindings');

describe('the status', function () {
  this.timeout(3 * MINUTES);
  const lab = useLab({ hosts: [{ containersInstalled: true }, { containersInstalled: true }], engine: false });
  const [first, second] = [() => hostAt(lab, 0), () => hostAt(lab, 1)];
  let endpoint: string;

  before('join two hosts', async () => {
    endpoint = `127.0.0.1:${await freePort()}`;
    await stopTimers(lab);
    await patchFleet(lab, { ssh: { retryFor: '2s' } });
    await lab.startWorker({ env: { CASEMENT_LISTEN: endpoint } });
    await listHosts(lab, lab.hosts);
    await untilServing(lab, lab.hosts);
  });

  /** The API server refuses those of the worker's writes that match, until the result is called. */
  async function forbid(name: string, resources: string[], matching: string, reason = 'Forbidden') {
    const operations = ['CREATE', 'UPDATE'];
    const rule = { apiGroups: ['*'], apiVersions: ['*'], operations, resources: [...resources, 'namespaces'] };
    const expression = `object.metadata.name != '${name}' && !(request.userInfo.username == '${WORKER_USER}' && ${matching})`;
    const validations = [{ expression, reason, message: 'not today' }];
    const object = (kind: string, spec: object) => ({ apiVersion: ADMISSION, kind, metadata: { name }, spec });
    await apply(lab.kube, [
      object('ValidatingAdmissionPolicy', { matchConstraints: { resourceRules: [rule] }, validations }),
      object('ValidatingAdmissionPolicyBinding', { policyName: name, validationActions: ['Deny'] }),
    ]);
    const probe = () => kubectl(lab, 'create', 'namespace', name, '--dry-run=server');
    await eventually('the policy is in force', async () => /not today/.test((await probe()).stderr));
    return () => lab.kube.of(Bindings).delete(name);
  }

  const readyOf = (status) => status?.conditions?.find(({ type }) => type === 'Ready');
  const untilFleet = (reason: string) =>
    eventually(`the fleet is ${reason}`, async () => {
      const status = await fleetStatus(lab);
      assert.equal(status.reason, reason, JSON.stringify({ ...status, lastGood: undefined }));
      return status;
    });

  /** Waits for the fleet's reason, and then compares every other place with the objects. */
  async function assertAllSay(reason: string, ready: number) {
    await untilIdle(lab);
    const fleet = await untilFleet(reason);
    const [status, rollout, text, metrics] = await Promise.all([
      succeed(lab, 'status'),
      succeed(lab, 'rollout', 'status'),
      casement(lab, 'status'),
      fetch(`http://${endpoint}/metrics`).then((response) => response.text()),
    ]);
    const isConverged = reason === 'Converged';
    assert.deepEqual([status.rollout.reason, rollout.reason], [reason, reason]);
    assert.deepEqual([status.rollout.message, rollout.message], [fleet.message, fleet.message]);
    assert.deepEqual([readyOf(fleet)?.status, fleet.ready], [isConverged ? 'True' : 'False', ready]);
    assert.deepEqual(status.problems, fleet.problems ?? []);
    assert.equal(text.stdout.includes(`${reason}: ${fleet.message}`), !isConverged, text.stdout);
    assert.match(metrics, new RegExp(`^casement_fleet_ready\\{reason="${reason}"\\} ${Number(isConverged)}$`, 'm'));
    assert.equal(status.hosts.filter((row) => row.ready).length, ready);
    for (const row of status.hosts) {
      const stored = (await recordOf(lab, row))?.status;
      const condition = readyOf(stored);
      assert.deepEqual([row.phase, row.reason, row.message], [stored?.phase, stored?.reason, stored?.message]);
      assert.deepEqual([readyOf(row).status, readyOf(row).reason], [condition.status, condition.reason]);
      const value = Number(condition.status === 'True');
      assert.ok(metrics.includes(`casement_host_ready{host="${row.name}",reason="${condition.reason}"} ${value}\n`));
    }
  }

  it('is Ready for kubectl wait once every host serves, and is then not written again', async () => {
    const objects = ['-n', 'casement', 'windowsfleets,windowshosts', '--all'];
    const waited = await kubectl(lab, 'wait', '--for=condition=Ready', '--timeout=20s', ...objects);
    assert.equal(waited.code, 0, waited.stderr);
    await assertAllSay('Converged', 2);
    const since = Date.now();
    // Each of these wakes the reconciler.
    for (const edit of ['1', '2']) {
      await apply(lab.kube, [
        { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'other', namespace: 'casement' }, data: { edit } },
      ]);
      await sleep(1000);
    }
    assert.deepEqual(
      workerWrites(lab).filter(({ at }) => at >= since),
      [],
    );
  });

  it('has stopped being Ready by the time that a drain cordons a node, and stays so while it is cordoned', async () => {
    const stop = new AbortController();
    const versions = { cordoned: Infinity, notReady: Infinity };
    const noteFirst = (key: keyof typeof versions, collection, matches) =>
      watch(collection, {
        signal: stop.signal,
        onError: () => undefined,
        onEvent: ({ object }) => {
          if (object && matches(object)) versions[key] = Math.min(versions[key], object.metadata.resourceVersion);
        },
      });
    const watches = [
      noteFirst('cordoned', lab.kube.of(Nodes), ({ spec }) => spec.unschedulable),
      noteFirst('notReady', lab.kube.of(WindowsFleets, 'casement'), ({ status }) => status.reason !== 'Converged'),
    ];
    try {
      await succeed(lab, 'drain', first().nodeName);
      await assertAllSay('NodesOutOfService', 1);
      assert.ok(versions.notReady < versions.cordoned, JSON.stringify(versions));
    } finally {
      stop.abort();
      await Promise.all(watches);
      await succeed(lab, 'uncordon', first().nodeName);
    }
    await untilFleet('Converged');
  });

  it('shows a refused write to one WindowsHost in the fleet, while the other host is still reconciled', async () => {
    const { address, nodeName } = first();
    const allow = await forbid('host', ['windowshosts/status'], `object.metadata.name == '${address}'`);
    try {
      await kubectl(lab, 'cordon', nodeName);
      await eventually('the fleet names it', async () =>
        (await fleetStatus(lab)).problems?.some(({ host, message }) => host === address && /not today/.test(message)),
      );
      await kubectl(lab, 'cordon', second().nodeName);
      await untilReason(lab, second(), 'Cordoned');
      // Only a run's inspection writes the names.
      const records = lab.kube.of(WindowsHosts, 'casement');
      await records.patch(second().address, { status: { names: null } }, 'status');
      await eventually('a run inspects the other host', async () => (await recordOf(lab, second()))?.status.names);
      const { hosts } = await succeed(lab, 'status', nodeName);
      assert.deepEqual([hosts[0].ready, readyOf(hosts[0]).reason], [false, 'ReconcileFailed']);
    } finally {
      await allow();
      await kubectl(lab, 'uncordon', nodeName, second().nodeName);
    }
    await untilFleet('Converged');
  });

  it('shows a refused Node and a failed approval on their host, and serves the other host', async () => {
    const { nodeName } = first();
    const matching = `(object.kind == 'Node' ? object.metadata.name : object.spec.username).endsWith('${nodeName}')`;
    const allow = await forbid('node', ['nodes', 'certificatesigningrequests/approval'], matching);
    let renewed: Promise<unknown> | undefined;
    try {
      renewed = renewCertificate(first(), 'serving');
      assert.match((await untilReason(lab, first(), 'CertificateApprovalFailed')).message, /not today/);
      await renewCertificate(second(), 'serving');
      await patchFleet(lab, { node: { labels: { tier: 'web' } } });
      await eventually('the other is labelled', async () => (await nodeOf(lab, second())).metadata.labels?.tier);
      await untilFleetSays(lab, /Cannot set the labels and taints of win-1: .*not today/);
      await assertAllSay('CertificateApprovalFailed', 1);
    } finally {
      await allow();
      await renewed;
    }
    await untilFleet('Converged');
  });

  it('shows a Node that cannot be returned to service as a failure of its host', async () => {
    const hasLabel = (object: string) => `'${SLOT_LABEL}' in ${object}.metadata.labels`;
    const matching = `object.kind == 'Node' && ${hasLabel('oldObject')} && !(${hasLabel('object')})`;
    const allow = await forbid('slot', ['nodes'], matching, 'Invalid');
    try {
      await casement(lab, 'drain', first().nodeName);
      assert.match((await untilReason(lab, first(), 'KubernetesApiError')).message, /not today/);
      await untilFleet('HostsNeedAttention');
    } finally {
      await allow();
    }
    const attempt = async () => (await casement(lab, 'uncordon', first().nodeName)).code === 0;
    await eventually('its slot is free', async () => (await attempt()) && (await slotHolders(lab)).length === 0);
    await casement(lab, 'rollout', 'retry');
    await untilFleet('Converged');
  });

  it('goes on beside a WindowsHost that is not valid, and changes nothing of that one', async () => {
    const hosts = lab.kube.of(WindowsHosts, 'casement');
    await hosts.patch(first().address, { spec: { labels: { 'no key': 'x' } } });
    try {
      assert.match((await untilReason(lab, first(), 'InvalidHost')).message, /spec\.labels/);
      await assertAllSay('InvalidHost', 1);
      assert.match(await refuse(lab, 'drain', first().nodeName), /WindowsHost .* is not valid/);
      assert.equal((await succeed(lab, 'upgrade', second().nodeName)).outcome, 'unchanged');
    } finally {
      await hosts.patch(first().address, { spec: { labels: null } });
    }
    await untilFleet('Converged');
  });

  it('does not mark a healthy host as failed for a run that is refused', async () => {
    await refuse(lab, 'replace', first().nodeName);
    const status = (await recordOf(lab, first()))?.status;
    assert.deepEqual([status?.phase, status?.reason, status?.lastFailure], ['Ready', 'Serving', undefined]);
  });

  it("keeps a dead host's failure through its retries and through runs by hand", async () => {
    const stop = new AbortController();
    const shown: string[] = [];
    const watching = watch(lab.kube.of(WindowsHosts, 'casement'), {
      fieldSelector: `metadata.name=${second().address}`,
      signal: stop.signal,
      onError: () => undefined,
      onEvent: ({ object }) => object && shown.push(`${object.status.phase} ${object.status.reason}`),
    });
    try {
      await second().powerOff();
      await untilReason(lab, second(), 'HostUnreachable');
      await refuse(lab, 'upgrade', second().nodeName);
      assert.match(await refuse(lab, 'replace', second().nodeName), /does not belong to a MachineSet/);
    } finally {
      stop.abort();
      await watching;
    }
    const changes = shown.filter((line, index) => line !== shown[index - 1] && line !== 'Ready Serving');
    assert.deepEqual(changes, ['NotReady NodeNotReady', 'Failed HostUnreachable']);
    await succeed(lab, 'uncordon', second().nodeName);
    assert.equal((await recordOf(lab, second()))?.status.reason, 'HostUnreachable');
    // The fleet's reason was the same during that run, so it does not show that the reconciler has seen the run end.
    const isCurrent = async () => (await fleetStatus(lab)).message?.includes('HostUnreachable');
    await eventually('the fleet names the failure again', isCurrent);
    await assertAllSay('HostsNeedAttention', 1);
  });
});
