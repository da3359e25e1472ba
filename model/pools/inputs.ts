import { z } from 'zod';
import { PositiveDurationSchema } from '../api/duration.js';
import { DEFAULT_POOL_NAMESPACE, POOL_WORKFLOWS, type PoolAction, type PoolRef } from '../contract/pools.js';
import { CasementError } from '../util/errors.js';
import { describeIssues } from '../util/schema-errors.js';
import { withPrefix } from './cluster-api/objects.js';
import {
  KubernetesVersionSchema,
  LabelNameSchema,
  ObjectNameSchema,
  PathSchema,
  ReplicasSchema,
  SizeSchema,
  TextSchema,
} from './field-schemas.js';
import { DEFAULT_PROVIDER } from './providers/index.js';
import type { TemplateChanges } from './providers/provider.js';
import { PoolOptionsSchema } from './record.js';

const flag = z.boolean().optional();
const named = { pool: ObjectNameSchema, namespace: LabelNameSchema.default(DEFAULT_POOL_NAMESPACE) };
/** These are stricter than the options in a stored record, which must stay readable. */
const options = {
  ...PoolOptionsSchema.shape,
  timeout: PositiveDurationSchema.optional(),
  drain: PoolOptionsSchema.shape.drain.refine(
    (drain) => drain?.volumeDetachTimeout === undefined,
    "volumeDetachTimeout does not apply to pools, because Cluster API waits for their volumes; set the deployment's nodeVolumeDetachTimeout",
  ),
};
const changing = { ...options, dryRun: flag };

export const TemplateChangesSchema = z.object({
  image: TextSchema.optional(),
  flavor: TextSchema.optional(),
  rootSize: SizeSchema.optional(),
  disks: z.array(z.strictObject({ mountPath: PathSchema, size: SizeSchema, type: TextSchema.optional() })).optional(),
}) satisfies z.ZodType<TemplateChanges>;

const INPUTS = {
  apply: z.strictObject({
    secret: ObjectNameSchema,
    key: z.string().min(1).optional(),
    namespace: LabelNameSchema.optional(),
    allowDowngrade: flag,
    ...changing,
  }),
  scale: z
    .strictObject({
      ...named,
      replicas: ReplicasSchema.optional(),
      entries: z.array(DEFAULT_PROVIDER.schemas.entry).optional(),
      machines: z.array(ObjectNameSchema).min(1).optional(),
      ...changing,
    })
    .refine(({ replicas, machines }) => (replicas ?? machines) !== undefined, 'give replicas, or machines to remove'),
  upgrade: z.strictObject({
    ...named,
    kubernetesVersion: KubernetesVersionSchema.transform(withPrefix).optional(),
    ...TemplateChangesSchema.shape,
    template: ObjectNameSchema.optional(),
    bootstrapTemplate: ObjectNameSchema.optional(),
    allowDowngrade: flag,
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

export type PoolInput<Action extends PoolAction> = z.output<(typeof INPUTS)[Action]>;

export const poolInputFields = (action: PoolAction) => Object.keys(INPUTS[action].shape);

/** Validates a pool's name and namespace. They go into API paths, and an activity's argument is not trusted. */
export const parsePoolRef = ({ pool, namespace }: PoolRef): PoolRef => parsePoolInput('inspect', { pool, namespace });

export function parsePoolInput<Action extends PoolAction>(action: Action, input: unknown): PoolInput<Action> {
  const parsed = INPUTS[action].safeParse(input);
  if (parsed.success) return parsed.data as PoolInput<Action>;
  const usage = `one JSON object, such as ${EXAMPLES[action] ?? '{"pool": "workers"}'}`;
  const errors = describeIssues(parsed.error).join('; ');
  throw new CasementError(
    'InvalidInput',
    `The argument is invalid (${errors}). ${POOL_WORKFLOWS[action]} takes ${usage}. Its fields are ${poolInputFields(action).join(', ')}.`,
  );
}
