import assert from 'node:assert/strict';
import { preflight } from '../../../../model/checks/preflight.js';
import type { Observation } from '../../../../model/desired-state/observation.js';
import { belongsTo, labelsAndTaintsPatch } from '../../../../model/kubernetes/node.js';
import { readinessWaitReason } from '../../../../model/verification/readiness.js';
import { desiredConfig, joinedHost, nodeFor } from '../../../support/fixtures.js';

const FLEET = desiredConfig().fleet.spec;
const HOST = joinedHost(1);
const ownedBy = (kind) => ({
  ownerReferences: [{ apiVersion: 'v1', kind, name: 'owner', uid: '1', controller: true }],
});
const pod = (metadata, rest = {}) => ({ metadata: { name: 'p', namespace: 'n', ...metadata }, ...rest });

describe('a Node', () => {
  const joining = {
    metadata: { name: 'win-1' },
    spec: { taints: [{ key: 'casement.dev/joining', effect: 'NoSchedule' as const }] },
  };

  it('loses its joining taint and gains a cordon in one write', () => {
    const patch = labelsAndTaintsPatch(joining, HOST, FLEET);
    assert.deepEqual(patch?.spec, {
      taints: [{ key: 'os', value: 'Windows', effect: 'NoSchedule' }],
      unschedulable: true,
    });
  });

  it("is not a host's for its name alone", () => {
    assert.deepEqual(
      [joining, nodeFor(HOST)].map((node) => belongsTo(node, HOST)),
      [true, true],
    );
    assert.deepEqual(
      [{ metadata: { name: 'win-1' } }, nodeFor(joinedHost(2))].map((node) => belongsTo(node, HOST)),
      [false, false],
    );
  });

  it('is not ready on a report from before the restart, or at another version', () => {
    const reason = (expected) =>
      readinessWaitReason(nodeFor(HOST), [], { kubernetesVersion: '1.34.3', ...expected })?.reason;
    assert.equal(reason({ kubeletStartedAt: Date.parse('2030-01-01T00:00:10.5Z') }), undefined);
    assert.equal(reason({ kubeletStartedAt: Date.parse('2030-01-01T00:00:11Z') }), 'WaitingForKubelet');
    assert.equal(reason({ kubernetesVersion: 'v1.35.0' }), 'WaitingForKubelet');
  });

  it('takes no pod for ready that started before its containers were ended, and misses one that has gone', () => {
    const containerStatuses = [{ state: { running: { startedAt: '2030-01-01T00:00:10Z' } } }];
    const ready = pod(ownedBy('DaemonSet'), {
      status: { conditions: [{ type: 'Ready', status: 'True' }], containerStatuses },
    });
    const waits = (pods, ended) =>
      !!readinessWaitReason(nodeFor(HOST), pods, {
        kubernetesVersion: 'v1.34.3',
        daemonSets: ['n/owner'],
        containersEndedAt: Date.parse(ended),
      });
    assert.deepEqual([waits([ready], '2030-01-01T00:00:10.9Z'), waits([ready], '2030-01-01T00:00:11Z')], [false, true]);
    assert.ok(waits([], '2030-01-01'));
  });

  it('waits for its hostProcess DaemonSets when new, and later for those that were ready', () => {
    const unready = (hostProcess) => [
      pod(ownedBy('DaemonSet'), { spec: { securityContext: { windowsOptions: { hostProcess } } } }),
    ];
    const waits = (pods, daemonSets?) =>
      !!readinessWaitReason(nodeFor(HOST), pods, { kubernetesVersion: 'v1.34.3', daemonSets });
    assert.deepEqual([waits(unready(true)), waits(unready(false))], [true, false]);
    assert.deepEqual([waits(unready(true), []), waits(unready(false), ['n/owner'])], [false, true]);
  });
});

describe('preflight', () => {
  const FACTS = {
    hostname: 'WIN-1',
    dnsSuffix: 'Corp.Example',
    build: 20348,
    isServer: true,
    isAmd64: true,
    services: [],
  };
  function check({
    addresses = ['192.0.2.1', '192.0.2.2'],
    reachedAt = '192.0.2.2',
    manifest = null,
    host = HOST,
    ...facts
  }) {
    const observed = { facts: { ...FACTS, freeBytes: 2 ** 40, now: '1970-01-01', addresses, ...facts }, manifest };
    return preflight({ host, observed: observed as unknown as Observation, reachedAt, clusterId: 'ours', now: 0 });
  }

  it('takes the names from the host, in lower case, and the address at which it was reached', () => {
    const addresses = ['192.0.2.1', '192.0.2.2'];
    assert.deepEqual(check({}), {
      nodeName: 'win-1',
      nodeIP: '192.0.2.2',
      names: ['win-1', 'win-1.corp.example'],
      addresses,
    });
  });

  it("keeps a Node's address when DNS answers with the host's other one", () => {
    assert.equal(check({ host: joinedHost(1, { status: { nodeIP: '192.0.2.1' } }) }).nodeIP, '192.0.2.1');
  });

  it('behind NAT takes the only address, and asks when there are several', () => {
    assert.equal(check({ reachedAt: '198.51.100.1', addresses: ['192.0.2.1'] }).nodeIP, '192.0.2.1');
    assert.throws(() => check({ reachedAt: '198.51.100.1' }), /add nodeIP= to its entry/);
  });

  it('refuses a name that no Node can have, and a nodeIP that the host does not have', () => {
    assert.throws(() => check({ hostname: 'WIN_BAD' }), {
      reason: 'PreflightFailed',
      message: /win_bad cannot name a Node/,
    });
    assert.throws(() => check({ host: joinedHost(1, { spec: { nodeIP: '192.0.2.99' } }) }), {
      reason: 'PreflightFailed',
      message: /nodeIP=192\.0\.2\.99 is not one of its addresses/,
    });
  });

  it("refuses desktop Windows, Arm, and another cluster's node", () => {
    assert.throws(
      () => check({ isServer: false, isAmd64: false }),
      /Windows Server is required; and its processor is not x64/,
    );
    const manifest = { cluster: { id: 'theirs', name: 'east' }, nodeName: 'win-1' };
    assert.throws(() => check({ manifest } as object), { reason: 'OtherCluster', message: /another cluster \(east\)/ });
  });
});
