// Checks that Cluster API could create a replacement, before a machine is deleted.

import { haltOn, waitWithoutDeadline, type Move } from '../contract/pools.js';
import type { ReasonAndMessage } from '../contract/progress.js';
import type { ObjectRef, TemplateRevision } from './cluster-api/objects.js';
import { checkControlPlaneStable, checkVersionSkew, type ControlPlane } from './cluster-api/preflight.js';
import { finalBounds, type RollingUpdateBounds } from './cluster-api/strategy.js';
import { textAt, type Manifest } from './fields.js';
import type { Member, Pool } from './pool.js';
import { describeShortage } from './providers/entries.js';
import { findProvider } from './providers/index.js';
import type { Provider } from './providers/provider.js';
import type { PoolRecord } from './record.js';

/** Everything that a new machine is created from. An object that does not exist is unset. */
export interface MachineResources {
  revision: TemplateRevision;
  /** Unset for a provider whose objects Casement does not know. */
  provider?: Provider;
  template?: Manifest;
  bootstrap?: Manifest;
  controlPlane: ControlPlane;
  /** The configuration pool, if the provider has one. */
  configPool?: Manifest;
  /** The number of its entries that other deployments need. */
  others?: number;
}

export function configPoolRef(template: Manifest | undefined): ObjectRef | undefined {
  const provider = findProvider(template?.kind);
  const name = provider && textAt(template, provider.configPoolField);
  return provider && name ? { apiVersion: provider.apiVersion, kind: provider.configPoolKind, name } : undefined;
}

export function missingObjects({ revision, template, bootstrap, configPool, controlPlane }: MachineResources) {
  const missing = [
    !template && revision.infrastructure,
    !bootstrap && revision.bootstrap,
    !controlPlane.object && controlPlane.cluster?.spec?.controlPlaneRef,
    !configPool && configPoolRef(template),
  ].filter((ref) => !!ref);
  return missing.map(({ kind, name }): ReasonAndMessage => ({
    reason: 'ObjectMissing',
    message: `${kind} ${name} does not exist, so Cluster API cannot create a machine. Create it first.`,
  }));
}

export function checkEntries(resources: MachineResources, replicas: number, surge = 0): ReasonAndMessage | undefined {
  const { provider, configPool, others } = resources;
  if (!provider || !configPool) return undefined;
  const shortage = describeShortage(provider.listEntries(configPool).length, replicas, surge, others);
  if (!shortage) return undefined;
  const message = `${provider.configPoolKind} ${configPool.metadata.name} ${shortage}. Add an entry with "casement pool scale --entry HOST=ADDRESS".`;
  return { reason: 'TooFewEntries', message };
}

/** If `maxUnavailable` is 0, no available machine may be deleted unless an entry is free for a surge. */
export function checkSurgeEntry(resources: MachineResources, replicas: number, bounds: RollingUpdateBounds) {
  const shortage = bounds.maxUnavailable === 0 ? checkEntries(resources, replicas, 1) : undefined;
  const why =
    "The deployment's maxUnavailable is 0, so each replacement must be created before the old machine is deleted.";
  return shortage && { ...shortage, message: `${why} ${shortage.message}` };
}

export const checkImage = ({ provider, template, revision }: MachineResources): string[] =>
  (provider?.imageWarnings(template, revision.version) ?? []).map(({ message }) => `The image ${message}.`);

export const diskErrors = ({ provider, configPool }: MachineResources): ReasonAndMessage[] =>
  (provider?.describeConfigPool(configPool).diskErrors ?? []).map((message) => ({
    reason: 'DiskInError',
    message: `${message} Repair the disk at the provider first.`,
  }));

/** Lists why a deleted machine would get no replacement. That reuses the machine's entry, so it needs no free one. */
export const replacementErrors = (pool: Pool, resources: MachineResources): ReasonAndMessage[] =>
  [
    checkVersionSkew(pool.deployment, resources.revision, resources.controlPlane),
    ...missingObjects(resources),
    checkEntries(resources, pool.replicas, pool.size - pool.replicas),
    ...diskErrors(resources),
  ].filter((error) => !!error);

/**
 * Returns the wait, halt or surge that must come before this machine is replaced. A surge is one extra replica: the
 * strategy OnDelete has none, so Casement raises replicas itself. A machine that is down needs no surge.
 */
export function beforeReplacing(pool: Pool, resources: MachineResources, member: Member, record: Partial<PoolRecord>) {
  const instability = checkControlPlaneStable(pool.deployment, resources.controlPlane);
  const waitOrHalt = waitWithoutDeadline(instability) ?? haltOn(replacementErrors(pool, resources)[0]);
  if (waitOrHalt) return waitOrHalt;
  const bounds = finalBounds(pool, record.operation?.strategy);
  if (record.disruption || pool.size > pool.replicas || bounds.maxSurge === 0 || member.isDown) return undefined;
  const message = `Raising replicas to ${pool.replicas + 1}, so that each replacement is created first`;
  if (!checkEntries(resources, pool.replicas, 1)) return { do: 'surge', message } satisfies Move;
  return member.isAvailable ? haltOn(checkSurgeEntry(resources, pool.replicas, bounds)) : undefined;
}
