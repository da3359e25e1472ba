import { z } from 'zod';
import { PositiveDurationSchema } from '../api/duration.js';
import { LabelNameSchema, ObjectNameSchema, optionalBoolean } from '../api/fields.js';
import { parseArgument } from '../api/inputs.js';
import { DEFAULT_POOL_NAMESPACE, POOL_WORKFLOWS, type PoolAction, type PoolRef } from '../contract/pools.js';
import { withPrefix } from './cluster-api/objects.js';
import { KubernetesVersionSchema, ReplicasSchema } from './fields.js';
import { DEFAULT_PROVIDER } from './providers/index.js';
import { TemplateChangesSchema } from './providers/provider.js';
import { DEFAULT_TIMEOUT, PoolOptionsSchema } from './record.js';

const allowDowngrade = optionalBoolean('Allow an older Kubernetes version than the nodes run.');
const named = {
  pool: ObjectNameSchema.describe('The name of the MachineDeployment.'),
  namespace: LabelNameSchema.default(DEFAULT_POOL_NAMESPACE).describe('The namespace of the MachineDeployment.'),
};
/** These are stricter than the options in a stored record, which must stay readable. */
const options = {
  ...PoolOptionsSchema.shape,
  timeout: PositiveDurationSchema.optional()
    .describe("How long a machine's deletion and its replacement may take. The pool's minReadySeconds is added to it.")
    .meta({ default: DEFAULT_TIMEOUT }),
  drain: PoolOptionsSchema.shape.drain
    .refine(
      (drain) => drain?.volumeDetachTimeout === undefined,
      "volumeDetachTimeout does not apply to pools, because Cluster API waits for their volumes; set the deployment's nodeVolumeDetachTimeout",
    )
    .describe("Overrides fields of the fleet's spec.drain for this change. volumeDetachTimeout is not allowed."),
};
const changing = {
  ...options,
  dryRun: optionalBoolean('Check the change, and return its plan and warnings. Nothing is changed.'),
};

export const POOL_INPUTS = {
  apply: z.strictObject({
    secret: ObjectNameSchema.describe("The Secret in Casement's namespace that holds the pool file."),
    key: z.string().min(1).optional().describe('The key of the file in that Secret, if the Secret has several.'),
    namespace: LabelNameSchema.optional().describe('The namespace of the objects in the file that name none.'),
    allowDowngrade,
    ...changing,
  }),
  scale: z
    .strictObject({
      ...named,
      replicas: ReplicasSchema.optional().describe('The number of machines to have. Give replicas or machines.'),
      entries: z.array(DEFAULT_PROVIDER.schemas.entry).optional().describe('Entries to add, as in the pool file.'),
      machines: z.array(ObjectNameSchema).min(1).optional().describe('The names of the Machines or nodes to remove.'),
      ...changing,
    })
    .refine(({ replicas, machines }) => (replicas ?? machines) !== undefined, 'give replicas, or machines to remove'),
  upgrade: z.strictObject({
    ...named,
    kubernetesVersion: KubernetesVersionSchema.transform(withPrefix)
      .optional()
      .describe('The new Kubernetes version, which the image must have.'),
    ...TemplateChangesSchema.shape,
    template: ObjectNameSchema.optional().describe('The name of an existing machine template to use.'),
    bootstrapTemplate: ObjectNameSchema.optional().describe('The name of an existing bootstrap template to use.'),
    allowDowngrade,
    ...changing,
  }),
  rollback: z.strictObject({ ...named, ...changing }),
  pause: z.strictObject(named),
  resume: z.strictObject({ ...named, ...options }),
  inspect: z.strictObject(named),
  tend: z.strictObject(named),
} satisfies Record<PoolAction, z.ZodType>;

const EXAMPLES: Partial<Record<PoolAction, string>> = {
  apply: '{"secret": "workers"}, where that Secret holds the file',
  scale: '{"pool": "workers", "replicas": 4}',
  upgrade: '{"pool": "workers", "flavor": "c6.2xlarge.4"}',
};

export type PoolInput<Action extends PoolAction> = z.output<(typeof POOL_INPUTS)[Action]>;

export const poolInputFields = (action: PoolAction) => Object.keys(POOL_INPUTS[action].shape);

/** Validates a pool's name and namespace. They go into API paths, and an activity's argument is not trusted. */
export const parsePoolRef = ({ pool, namespace }: PoolRef): PoolRef => parsePoolInput('inspect', { pool, namespace });

export function parsePoolInput<Action extends PoolAction>(action: Action, input: unknown): PoolInput<Action> {
  const example = EXAMPLES[action] ?? '{"pool": "workers"}';
  return parseArgument(POOL_WORKFLOWS[action], POOL_INPUTS[action], input, example);
}
