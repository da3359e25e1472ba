import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { stringify } from 'yaml';
import { Nodes, type ApiResource } from '../../clients/kube/resources.js';
import { apply } from '../../lab/cluster/apply.js';
import { isServing } from '../../lab/judges/judge.js';
import type { Lab } from '../../lab/lab.js';
import { CLUSTER } from '../../lab/names.js';
import { holds, readReports } from '../../lab/pools/controllers/status.js';
import { guideExample, plainExample, type ExampleOptions } from '../../lab/pools/examples.js';
import { DEPLOYMENT_LABEL, POOL_NAMESPACE, poolKinds } from '../../lab/pools/kinds.js';
import type { Machine, PoolObject } from '../../lab/pools/objects.js';
import { eventually } from './eventually.js';

export { guideExample, imageName, POOL_VERSIONS, poolEntry } from '../../lab/pools/examples.js';
export { POOL_NAMESPACE };

function poolsOf({ info, servers }: Lab) {
  assert.ok(info.pools && servers, 'This lab was started without the option `pools`');
  return { ...info.pools, servers };
}

export function poolObjects(lab: Lab) {
  const kinds = poolKinds(poolsOf(lab).apiVersion);
  const of = <T extends PoolObject>(kind: ApiResource<T>) => lab.management.of(kind, POOL_NAMESPACE);
  return {
    clusters: of(kinds.clusters),
    controlPlanes: of(kinds.controlPlanes),
    deployments: of(kinds.deployments),
    sets: of(kinds.sets),
    machines: of(kinds.machines),
    drainRules: of(kinds.drainRules),
    bootstrapTemplates: of(kinds.bootstrapTemplates),
    configPools: of(kinds.configPools),
    templates: of(kinds.templates),
    hcsMachines: of(kinds.hcsMachines),
  };
}

export function writeManifests({ dir }: { dir: string }, manifests: readonly object[]): string {
  const file = path.join(dir, `pool-${randomUUID()}.yaml`);
  writeFileSync(file, manifests.map((one) => stringify(one, { aliasDuplicateObjects: false })).join('---\n'));
  return file;
}

export async function createPool(lab: Lab, options: ExampleOptions & { provider?: 'hcs' | 'plain' } = {}) {
  const { name = 'workers', replicas = 3, version } = options;
  const example = options.provider === 'plain' ? plainExample : guideExample;
  await apply(lab.management, example({ ...options, name, replicas, apiVersion: poolsOf(lab).apiVersion }));
  return untilPoolServes(lab, name, { replicas, version });
}

export function machinesOfPool(lab: Lab, name: string): Promise<Machine[]> {
  return poolObjects(lab).machines.list({ labelSelector: `${DEPLOYMENT_LABEL}=${name}` });
}

export function untilPoolServes(lab: Lab, name: string, wanted: { replicas?: number; version?: string } = {}) {
  const { apiVersion } = poolsOf(lab);
  return eventually(`the pool ${name} serves`, async () => {
    const deployment = await poolObjects(lab).deployments.get(name);
    assert.ok(deployment?.status, 'it has no deployment with a status');
    const { replicas = deployment.spec.replicas, version = deployment.spec.template.spec.version } = wanted;
    const { modern, legacy } = readReports(apiVersion, deployment);
    const { observedGeneration, replicas: existing } = deployment.status;
    assert.equal(observedGeneration, deployment.metadata.generation, 'its last change is not observed yet');
    const counters = [existing, modern.upToDateReplicas, modern.availableReplicas, legacy.updatedReplicas];
    assert.deepEqual(counters, Array(counters.length).fill(replicas));

    const [machines, nodes] = await Promise.all([machinesOfPool(lab, name), lab.kube.of(Nodes).list()]);
    const serving = nodes.filter((node) => isServing(node) && node.status?.nodeInfo?.kubeletVersion === version);
    const serves = (machine: Machine) =>
      !machine.metadata.deletionTimestamp &&
      holds(readReports(apiVersion, machine).modern, 'UpToDate') &&
      serving.some(({ spec }) => spec?.providerID === machine.spec.providerID);
    assert.deepEqual(machines.map(serves), Array(replicas).fill(true));
    return machines;
  });
}

export async function setControlPlaneVersion(lab: Lab, version: string): Promise<void> {
  const { controlPlanes } = poolObjects(lab);
  await controlPlanes.patch(CLUSTER, { spec: { version } });
  const isThere = async () => (await controlPlanes.get(CLUSTER))?.status?.version === version;
  await eventually(`the control plane is at ${version}`, isThere);
}

export const holdServers = (lab: Lab) => poolsOf(lab).servers.hold();
export const powerOffNode = (lab: Lab, nodeName: string) => poolsOf(lab).servers.powerOff(nodeName);
