// Reads the pool `workers` from the cluster.

import { Nodes } from '../../clients/kube/resources.js';
import { valueAt } from '../../model/pools/fields.js';
import { workerWrites, type Lab } from './lab.js';
import { guideExample, machinesOfPool, POOL_NAMESPACE, poolObjects, writeManifests } from './pools.js';

export const HOLDER = `pool/${POOL_NAMESPACE}/workers`;
export const uidsOf = async (lab: Lab, pool = 'workers') =>
  (await machinesOfPool(lab, pool)).map(({ metadata }) => metadata.uid);
export const survivors = async (lab: Lab, before: unknown[]) =>
  (await uidsOf(lab)).filter((uid) => before.includes(uid)).length;
export const deploymentOf = (lab: Lab) => poolObjects(lab).deployments.get('workers');
export const cordoned = async (lab: Lab) =>
  (await lab.kube.of(Nodes).list()).filter(({ spec }) => spec?.unschedulable).length;

export async function strategyOf(lab: Lab) {
  return valueAt(
    await deploymentOf(lab),
    lab.info.pools?.apiVersion === 'v1beta2' ? 'spec.rollout.strategy' : 'spec.strategy',
  );
}

export const GUIDE_STRATEGY = { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } };

/** The guide's example, with changes to the spec of its machine template and to that of its deployment. */
export function guideFile(lab: Lab, machine = {}, deployment = {}, options = {}) {
  const objects = structuredClone(guideExample(options));
  Object.assign(valueAt(objects, '1.spec.template.spec') as object, machine);
  Object.assign(valueAt(objects, '3.spec') as object, deployment);
  return writeManifests(lab, objects);
}

export const deletionsSince = (lab: Lab, since: number) =>
  workerWrites(lab).filter(({ at, verb, resource }) => at >= since && verb === 'delete' && resource === 'machines')
    .length;
