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
