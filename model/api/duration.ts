import parseDuration from 'parse-duration';
import { z } from 'zod';

export const DurationSchema = z
  .string('must be a duration, such as 15s or 10m')
  .max(32)
  .regex(/^([0-9]{1,6}(ms|s|m|h))+$/, 'must be a duration, such as 15s or 10m');

/** Takes only text that `DurationSchema` has passed. */
export function milliseconds(duration: string): number {
  return parseDuration(duration) ?? 0;
}

const LEAST_MS = 1000;

/** For a time within which something has to happen. Nothing does in less than a second. */
export const PositiveDurationSchema = DurationSchema.refine(
  (duration) => milliseconds(duration) >= LEAST_MS,
  'must be at least 1s',
);

/** For a time limit that zero turns off. */
export const LimitSchema = DurationSchema.refine(
  (duration) => limitMs(duration) >= LEAST_MS,
  'must be at least 1s, or 0s for no limit',
);

/** Gives `Infinity` for no limit. */
export function limitMs(duration = '0s'): number {
  return milliseconds(duration) || Infinity;
}
