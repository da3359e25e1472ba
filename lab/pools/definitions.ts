import type { ApiResource } from '../../clients/kube/resources.js';
import type { Manifest } from '../cluster/apply.js';
import { ANY_OBJECT, loadDefinition, type ForeignKind } from '../cluster/definitions.js';
import { CORE_GROUP, poolKinds, type ApiVersion } from './kinds.js';
import {
  clusterApiSpecs,
  CONFIG_POOL_SPEC,
  DRAIN_RULE_SPEC,
  HCS_MACHINE_SPEC,
  templateSchema,
  withSpec,
} from './schemas.js';

const PROJECTS = { v1beta1: 'cluster-api-v1.10.10', v1beta2: 'cluster-api-v1.14.0' };
const SHORT_NAMES: Record<string, string[]> = {
  Cluster: ['cl'],
  MachineDeployment: ['md'],
  MachineSet: ['ms'],
  Machine: ['ma'],
  HCSMachineConfigPool: ['hcsmcp'],
  HCSMachineTemplate: ['hcsmt'],
};
const STATUS = { status: {} };
const SCALE = { ...STATUS, scale: { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' } };

export function poolDefinitions(apiVersion: ApiVersion, upstreamFolder: string | undefined): Manifest[] {
  const [kinds, specs] = [poolKinds(apiVersion), clusterApiSpecs(apiVersion)];
  const define = (resource: ApiResource<unknown>, spec: object, subresources: object = STATUS) => {
    const [group = '', version = ''] = resource.apiVersion.split('/');
    const usual = { project: PROJECTS[apiVersion], scope: 'Namespaced', schema: withSpec(spec) } as const;
    const kind: ForeignKind = { ...resource, group, version, subresources, ...usual };
    return loadDefinition(kind, upstreamFolder).map((definition) => asInstalled(definition, kind));
  };
  return [
    define(kinds.clusters, specs.cluster),
    define(kinds.deployments, specs.deployment, SCALE),
    define(kinds.sets, specs.set, SCALE),
    define(kinds.machines, specs.machine),
    define(kinds.drainRules, DRAIN_RULE_SPEC, {}),
    define(kinds.controlPlanes, ANY_OBJECT),
    define(kinds.bootstrapTemplates, templateSchema(specs.bootstrap)),
    define(kinds.bootstrapConfigs, specs.bootstrap),
    define(kinds.hcsClusters, ANY_OBJECT),
    define(kinds.configPools, CONFIG_POOL_SPEC),
    define(kinds.templates, templateSchema(HCS_MACHINE_SPEC)),
    define(kinds.hcsMachines, HCS_MACHINE_SPEC),
    define(kinds.plainTemplates, templateSchema(ANY_OBJECT)),
    define(kinds.plainMachines, ANY_OBJECT),
  ].flat();
}

/**
 * Makes a CRD serve one version, because the lab converts nothing. It also gives a provider's kind its contract label.
 */
function asInstalled(definition: Manifest, { group, version, kind }: ForeignKind): Manifest {
  const spec = definition.spec as { names: object; versions: { name: string }[] };
  const labels = group === CORE_GROUP ? undefined : { [`${CORE_GROUP}/${version}`]: version };
  return {
    ...definition,
    metadata: { ...definition.metadata, labels },
    spec: {
      ...spec,
      names: { shortNames: SHORT_NAMES[kind], ...spec.names },
      versions: spec.versions.filter(({ name }) => name === version),
    },
  };
}
