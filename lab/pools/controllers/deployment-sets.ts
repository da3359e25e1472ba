// What a deployment writes into its MachineSets.

import { randomInt } from 'node:crypto';
import { rollingUpdateBounds, inPlaceFields, isRolling, deploymentStrategy } from '../fields.js';
import { DEPLOYMENT_LABEL, NO_CREATION, REVISION, type ApiVersion } from '../kinds.js';
import type { MachineDeployment, MachineSet, MachineSpec, PoolObject } from '../objects.js';
import { controlledBy, randomSuffix } from './world.js';

const HASH_LABEL = 'machine-template-hash';
const PREFIX = 'machinedeployment.clusters.x-k8s.io';
const HISTORY = `${PREFIX}/revision-history`;
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

interface Wanted {
  version: ApiVersion;
  deployment: MachineDeployment;
  replicas: number;
  /** The revision number, which only the current set gets. It is one more than that of any other set. */
  revision?: number;
}

export const revisionNumber = ({ metadata }: PoolObject) => Number(metadata.annotations?.[REVISION] ?? 0);

export function newSet(wanted: Wanted) {
  const { deployment, revision } = wanted;
  const suffix = randomSuffix();
  const { labels, spec } = inherited(wanted, `${randomInt(2 ** 32)}-${suffix}`, deployment.spec.template.spec);
  const annotations = { ...inheritedAnnotations(deployment), [REVISION]: String(revision) };
  const name = `${deployment.metadata.name.slice(0, 57)}-${suffix}`;
  return { metadata: { name, labels, annotations, ownerReferences: controlledBy(deployment) }, spec };
}

export function updatedSet(set: MachineSet, wanted: Wanted) {
  const { version, deployment, replicas, revision } = wanted;
  const { labels, spec } = inherited(wanted, set.metadata.labels?.[HASH_LABEL] ?? '', set.spec.template.spec);
  if (revision !== undefined) {
    const barred = deployment.spec.paused ? set.metadata.annotations?.[NO_CREATION] : undefined;
    const annotations = { ...inheritedAnnotations(deployment), ...revisions(set, revision) };
    return { metadata: { labels, annotations: { ...annotations, ...(barred && { [NO_CREATION]: barred }) } }, spec };
  }
  const bars = !isRolling(deployment) && !deployment.spec.paused && set.spec.replicas > 0;
  const annotations = { ...set.metadata.annotations, ...(bars && { [NO_CREATION]: 'true' }) };
  // Only the newer controller passes changes in place on to old sets.
  return { metadata: { annotations }, spec: version === 'v1beta1' ? { ...set.spec, replicas } : spec };
}

/**
 * Returns the revision annotations. A set that becomes current again takes the next number, and records its earlier
 * ones.
 */
function revisions(set: MachineSet, next: number): Record<string, string> {
  const own = revisionNumber(set);
  const history = [set.metadata.annotations?.[HISTORY], own < next && own].filter(Boolean).join(',');
  return { [REVISION]: String(Math.max(own, next)), ...(history && { [HISTORY]: history }) };
}

function inheritedAnnotations(deployment: MachineDeployment): Record<string, string> {
  const { metadata, spec } = deployment;
  const copied = Object.entries(metadata.annotations ?? {}).filter(([key]) => key !== LAST_APPLIED);
  return {
    ...Object.fromEntries(copied),
    [`${PREFIX}/desired-replicas`]: String(spec.replicas),
    [`${PREFIX}/max-replicas`]: String(spec.replicas + rollingUpdateBounds(deployment).surge),
  };
}

function inherited({ version, deployment, replicas }: Wanted, hash: string, machine: MachineSpec) {
  const { clusterName, selector, template, minReadySeconds, deletion } = deployment.spec;
  const labels = { ...template.metadata?.labels, [HASH_LABEL]: hash };
  const deletePolicy = deploymentStrategy(deployment).rollingUpdate?.deletePolicy;
  const spec = {
    clusterName,
    replicas,
    selector: { ...selector, matchLabels: { ...selector.matchLabels, [HASH_LABEL]: hash } },
    template: { metadata: { ...template.metadata, labels }, spec: { ...machine, ...inPlaceFields(template.spec) } },
    ...(version === 'v1beta1' ? { minReadySeconds, deletePolicy } : { deletion }),
  };
  return { labels: { ...labels, [DEPLOYMENT_LABEL]: deployment.metadata.name }, spec };
}
