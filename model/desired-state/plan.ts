import { sha256 } from '../util/hash.js';
import { knownHash, targetOf, type Desired } from './desired.js';
import type { LiveLayer } from './live.js';
import type { Observation, ResourceState } from './observation.js';
import { keyOf, type FileResource, type Layers, type Resource, type ServiceResource } from './resources.js';

/** `live`: no workload notices. `drain`: a service that workloads depend on restarts. */
export type Cost = 'live' | 'drain' | 'reboot';

export interface Change {
  /** What the host is told to do when it may make only some changes: `ACTION KIND:NAME`. */
  id: string;
  action: 'set' | 'tune' | 'start' | 'remove' | 'restart';
  /** The key of the resource that it changes. */
  resource?: string;
  cost: Cost;
  summary: string;
}

/** The host as it is, and what stopping each of its services costs. */
interface Present extends Pick<Observation, 'manifest'> {
  stateOf: (resource: Pick<Resource, 'kind' | 'name'>) => ResourceState | undefined;
  costOfStopping: (service: string) => Cost;
  bootedAt: number;
}

function presentOf(target: Layers, { facts, manifest, states }: Observation): Present {
  const byKey = new Map(states.map((state) => [state.key, state]));
  const known = [...target.resources, ...(manifest?.installed ?? []).map(({ resource }) => resource)];
  const services = known.filter((resource) => resource.kind === 'service');
  return {
    manifest,
    bootedAt: Date.parse(facts.bootTime),
    stateOf: (resource) => byKey.get(keyOf(resource)),
    costOfStopping: (name) => {
      const addOn = services.find((service) => service.name === name)?.addOn;
      if (!addOn) return 'drain';
      return byKey.get(`service:${name}`)?.running ? addOn.restart : 'live';
    },
  };
}

function change(action: Change['action'], resource: Resource, cost: Cost, summary: string): Change[] {
  return [{ id: `${action} ${keyOf(resource)}`, action, resource: keyOf(resource), cost, summary }];
}

const costOfFile = (file: FileResource, { costOfStopping }: Present): Cost =>
  file.restarts.some((service) => costOfStopping(service) === 'drain') ? 'drain' : 'live';

function fileChanges(file: FileResource, present: Present): Change[] {
  const state = present.stateOf(file);
  if (state?.sha256 === file.sha256) return [];
  return change('set', file, costOfFile(file, present), `${state?.exists ? 'replace' : 'write'} ${file.name}`);
}

function hasMoreToLoad({ name, loadsAtStart = [] }: ServiceResource, manifest: Present['manifest']): boolean {
  const services = manifest?.committed?.resources.filter((resource) => resource.kind === 'service');
  const verified = services?.find((service) => service.name === name);
  return !!verified && loadsAtStart.some((one) => !verified.loadsAtStart?.includes(one));
}

function whyRestart(service: ServiceResource, state: ResourceState, { manifest }: Present): string | undefined {
  const sameDependencies = state.dependsOn?.toSorted().join() === service.dependsOn.toSorted().join();
  if (state.commandLine !== service.commandLine || !sameDependencies) return `redefine service ${service.name}`;
  if ((state.environment ?? '') !== (service.environment ?? '')) return `change the proxy of service ${service.name}`;
  return hasMoreToLoad(service, manifest)
    ? `restart service ${service.name} for a new CA or cloud configuration`
    : undefined;
}

function serviceChanges(service: ServiceResource, present: Present): Change[] {
  const state = present.stateOf(service);
  const restart = state?.exists ? whyRestart(service, state, present) : `create service ${service.name}`;
  if (restart) return change('set', service, present.costOfStopping(service.name), restart);
  const tuned = state?.keptRunning && state.description === service.description;
  return [
    ...(tuned ? [] : change('tune', service, 'live', `restore the start-up settings of service ${service.name}`)),
    ...(state?.running ? [] : change('start', service, 'live', `start service ${service.name}`)),
  ];
}

type Plain = Exclude<Resource, FileResource | ServiceResource>;

function isRight(resource: Plain, state: ResourceState): boolean {
  switch (resource.kind) {
    case 'directory':
      return !resource.protect || state.isProtected === true;
    case 'firewallRule':
      return state.port === String(resource.port);
    case 'machineVariable':
      return resource.asFound === true || state.sha256 === sha256(resource.value);
    case 'trustedRoots':
      return state.isRight === true && state.sha256 === resource.sha256;
    default:
      return state.isRight ?? true;
  }
}

const VERBS = {
  overlayNetwork: 'configure the CNI and kube-proxy for',
  computerName: 'rename the host to',
  metadataRoute: 'restore the route to',
};

function summaryOf(resource: Plain, state?: ResourceState): string {
  switch (resource.kind) {
    case 'feature':
      return `enable feature ${resource.name}${state ? '' : ', unless it is on'}`;
    case 'directory':
      return `${state?.exists ? 'tighten the ACL of' : 'create'} ${resource.name}`;
    case 'firewallRule':
      return `open TCP port ${resource.port}`;
    case 'defenderExclusion':
      return `exclude ${resource.name} from Defender, where that runs`;
    case 'machineVariable':
      return `set machine variable ${resource.name}`;
    case 'trustedRoots':
      return `bring the root store in line with ${resource.bundle}`;
    case 'task':
      return `schedule task "${resource.name}"`;
    default:
      return `${VERBS[resource.kind]} ${resource.name}`;
  }
}

function changesOf(resource: Resource, present: Present): Change[] {
  if (resource.kind === 'file') return fileChanges(resource, present);
  if (resource.kind === 'service') return serviceChanges(resource, present);
  const state = present.stateOf(resource);
  if (state?.exists ? isRight(resource, state) : state?.inapplicable) return [];
  const cost = ['feature', 'computerName'].includes(resource.kind) ? 'reboot' : 'live';
  return change('set', resource, cost, summaryOf(resource, state));
}

function removalOf({ resource, since = 0 }: { resource: Resource; since?: number }, present: Present): Change[] {
  const remove = (cost: Cost, summary = `remove ${keyOf(resource)}`) => change('remove', resource, cost, summary);
  switch (resource.kind) {
    case 'feature':
      return [];
    case 'directory':
      // A service's folder may hold its last logs, so it stays until the host is removed.
      return resource.live ? remove('live', `delete ${resource.name}`) : [];
    case 'file':
      return remove(costOfFile(resource, present), `delete ${resource.name}`);
    case 'service':
      return remove(present.costOfStopping(resource.name));
    case 'machineVariable':
      // Services inherit machine variables as they were at boot.
      return remove(since < present.bootedAt ? 'reboot' : 'live', `clear machine variable ${resource.name}`);
    case 'trustedRoots':
      return remove('live', 'take the imported certificates out of the root store');
    default:
      return remove('live');
  }
}

const PENDING_RESTART: Change = {
  id: 'restart',
  action: 'restart',
  cost: 'reboot',
  summary: 'restart Windows, for a cleared variable',
};

/** Removes only from the layers that the target covers. */
export function planChanges(target: Layers, observed: Observation): Change[] {
  const present = presentOf(target, observed);
  const wanted = new Set(target.resources.map(keyOf));
  const unwanted = (observed.manifest?.installed ?? []).filter(
    ({ resource }) => (resource.live ? target.settings : target.fingerprint) && !wanted.has(keyOf(resource)),
  );
  const awaitsRestart = target.fingerprint && (observed.manifest?.restartAfter ?? 0) > present.bootedAt;
  return [
    ...target.resources.flatMap((resource) => changesOf(resource, present)),
    ...unwanted.flatMap((entry) => removalOf(entry, present)),
    ...(awaitsRestart ? [PENDING_RESTART] : []),
  ];
}

/** The plan as far as it can be told with no download: a member of an archive new to the host counts as changed. */
export function previewChanges(desired: Desired | LiveLayer, observed: Observation): Change[] {
  const committed = observed.manifest?.committed ?? null;
  return planChanges(
    targetOf(desired, (file) => knownHash(file, committed) ?? 'unknown'),
    observed,
  );
}

export function costOf(changes: Pick<Change, 'cost'>[]): Cost | undefined {
  return (['reboot', 'drain', 'live'] as const).find((cost) => changes.some((change) => change.cost === cost));
}

/** What can be done at once. While more is to come, a stopped service stays so: its files may be half switched. */
export function liveChanges(changes: Change[]): Change[] {
  if (costOf(changes) === 'live') return changes;
  return changes.filter(({ cost, action }) => cost === 'live' && action !== 'start' && action !== 'tune');
}
