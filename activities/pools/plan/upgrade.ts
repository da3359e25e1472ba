import { isSameJson } from '../../../clients/cluster/update.js';
import { compareVersions } from '../../../model/api/versions.js';
import { isSameRevision, type TemplateRevision } from '../../../model/pools/cluster-api/objects.js';
import type { Manifest } from '../../../model/pools/fields.js';
import { fileProblem, withoutServerFields } from '../../../model/pools/file/read.js';
import { TemplateChangesSchema, type PoolInput } from '../../../model/pools/inputs.js';
import { providerFor, type MachineResources } from '../../../model/pools/moves/machine-resources.js';
import { droppedByRollback, rollbackTarget } from '../../../model/pools/moves/rollback.js';
import { isMidRollout, type Pool } from '../../../model/pools/pool.js';
import { PoolOptionsSchema, type PoolOperation } from '../../../model/pools/record.js';
import { CasementError } from '../../../model/util/errors.js';
import type { PoolChange } from './change.js';

type Input = PoolInput<'upgrade'>;

/** Returns the pool's revision with the version and the template names that the input gives. */
function namedRevision({ revision }: Pool, input: Input): TemplateRevision {
  const { infrastructure, bootstrap } = revision;
  return {
    ...revision,
    version: input.kubernetesVersion ?? revision.version,
    infrastructure: { ...infrastructure, name: input.template ?? infrastructure.name },
    bootstrap: bootstrap && { ...bootstrap, name: input.bootstrapTemplate ?? bootstrap.name },
  };
}

/** Refuses a new Kubernetes version with the old image, because an image holds only one version. */
function staleImage(pool: Pool, resources: MachineResources, input: Input): string | undefined {
  const { version = '' } = resources.revision;
  const image = providerFor(resources)?.describeTemplate(resources.template).image ?? '';
  const isKept = !input.image && !input.template && compareVersions(version, pool.revision.version) !== 0;
  if (!isKept || image.includes(version.slice(1))) return undefined;
  return `The image ${image} is for ${pool.revision.version ?? 'another version'}, so its node would never join at ${version}. Name the new one with --image.`;
}

/** Plans a copy of each template that the input changes, and returns the resources with those copies. */
async function copyTemplates(
  change: PoolChange,
  pool: Pool,
  resources: MachineResources,
  input: Input,
): Promise<MachineResources> {
  const { revision, template: before, bootstrap: oldBootstrap, configPool } = resources;
  const provider = providerFor(resources);
  if (!provider || !before) return resources;
  const place = (old: Manifest, copy: Manifest) =>
    isSameJson(old.spec, copy.spec) ? old.metadata.name : change.planTemplate(copy);
  const template = provider.changeTemplate(withoutServerFields(before), input);
  const errorsIn = (it: Manifest) =>
    provider.templateErrors(it, configPool).map((error) => fileProblem(it, error).message);
  change.refuse(
    staleImage(pool, resources, input),
    ...errorsIn(template).filter((error) => !errorsIn(before).includes(error)),
  );
  change.warnings.push(
    ...provider.imageWarnings(template, revision.version).map(({ message }) => `The image ${message}.`),
  );
  const infrastructure = {
    ...revision.infrastructure,
    name: await place(provider.changeTemplate(before, {}), template),
  };

  const upgraded = (old: Manifest) =>
    provider.upgradeBootstrap(withoutServerFields(old), pool.revision.version, revision.version);
  const name = oldBootstrap && (await place(oldBootstrap, upgraded(oldBootstrap)));
  const bootstrap = name && revision.bootstrap ? { ...revision.bootstrap, name } : revision.bootstrap;
  return { ...resources, template, revision: { ...revision, infrastructure, bootstrap } };
}

export async function planUpgrade(change: PoolChange, input: Input): Promise<PoolOperation> {
  const { pools, ref } = change;
  const pool = await pools.get(ref);
  await change.checkPool(pool);
  const named = await pools.machineResources(ref, pool, namedRevision(pool, input));
  if (!providerFor(named) && Object.keys(TemplateChangesSchema.parse(input)).length > 0) {
    const remedy = 'Copy the template by hand, and name the copy with --template.';
    change.refuse(
      `Casement does not know where a ${pool.revision.infrastructure.kind} keeps its image, flavor and disks. ${remedy}`,
    );
  }
  change.refuse(
    input.bootstrapTemplate &&
      !pool.revision.bootstrap &&
      `${pool.name} uses no bootstrap template. Leave out --bootstrap-template.`,
  );
  const resources = await copyTemplates(change, pool, named, input);
  const rollout = await change.planRollout(pool, resources, input);
  return {
    action: 'upgrade',
    uid: pool.deployment.metadata.uid,
    ...rollout,
    awaitsNodes: true,
    options: PoolOptionsSchema.parse(input),
  };
}

export async function planRollback(change: PoolChange, input: PoolInput<'rollback'>): Promise<PoolOperation> {
  const { pools, ref } = change;
  const pool = await pools.get(ref);
  const rollback = {
    action: 'rollback',
    uid: pool.deployment.metadata.uid,
    options: PoolOptionsSchema.parse(input),
  } as const;
  const dropped = droppedByRollback(pool, (await pools.records.get(ref)).operation);
  if (dropped) {
    await change.checkPool(pool);
    change.plan.push(`Drop the unfinished ${dropped.action}, and leave templates and replicas as they are`);
    return rollback;
  }
  const previous = rollbackTarget(pool);
  if (!previous) {
    const remedy = 'Use "casement pool upgrade --template NAME" to choose a template.';
    throw new CasementError(
      'NothingToRollBack',
      `Casement did not set the current template of ${pool.name}, so it does not know the previous one. ${remedy}`,
    );
  }
  await change.checkPool(pool);
  if (isSameRevision(previous, pool.revision) && !isMidRollout(pool))
    change.warnings.push(`${pool.name} is already rolled back.`);
  const rollout = await change.planRollout(pool, await pools.machineResources(ref, pool, previous), {
    allowDowngrade: true,
    isRollback: true,
  });
  return { ...rollback, ...rollout, awaitsNodes: true };
}
