// The shape of each of a pool file's four objects.

import { z } from 'zod';
import { LabelNameSchema, ObjectNameSchema } from '../../api/fields.js';
import { BOOTSTRAP_GROUP, CAPI_GROUP, CAPI_VERSIONS, StrategySchema } from '../cluster-api/objects.js';
import { KubernetesVersionSchema, objectWith, ReplicasSchema } from '../fields.js';
import type { Provider } from '../providers/provider.js';

const apiVersionsIn = (group: string) => CAPI_VERSIONS.map((version) => `${group}/${version}`);

function manifest(apiVersions: string[], spec: z.ZodType, name: z.ZodType = ObjectNameSchema) {
  const metadata = objectWith({ name, namespace: LabelNameSchema.optional() });
  return z.looseObject({ apiVersion: z.enum(apiVersions, `must be ${apiVersions.join(' or ')}`), metadata, spec });
}

const DURATION_RULE = 'must be a duration, such as 10m';
const duration = z
  .string(DURATION_RULE)
  .regex(/^(0|(\d+(\.\d+)?(ms|s|m|h))+)$/, DURATION_RULE)
  .optional();
const SHARE_RULE = 'must be a count, or a percentage such as 25%';
const share = z.union([z.int().min(0, SHARE_RULE), z.string().regex(/^\d+%$/, SHARE_RULE)], SHARE_RULE).optional();
const strategy = objectWith({
  type: z.enum(StrategySchema.options, 'must be RollingUpdate or OnDelete').optional(),
  rollingUpdate: objectWith({ maxSurge: share, maxUnavailable: share }).optional(),
}).optional();
const reference = objectWith({ name: ObjectNameSchema });

/** The MachineDeployment's name becomes the value of a label. */
const DeploymentNameSchema = ObjectNameSchema.max(63, 'must be at most 63 characters');

const DeploymentSpecSchema = objectWith({
  clusterName: ObjectNameSchema,
  replicas: ReplicasSchema,
  strategy,
  rollout: objectWith({ strategy }).optional(),
  template: objectWith({
    spec: objectWith({
      clusterName: ObjectNameSchema,
      version: KubernetesVersionSchema,
      bootstrap: objectWith({ configRef: reference }),
      infrastructureRef: reference,
      nodeDrainTimeout: duration,
      nodeDeletionTimeout: duration,
      nodeVolumeDetachTimeout: duration,
    }),
  }),
});

export const partSchemas = ({ apiVersion, schemas }: Provider) => ({
  configPool: manifest([apiVersion], schemas.configPoolSpec),
  template: manifest([apiVersion], schemas.templateSpec),
  bootstrap: manifest(apiVersionsIn(BOOTSTRAP_GROUP), objectWith({ template: objectWith({}) })),
  deployment: manifest(apiVersionsIn(CAPI_GROUP), DeploymentSpecSchema, DeploymentNameSchema),
});
