// The Ready condition and the observed generation, as Kubernetes' API conventions define them.

import { z } from 'zod';
import type { ReasonAndMessage } from '../contract/progress.js';
import type { Reason } from '../contract/reasons/index.js';
import { optionalInt } from './fields.js';
import { formatTime } from '../util/text.js';

/** Accepts any string, since another version of Casement may have stored a reason that is not in the catalogue. */
export const ReasonSchema = z.string() as z.ZodType<Reason>;

const ConditionSchema = z.object({
  type: z.string().describe('The name of the condition. Casement sets only Ready.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether the condition holds.'),
  reason: ReasonSchema.describe('The cause, as one word that a script can test.'),
  message: z.string().describe('The cause, for a person to read.'),
  lastTransitionTime: z.string().describe('When the status of the condition last changed.'),
  observedGeneration: optionalInt('The metadata.generation that this condition describes.'),
});

export const CONDITION_FIELDS = {
  observedGeneration: optionalInt('The metadata.generation that this status describes.'),
  conditions: z
    .array(ConditionSchema)
    .optional()
    .meta({
      description: 'The condition Ready is True when everything is up to date and in service.',
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['type'],
    }),
};

type Conditions = z.infer<z.ZodObject<typeof CONDITION_FIELDS>>;

/** The Ready condition, without its time and generation. */
export interface Readiness extends ReasonAndMessage {
  type: 'Ready';
  status: 'True' | 'False' | 'Unknown';
}

export function readiness(status: Readiness['status'], { reason, message }: ReasonAndMessage): Readiness {
  return { type: 'Ready', status, reason, message };
}

export const storedReadiness = ({ conditions }: Conditions) => conditions?.find(({ type }) => type === 'Ready');

/** Sets Ready, and keeps any other condition. Its time changes only with its status, so a repeat writes nothing. */
export function setReadiness(before: Conditions, ready: Readiness, generation: number | undefined, now: number) {
  const stored = storedReadiness(before);
  const lastTransitionTime = stored?.status === ready.status ? stored.lastTransitionTime : formatTime(now);
  const others = (before.conditions ?? []).filter((condition) => condition !== stored);
  return {
    observedGeneration: generation,
    conditions: [{ ...ready, lastTransitionTime, observedGeneration: generation }, ...others],
  } satisfies Conditions;
}
