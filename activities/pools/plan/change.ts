// Collects the plan of a change to a pool: the objects to write, the steps to show, the warnings and the problems.

import { isSameJson } from '../../../clients/cluster/update.js';
import type { Write } from '../../../clients/pools/management.js';
import type { Pools } from '../../../clients/pools/pools.js';
import type { PoolRef } from '../../../model/contract/pools.js';
import type { ReasonAndMessage } from '../../../model/contract/progress.js';
import { comparableSpec } from '../../../model/pools/cluster-api/comparable-spec.js';
import { describeRevision, isSameRevision } from '../../../model/pools/cluster-api/objects.js';
import {
  autoscalerWarnings,
  checkDowngrade,
  checkMayChange,
  findPause,
} from '../../../model/pools/cluster-api/preflight.js';
import { finalBounds, type RollingUpdateBounds } from '../../../model/pools/cluster-api/strategy.js';
import type { Manifest } from '../../../model/pools/fields.js';
import { fileProblem, invalidPoolError } from '../../../model/pools/file/read.js';
import {
  entryShortages,
  providerFor,
  replacementErrors,
  type MachineResources,
} from '../../../model/pools/moves/machine-resources.js';
import { checkSurgeEntry } from '../../../model/pools/moves/surge.js';
import { activeMembers, needsRepointing, outdatedMembers, type Member, type Pool } from '../../../model/pools/pool.js';
import { conflictsWithConfigPool, conflictsWithNode, mergeEntries } from '../../../model/pools/providers/entries.js';
import { withoutPassword } from '../../../model/pools/providers/passwords.js';
import type { Entry, Provider } from '../../../model/pools/providers/provider.js';
import type { PoolOperation } from '../../../model/pools/record.js';
import { CasementError, hasReason } from '../../../model/util/errors.js';
import { fingerprint } from '../../../model/util/hash.js';
import { listSome } from '../../../model/util/text.js';

const COPY_SUFFIX = /-[0-9a-f]{8}$/;
/** A copy's name is cut to this length before its suffix, so that the whole name fits in a label. */
const MAX_BASE_NAME_LENGTH = 54;

const baseName = (name: string) =>
  name
    .replace(COPY_SUFFIX, '')
    .slice(0, MAX_BASE_NAME_LENGTH)
    .replace(/[-.]+$/, '');
const renamed = (object: Manifest, name: string): Manifest => ({ ...object, metadata: { ...object.metadata, name } });

/**
 * Names a copy of a template after its content, so that a retry of the activity chooses the same name. The password is
 * left out, because a short hash of it could be reversed.
 */
const copyName = (template: Manifest, attempt: number) =>
  `${baseName(template.metadata.name)}-${fingerprint([withoutPassword(template).spec, attempt]).slice(0, 8)}`;

const isSameTemplate = (a: Manifest, b: Manifest) => isSameJson(comparableSpec(a), comparableSpec(b));

type Rollout = Pick<PoolOperation, 'target' | 'repointed'>;

interface RolloutOptions {
  allowDowngrade?: boolean;
  isRollback?: boolean;
  replicas?: number;
  bounds?: RollingUpdateBounds;
}

export class PoolChange {
  readonly writes: Write[] = [];
  readonly plan: string[] = [];
  readonly warnings: string[] = [];
  private readonly problems: ReasonAndMessage[] = [];

  constructor(
    readonly pools: Pools,
    readonly ref: PoolRef,
  ) {}

  refuse(...problems: (ReasonAndMessage | string | undefined | false)[]): void {
    for (const problem of problems) {
      if (problem)
        this.problems.push(typeof problem === 'string' ? { reason: 'InvalidPool', message: problem } : problem);
    }
  }

  /** Throws an error that lists every problem found so far. */
  throwIfRefused(): void {
    const [first] = this.problems;
    if (!first) return;
    const { message } = invalidPoolError([
      ...new Set(this.problems.map((problem) => problem.message.replace(/(?<![.?])$/, '.'))),
    ]);
    throw new CasementError(first.reason, message);
  }

  /** Sends every write to the API server as a dry run, so that a late refusal does not leave a change half applied. */
  async dryRun(): Promise<void> {
    for (const write of this.writes) await this.dryRunWrite(write);
    this.throwIfRefused();
  }

  /** Checks that Casement may change this pool at all. */
  async checkPool(pool: Pool): Promise<void> {
    const { clusterName } = pool.deployment.spec;
    await this.pools.assertServed(clusterName, this.ref.namespace);
    this.refuse(
      checkMayChange(pool),
      findPause(pool),
      !pool.cluster && `Cluster ${clusterName} does not exist. Create it first.`,
    );
    this.warnings.push(...autoscalerWarnings(pool));
  }

  /**
   * Returns the name of a template with this spec, and plans to create it if there is none. If the name is taken by
   * another spec, it plans a copy: an edit in place would replace no machine, and would leave nothing to roll back to.
   */
  async planTemplate(template: Manifest, inUse?: string): Promise<string> {
    const { name: own } = template.metadata;
    const names =
      inUse && COPY_SUFFIX.test(inUse) && baseName(inUse) === baseName(own) && !COPY_SUFFIX.test(own)
        ? [inUse, own]
        : [own];
    let stored: Promise<Manifest | undefined> | undefined;
    const asStored = () => (stored ??= this.dryRunWrite({ object: renamed(template, copyName(template, -1)) }, own));
    for (let attempt = 0; ;) {
      const name = names.shift() ?? copyName(template, attempt++);
      const present = await this.pools.management.get({ ...template, name }, this.ref.namespace);
      if (!present) {
        this.writes.push({ object: renamed(template, name) });
        this.plan.push(`Create ${template.kind} ${name}`);
        return name;
      }
      if (isSameTemplate(present, template)) return name;
      // Compare again with the API server's defaults filled in. If it refuses the template, that is already a problem.
      if (isSameTemplate(present, (await asStored()) ?? present)) return name;
    }
  }

  /** Plans to add or change entries, and returns the configuration pool as it will be. */
  async planEntries(provider: Provider, configPool: Manifest, present: Manifest | undefined, entries: Entry[]) {
    const merged = mergeEntries(provider, present, entries);
    const object = provider.withEntries(configPool, merged.entries);
    const { name } = object.metadata;
    if (isSameJson(object.spec, present?.spec)) return object;
    const [nodes, others] = await Promise.all([
      this.pools.nodes(),
      (await this.pools.management.of(object, this.ref.namespace)).list(),
    ]);
    this.refuse(
      ...merged.errors,
      ...provider.configPoolErrors(object).map((error) => fileProblem(object, error).message),
    );
    this.refuse(...nodes.flatMap((node) => conflictsWithNode(merged.added, node)));
    // These are only warnings, because the namespace may serve several clusters with separate networks.
    this.warnings.push(
      ...others
        .filter(({ metadata }) => metadata.name !== name)
        .flatMap((other) => conflictsWithConfigPool(provider, merged.added, other)),
    );
    const patch = present && { metadata: { resourceVersion: present.metadata.resourceVersion }, spec: object.spec };
    this.writes.push({ object, patch });
    const added = listSome(
      merged.added.map(({ hostname }) => hostname),
      8,
    );
    this.plan.push(`${present ? 'Update' : 'Create'} ${object.kind} ${name}${added && `, adding ${added}`}`);
    return object;
  }

  /** Plans the replacement of every machine that does not have the new revision. */
  async planRollout(pool: Pool, resources: MachineResources, how: RolloutOptions): Promise<Rollout> {
    const { replicas = pool.replicas, bounds = finalBounds(pool) } = how;
    const { revision: target } = resources;
    const isNew = !isSameRevision(pool.revision, target);
    const leaving = isNew
      ? activeMembers(pool).filter(({ revision }) => !isSameRevision(revision, target))
      : outdatedMembers(pool);
    const surges = bounds.maxSurge > 0 && entryShortages(resources, replicas, 1).length === 0;
    if (isNew || leaving.length > 0) {
      this.refuse(...rolloutErrors(pool, resources, leaving, { ...how, replicas, bounds }));
      const order = surges ? ', each after its replacement is available' : '';
      this.plan.push(`Replace machines one at a time${order}, until all have ${describeRevision(target)}`);
    } else if (pool.rolloutState.restore) this.plan.push('Finish the rollout');
    if (leaving.length > 0) await this.warnAboutDataLoss(pool, replicas === 1 && !surges);
    return { target, repointed: !needsRepointing(pool, target) };
  }

  async warnAboutDataLoss({ name, revision }: Pool, isOnlyMachine = false): Promise<void> {
    const template = await this.pools.management.get(revision.infrastructure, this.ref.namespace);
    const paths = providerFor({ revision })?.describeTemplate(template).dataPaths ?? [];
    const disks = paths.length > 0 ? `its data disks (${paths.join(', ')})` : 'its data disks';
    const warning = `Deleting a machine also deletes ${disks}. Move or back up the data that you need.`;
    if (!this.warnings.includes(warning)) this.warnings.push(warning);
    if (isOnlyMachine) this.warnings.push(`${name} has one machine, so it will have none until the replacement joins.`);
  }

  /** Sends one write as a dry run, and returns the object as it would be stored. A refusal is added to the problems. */
  async dryRunWrite(write: Write, calledAs = write.object.metadata.name): Promise<Manifest | undefined> {
    try {
      return await this.pools.management.write(write, { dryRun: true });
    } catch (error) {
      if (!hasReason(error, 'Refused')) throw error;
      this.refuse(error.message.replaceAll(write.object.metadata.name, calledAs));
      return undefined;
    }
  }
}

/** Lists what prevents a rollout. A rollback is refused only when it could not repair anything. */
function rolloutErrors(
  pool: Pool,
  resources: MachineResources,
  leaving: Member[],
  how: RolloutOptions & Required<Pick<RolloutOptions, 'replicas' | 'bounds'>>,
) {
  const { replicas, isRollback } = how;
  const onlyEndsSurge = isRollback && pool.size > replicas && activeMembers(pool).length - leaving.length >= replicas;
  const errors = onlyEndsSurge ? [] : replacementErrors({ ...pool, replicas, size: replicas }, resources);
  const needsSurge = !isRollback && errors.length === 0 && leaving.some(({ isAvailable }) => isAvailable);
  return [
    ...errors,
    needsSurge && checkSurgeEntry(resources, replicas, how.bounds),
    !how.allowDowngrade && checkDowngrade(pool, resources.revision),
    extraMachinesError(pool),
  ];
}

/**
 * Refuses a pool with more machines than replicas. Under OnDelete, Cluster API would delete the extra ones at once, and
 * drain them by its own rules.
 */
function extraMachinesError(pool: Pool): ReasonAndMessage | undefined {
  if (activeMembers(pool).length <= pool.size) return undefined;
  const message = `${pool.name} has more machines than replicas, probably because Cluster API is rolling it out. Wait until that has finished.`;
  return { reason: 'MidRollout', message };
}
