import assert from 'node:assert/strict';
import { Nodes, Secrets } from '../../../clients/kube/resources.js';
import { findCondition, readReports } from '../../../lab/pools/controllers/status.js';
import { deploymentStrategy } from '../../../lab/pools/fields.js';
import type { ApiVersion } from '../../../lab/pools/kinds.js';
import type { PoolObject } from '../../../lab/pools/objects.js';
import { apply, deployWorkload, eventually, judge, readyPods, useLab, workload } from '../../support/lab.js';
import * as pools from '../../support/pools.js';

const { current, next } = pools.POOL_VERSIONS;

/** One lab a run. CASEMENT_LAB_POOLS=v1beta1 tries the other version, in a separate management cluster. */
const apiVersion = (process.env.CASEMENT_LAB_POOLS ?? 'v1beta2') as ApiVersion;
const isOld = apiVersion === 'v1beta1';

describe(`the lab's machine pools, in ${apiVersion}`, () => {
  const lab = useLab({ hosts: 0, engine: false, pools: { apiVersion, separateManagement: isOld } });
  const objects = () => pools.poolObjects(lab);
  const machines = () => pools.machinesOfPool(lab, 'workers');
  const change = (spec: object) => objects().deployments.patch('workers', { spec });
  const by = (strategy: object) => (isOld ? { strategy } : { rollout: { strategy } });
  const conditionIn = (object: PoolObject | undefined, type: string) =>
    object && findCondition(readReports(apiVersion, object).modern, type);
  const addresses = async () =>
    (await lab.kube.of(Nodes).list()).map(({ status }) => status?.addresses?.map(({ address }) => address));
  const untilSaid = (type: string, words: RegExp) =>
    eventually(`a Machine's ${type} says ${String(words)}`, async () =>
      (await machines()).find((machine) => words.test(conditionIn(machine, type)?.message ?? '')),
    );

  async function useImage(name: string, imageVersion: string, version: string, more: object = {}) {
    const [, template] = pools.guideExample({ version: imageVersion });
    await apply(lab.management, [{ ...template, metadata: { ...template.metadata, name } }]);
    const { metadata } = await change({ ...more, template: { spec: { version, infrastructureRef: { name } } } });
    const isSeen = async () =>
      (await objects().deployments.get('workers'))?.status?.observedGeneration === metadata.generation;
    await eventually('the change is observed', isSeen);
  }

  it("defaults and checks the guide's example, and brings up its nodes", async () => {
    await pools.createPool(lab, { replicas: 2 });
    const deployment = await objects().deployments.get('workers');
    assert.equal(deployment?.spec.selector.matchLabels?.['cluster.x-k8s.io/deployment-name'], 'workers');
    assert.equal(deployment.spec.template.spec.nodeDrainTimeout, isOld ? '1m0s' : undefined);
    assert.equal(deploymentStrategy(deployment).rollingUpdate?.maxSurge, 0);
    await assert.rejects(change({ clusterName: 'other' }), /immutable/);
    const entries = [1, 2].map((number) => pools.poolEntry('workers', number));
    assert.deepEqual(
      await addresses(),
      entries.map(({ hostname, networks }) => [networks[0]?.ipAddress, hostname]),
    );
    const secret = await lab.management.of(Secrets, pools.POOL_NAMESPACE).get('lab-kubeconfig');
    assert.match(atob(secret?.data?.value ?? ''), /client-key-data/);
  });

  it('rolls one machine at a time, onto the same names and addresses', async () => {
    const [before, watching] = [await addresses(), await judge(lab)];
    await useImage('second', next, next);
    await pools.untilPoolServes(lab, 'workers', { replicas: 2, version: next });
    assert.deepEqual(await addresses(), before);
    const { mostOut, outages } = watching.verdict();
    assert.deepEqual([mostOut, outages.toSorted()], [1, ['workers-1', 'workers-2']]);
    assert.equal(
      (await objects().deployments.get('workers'))?.metadata.annotations?.[
        'machinedeployment.clusters.x-k8s.io/revision'
      ],
      '2',
    );
  });

  it('on OnDelete replaces only what is deleted, and a mismatched image leaves the node out', async () => {
    const [before, watching] = [await machines(), await judge(lab)];
    await useImage('mismatched', current, next, by({ type: 'OnDelete', rollingUpdate: null }));
    await untilSaid('UpToDate', /HCSMachine is not up-to-date/);
    assert.deepEqual(watching.verdict().outages, []);
    await objects().machines.delete(before[0]?.metadata.name ?? '');
    const stuck = await untilSaid('InfrastructureReady', /cannot join.*v1\.34\.1, not v1\.34\.3/);
    assert.deepEqual([stuck.status?.phase, (await addresses()).length], ['Provisioned', 1]);

    const powerOn = await pools.powerOffNode(lab, before[1]?.status?.nodeRef?.name ?? '');
    await eventually('the deleted node and the dead one both count', () => watching.verdict().mostOut === 2);
    powerOn();
    await useImage('second', next, next);
    await objects().machines.delete(stuck.metadata.name);
    const after = await pools.untilPoolServes(lab, 'workers', { replicas: 2 });
    assert.ok(after.some(({ metadata }) => metadata.uid === before[1]?.metadata.uid));
  });

  it('makes no machine across a minor version, and no server without a free entry', async () => {
    await pools.setControlPlaneVersion(lab, 'v1.35.0');
    await change({ replicas: 3 });
    await eventually('the set names the check', async () =>
      (await objects().sets.list()).some((set) =>
        conditionIn(set, 'ScalingUp')?.message?.includes('KubeadmVersionSkew'),
      ),
    );
    assert.equal((await machines()).length, 2);
    await pools.setControlPlaneVersion(lab, next);
    await untilSaid('InfrastructureReady', /no available entry/);
    const finishServers = pools.holdServers(lab);
    await objects().configPools.patch('workers', { spec: pools.guideExample({ entries: 3 })[0].spec });
    await untilSaid('InfrastructureReady', /being built/);
    finishServers();
    await pools.untilPoolServes(lab, 'workers', { replicas: 3 });
  });

  it('scales down the marked machine, whose drain respects a budget until its timeout', async () => {
    const web = workload({ replicas: 3, minAvailable: 3, stopSeconds: 0 });
    await deployWorkload(lab, web, 'linux');
    await eventually('the pods are ready', async () => (await readyPods(lab, web)).length === 3);
    const busy = (await readyPods(lab, web)).map(({ spec }) => spec?.nodeName);
    const name = (await machines()).findLast(({ status }) => busy.includes(status?.nodeRef?.name))?.metadata.name ?? '';
    await objects().machines.patch(name, { metadata: { annotations: { 'cluster.x-k8s.io/delete-machine': '' } } });
    const watching = await judge(lab);
    await change({ replicas: 2 });
    assert.equal((await untilSaid('Deleting', /Drain not completed.*shop\/web/)).metadata.name, name);
    assert.equal((await readyPods(lab, web)).length, 3);

    const spec = isOld ? { nodeDrainTimeout: '1s' } : { deletion: { nodeDrainTimeoutSeconds: 1 } };
    await change({ template: { spec } });
    await pools.untilPoolServes(lab, 'workers', { replicas: 2 });
    assert.equal((await addresses()).length, 2);
    assert.equal((await objects().configPools.get('workers'))?.status?.availableCount, 1);
    await pools.powerOffNode(lab, (await machines())[0]?.status?.nodeRef?.name ?? '');
    await eventually('the judge sees the dead node', () => watching.verdict().outages.length === 2);
    assert.equal(watching.verdict().mostOut, 1, 'a node that is not to be replaced no longer counts');
  });
});
