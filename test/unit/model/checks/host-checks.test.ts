import assert from 'node:assert/strict';
import {
  drainResult,
  networkResults,
  routeResult,
  runtimeResult,
  skewResult,
} from '../../../../model/checks/host-checks.js';
import type { Pod, PodDisruptionBudget as Budget } from '../../../../model/kubernetes/objects.js';

const hostProcess = (name: string, is = true) => ({
  metadata: { namespace: 'x', name },
  spec: { template: { spec: { securityContext: { windowsOptions: { hostProcess: is } } } } },
});

describe('the rules of casement check', () => {
  it('want a CNI and kube-proxy for Windows', () => {
    const outcomes = (...names: string[]) =>
      networkResults([hostProcess('calico-node', false), ...names.map((name) => hostProcess(name))])
        .map(({ outcome }) => outcome)
        .join();
    assert.equal(outcomes('calico-node-windows', 'kube-proxy-windows'), 'ok,ok');
    assert.equal(outcomes('kube-proxy-windows', 'cloud-node-manager-windows'), 'failed,ok');
    assert.equal(outcomes('calico-node-windows'), 'ok,failed');
    assert.equal(outcomes('antrea-agent-windows'), 'ok,ok');
    assert.equal(outcomes('windows-exporter'), 'warning,failed');
  });

  it('foresee a blocked drain as the Eviction API would', () => {
    const policy = { timeout: '1m', evictUnmanaged: false, ignoreBudgets: false };
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', uid: '1', controller: true }];
    const pod = (ready: string, phase = 'Running'): Pod => ({
      metadata: { namespace: 'shop', name: 'web', ownerReferences },
      status: { phase, conditions: [{ type: 'Ready', status: ready }] },
    });
    const budget = (status: Budget['status'], spec = {}, name = 'web'): Budget => ({
      metadata: { namespace: 'shop', name },
      spec: { selector: {}, ...spec },
      status,
    });
    const blocks = (one: Pod, budgets: Budget[], more = {}) =>
      drainResult(
        { pods: [one], daemonSets: [], ready: true, now: Date.parse('2030-01-01'), policy: { ...policy, ...more } },
        budgets,
      ).outcome === 'failed';
    const [spent, roomy] = [{ currentHealthy: 1, desiredHealthy: 2 }, { disruptionsAllowed: 1 }];
    assert.ok(blocks(pod('True'), [budget(spent)]));
    assert.ok(blocks(pod('False'), [budget(spent)]));
    assert.ok(blocks(pod('True'), [budget(roomy), budget(roomy, {}, 'second')]));
    assert.ok(blocks({ metadata: { name: 'bare' } }, []));
    assert.ok(blocks({ metadata: { name: 'stuck', deletionTimestamp: '2029-12-31T23:59:59Z' } }, []));
    assert.ok(!blocks({ metadata: { name: 'ending', deletionTimestamp: '2030-01-01T00:00:01Z' } }, []));
    assert.ok(!blocks(pod('True'), [budget(roomy)]));
    assert.ok(!blocks(pod('True'), [budget(spent)], { ignoreBudgets: true }));
    assert.ok(!blocks(pod('False', 'Pending'), [budget(spent)]));
    assert.ok(!blocks(pod('False'), [budget(spent, { unhealthyPodEvictionPolicy: 'AlwaysAllow' })]));
    assert.ok(!blocks(pod('False'), [budget({ currentHealthy: 2, desiredHealthy: 2 })]));
  });

  it("tell another containerd from Casement's, and only doubt a route that a proxy may carry", () => {
    const readiness = (...runtimes: string[]) => ({ runtimes, restartReasons: [], reachesApi: false });
    assert.equal(runtimeResult(readiness('c:\\K\\containerd\\containerd.exe')).outcome, 'ok');
    assert.equal(runtimeResult(readiness('C:\\Program Files\\Docker\\containerd.exe')).outcome, 'failed');
    assert.equal(routeResult(readiness(), 'api:6443', true).outcome, 'warning');
  });

  it('refuse a kubelet that is ahead of the API server', () => {
    const { outcome, message } = skewResult({ name: 'next', kubernetesVersion: 'v1.35.0' }, 'v1.34.2');
    assert.equal(outcome, 'failed');
    assert.match(message, /kubelet 1\.35\.0.*supports 1\.31 to 1\.34/);
  });
});
