import type { ApiResource } from '../../clients/kube/resources.js';
import { ANY_OBJECT, type ForeignKind } from '../cluster/definitions.js';
import { MONITORS } from '../cluster/monitoring.js';
import * as kinds from './resources.js';

const NEEDS_SPEC = { type: 'object', required: ['spec'], properties: { spec: ANY_OBJECT, status: ANY_OBJECT } };
const STATUS = { status: {} };
const SCALE = { scale: { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' } };

function foreign({ apiVersion, kind, plural }: ApiResource<unknown>, more: Partial<ForeignKind> = {}): ForeignKind {
  const [group = '', version = ''] = apiVersion.split('/');
  const usual = { project: 'openshift', scope: 'Cluster', schema: NEEDS_SPEC, subresources: STATUS } as const;
  return { group, version, kind, plural, ...usual, ...more };
}

export const OPENSHIFT_KINDS: ForeignKind[] = [
  foreign(kinds.Infrastructures),
  foreign(kinds.ConfigNetworks, { subresources: undefined }),
  foreign(kinds.OperatorNetworks),
  foreign(kinds.Proxies),
  foreign(kinds.ImageDigestMirrorSets),
  foreign(kinds.ImageTagMirrorSets),
  foreign(kinds.MachineConfigs, { subresources: undefined }),
  foreign(kinds.ControllerConfigs),
  foreign(kinds.Machines, { scope: 'Namespaced' }),
  foreign(kinds.MachineSets, { scope: 'Namespaced', subresources: { ...STATUS, ...SCALE } }),
  ...Object.values(MONITORS),
];
