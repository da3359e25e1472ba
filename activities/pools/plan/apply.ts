import { isSameJson } from '../../../clients/cluster/update.js';
import { readStagedFile } from '../../../clients/pools/files.js';
import { inVersion, withDefaults } from '../../../model/pools/cluster-api/convert.js';
import {
  capiVersion,
  fieldPaths,
  MACHINE_SPEC,
  strategyType,
  templateRevision,
} from '../../../model/pools/cluster-api/objects.js';
import type { MachineGroup } from '../../../model/pools/cluster-api/objects.js';
import { checkVersionSkew, findPause } from '../../../model/pools/cluster-api/preflight.js';
import { finalStrategy, resolvedMaxSurge, rollingUpdateBounds } from '../../../model/pools/cluster-api/strategy.js';
import { nested, textAt, valueAt, without, type Manifest } from '../../../model/pools/fields.js';
import { readPoolFile } from '../../../model/pools/file/read.js';
import type { PoolFile } from '../../../model/pools/file/rules.js';
import type { PoolInput } from '../../../model/pools/inputs.js';
import { entryShortages, type MachineResources } from '../../../model/pools/moves/machine-resources.js';
import type { Pool } from '../../../model/pools/pool.js';
import { mergeEntries } from '../../../model/pools/providers/entries.js';
import type { Provider } from '../../../model/pools/providers/provider.js';
import { PoolOptionsSchema, withReplicasAt, type PoolOperation } from '../../../model/pools/record.js';
import { mergeJson } from '../../../model/util/json.js';
import { count, listSome } from '../../../model/util/text.js';
import type { PoolChange } from './change.js';
import { resize } from './scale.js';

/**
 * Changing these fields deletes machines, so a scale or an upgrade does it, and never a direct patch. The selector
 * never changes.
 */
const DISRUPTIVE_FIELDS = [
  'spec.replicas',
  'spec.selector',
  ...['version', 'infrastructureRef', 'bootstrap', 'failureDomain'].map((name) => `${MACHINE_SPEC}.${name}`),
];

const asGroup = (deployment: Manifest) => deployment as unknown as MachineGroup;

/** Converts an object to the API version that the cluster serves. */
async function asServed(change: PoolChange, object: Manifest): Promise<Manifest> {
  const served = await change.pools.management.servedVersion(object);
  if (served === 'v1beta1' && capiVersion(object) === 'v1beta2') {
    change.refuse(
      `${object.kind} ${object.metadata.name}: apiVersion: the cluster serves only v1beta1. Write the object in v1beta1.`,
    );
  }
  return inVersion(object, served);
}

/** Plans the three objects that the MachineDeployment refers to, and returns it with the names that they will have. */
async function planReferences(change: PoolChange, provider: Provider, file: PoolFile, pool?: Pool) {
  const [bootstrap, written] = [await asServed(change, file.bootstrap), await asServed(change, file.deployment)];
  change.throwIfRefused();
  const { apiVersion, kind, metadata } = file.configPool;
  const present = await change.pools.management.get({ apiVersion, kind, name: metadata.name }, change.ref.namespace);
  const entries = provider.entries(file.configPool);
  const unlisted = mergeEntries(provider, present, entries).unlisted.map(({ hostname }) => hostname);
  if (unlisted.length > 0)
    change.warnings.push(
      `The file does not list the entries ${listSome(unlisted, 8)}. They are kept, because apply never removes an entry.`,
    );
  const configPool = await change.planEntries(provider, file.configPool, present, entries);
  const names = {
    infrastructureRef: { name: await change.planTemplate(file.template, pool?.revision.infrastructure.name) },
    bootstrap: { configRef: { name: await change.planTemplate(bootstrap, pool?.revision.bootstrap?.name) } },
  };
  const deployment = mergeJson(written, nested(MACHINE_SPEC, names)) as Manifest;
  return { deployment, planned: { configPool, template: file.template, bootstrap } };
}

async function planCreation(change: PoolChange, deployment: Manifest, resources: MachineResources): Promise<void> {
  const { clusterName, replicas = 0 } = asGroup(deployment).spec;
  change.refuse(checkVersionSkew(asGroup(deployment), resources.revision, resources.controlPlane));
  await change.pools.assertServed(clusterName, change.ref.namespace);
  change.writes.push({ object: withDefaults(deployment) });
  change.plan.push(`Create MachineDeployment ${change.ref.pool}, with ${count(replicas, 'machine')}`);
}

/** Plans a patch of the fields that Cluster API changes in place, such as timeouts and labels. */
async function planEdit(change: PoolChange, pool: Pool, deployment: Manifest): Promise<void> {
  const { strategy, rolloutAfter } = fieldPaths(deployment);
  const differs = (field: string) => ![undefined, valueAt(pool.deployment, field)].includes(valueAt(deployment, field));
  const field = (path: string) => `MachineDeployment ${pool.name}: ${path}:`;
  change.refuse(
    differs('spec.clusterName') &&
      `${field('spec.clusterName')} cannot change from ${pool.deployment.spec.clusterName}.`,
    differs(rolloutAfter) && `${field(rolloutAfter)} would start a rollout that does not wait for a slot. Remove it.`,
  );
  const patch = without(deployment, ...DISRUPTIVE_FIELDS, `${strategy}.type`, rolloutAfter);
  if (isSameJson(mergeJson(pool.deployment, patch), pool.deployment)) return;
  // Compare the result of a dry run too, because a webhook rewrites some values, such as 1m to 1m0s.
  const write = { object: deployment, patch };
  const comparable = ({ spec, metadata: { labels, annotations } }: Manifest | MachineGroup) => [
    spec,
    labels,
    annotations,
  ];
  const after = await change.dryRunWrite(write);
  if (!after || isSameJson(comparable(after), comparable(pool.deployment))) return;
  change.writes.push(write);
  change.plan.push(`Update MachineDeployment ${pool.name} in place, without replacing a machine`);
}

/** Plans to create a pool from a file, or to scale and upgrade an existing pool to match the file. */
export async function planApply(change: PoolChange, input: PoolInput<'apply'>): Promise<PoolOperation> {
  const { pools, ref } = change;
  const { provider, file, warnings } = readPoolFile(await readStagedFile(pools.cluster, input), input.namespace);
  change.warnings.push(...warnings);
  const pool = await pools.find(ref);
  const { deployment, planned } = await planReferences(change, provider, file, pool);
  const { clusterName, replicas = 0 } = asGroup(deployment).spec;
  const cluster = pool?.cluster ?? (await pools.capiCluster(clusterName, ref.namespace));
  const resources = await pools.machineResources(ref, { cluster }, templateRevision(asGroup(deployment)), planned);
  change.refuse(...entryShortages(resources, replicas, resolvedMaxSurge(deployment, replicas)));
  const operation = { action: 'apply', awaitsNodes: true, options: PoolOptionsSchema.parse(input) } as const;
  if (!pool) {
    const missing = `MachineDeployment ${ref.pool}: spec.clusterName: there is no Cluster ${clusterName} in namespace ${ref.namespace}. Check the name.`;
    change.refuse(!cluster && missing, findPause({ cluster, deployment: asGroup(deployment) }));
    await planCreation(change, deployment, resources);
    return operation;
  }
  await change.checkPool(pool);
  await planEdit(change, pool, deployment);
  await resize(change, pool, resources, replicas);
  const strategy = textAt(deployment, `${fieldPaths(deployment).strategy}.type`) ? strategyType(deployment) : undefined;
  const bounds = rollingUpdateBounds(
    mergeJson(pool.deployment, deployment),
    replicas,
    finalStrategy(pool, { strategy }),
  );
  const rollout = await change.planRollout(pool, resources, { ...input, replicas, bounds });
  if (strategy && strategy !== finalStrategy(pool)) change.plan.push(`Set the strategy ${strategy}`);
  const { uid } = pool.deployment.metadata;
  return withReplicasAt({ ...operation, uid, replicas, strategy, ...rollout }, pool.replicas);
}
