import parseDuration from 'parse-duration';
import { z } from 'zod';

export const DurationSchema = z
  .string('must be a duration, such as 15s or 10m')
  .max(32)
  .regex(/^([0-9]{1,6}(ms|s|m|h))+$/, 'must be a duration, such as 15s or 10m');

/** Converts a duration that `DurationSchema` has accepted. */
export function milliseconds(duration: string): number {
  return parseDuration(duration) ?? 0;
}

const MIN_MS = 1000;

/** A deadline. It must be at least a second, since nothing finishes sooner. */
export const PositiveDurationSchema = DurationSchema.refine(
  (duration) => milliseconds(duration) >= MIN_MS,
  'must be at least 1s',
);

/** A time limit that zero turns off. */
export const LimitSchema = DurationSchema.refine(
  (duration) => limitMs(duration) >= MIN_MS,
  'must be at least 1s, or 0s for no limit',
);

/** Converts a time limit to milliseconds. It returns `Infinity` for no limit. */
export function limitMs(duration = '0s'): number {
  return milliseconds(duration) || Infinity;
}
