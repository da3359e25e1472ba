import { knownHash, targetOf, type Desired } from './desired.js';
import type { Observation, ResourceState } from './observation.js';
import { keyOf, type FileResource, type Resource, type ServiceResource, type Target } from './resources.js';

/** `live`: no workload notices. `drain`: a service that workloads depend on restarts. */
export type Cost = 'live' | 'drain' | 'reboot';

export interface Change {
  /** What the host is told to do when it may make only some changes: `ACTION KIND:NAME`. */
  id: string;
  cost: Cost;
  summary: string;
}

function change(action: string, resource: Resource, cost: Cost, summary: string): Change[] {
  return [{ id: `${action} ${keyOf(resource)}`, cost, summary }];
}

const costOfFile = (file: FileResource): Cost => (file.restarts.length > 0 ? 'drain' : 'live');

function fileChanges(file: FileResource, state?: ResourceState): Change[] {
  if (state?.sha256 === file.sha256) return [];
  return change('set', file, costOfFile(file), `${state?.exists ? 'replace' : 'write'} ${file.name}`);
}

function serviceChanges(service: ServiceResource, state?: ResourceState): Change[] {
  if (!state?.exists) return change('set', service, 'drain', `create service ${service.name}`);
  const sameDependencies = state.dependsOn?.toSorted().join() === service.dependsOn.toSorted().join();
  if (state.commandLine !== service.commandLine || !sameDependencies) {
    return change('set', service, 'drain', `redefine service ${service.name}`);
  }
  const tuned = state.keptRunning && state.description === service.description;
  return [
    ...(tuned ? [] : change('tune', service, 'live', `restore the start-up settings of service ${service.name}`)),
    ...(state.running ? [] : change('start', service, 'live', `start service ${service.name}`)),
  ];
}

function isPresent(resource: Resource, state?: ResourceState): boolean {
  if (!state?.exists) return state?.inapplicable ?? false;
  if (resource.kind === 'directory') return !resource.protect || state.isProtected === true;
  return resource.kind !== 'firewallRule' || state.port === String(resource.port);
}

function changesOf(resource: Resource, state?: ResourceState): Change[] {
  if (resource.kind === 'file') return fileChanges(resource, state);
  if (resource.kind === 'service') return serviceChanges(resource, state);
  if (isPresent(resource, state)) return [];
  switch (resource.kind) {
    case 'feature':
      return change('set', resource, 'reboot', `enable feature ${resource.name}${state ? '' : ', unless it is on'}`);
    case 'directory':
      return change('set', resource, 'live', `${state?.exists ? 'tighten the ACL of' : 'create'} ${resource.name}`);
    case 'firewallRule':
      return change('set', resource, 'live', `open TCP port ${resource.port}`);
    case 'defenderExclusion':
      return change('set', resource, 'live', `exclude ${resource.name} from Defender, where that runs`);
  }
}

/** Features and folders that a target no longer names stay until the host is removed. */
function removalOf(resource: Resource): Change[] {
  if (resource.kind === 'feature' || resource.kind === 'directory') return [];
  if (resource.kind === 'file') return change('remove', resource, costOfFile(resource), `delete ${resource.name}`);
  return change('remove', resource, resource.kind === 'service' ? 'drain' : 'live', `remove ${keyOf(resource)}`);
}

export function planChanges(target: Target, { manifest, states }: Observation): Change[] {
  const stateOf = new Map(states.map((state) => [state.key, state]));
  const wanted = new Set(target.resources.map(keyOf));
  const unwanted = (manifest?.installed ?? []).filter(({ resource }) => !wanted.has(keyOf(resource)));
  return [
    ...target.resources.flatMap((resource) => changesOf(resource, stateOf.get(keyOf(resource)))),
    ...unwanted.flatMap(({ resource }) => removalOf(resource)),
  ];
}

/** The plan as far as it can be told with no download: a member of an archive new to the host counts as changed. */
export function previewChanges(desired: Desired, observed: Observation): Change[] {
  const committed = observed.manifest?.committed ?? null;
  return planChanges(
    targetOf(desired, (file) => knownHash(file, committed) ?? 'unknown'),
    observed,
  );
}

export function costOf(changes: Change[]): Cost | undefined {
  return (['reboot', 'drain', 'live'] as const).find((cost) => changes.some((change) => change.cost === cost));
}

/** What can be done at once. While more is to come, a stopped service stays so: its files may be half switched. */
export function liveChanges(changes: Change[]): Change[] {
  if (costOf(changes) === 'live') return changes;
  return changes.filter(({ cost, id }) => cost === 'live' && !/^(start|tune) /.test(id));
}
