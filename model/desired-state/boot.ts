import { z } from 'zod';

/** One boot of a host, as seen at `now`. Both times are by its own clock. */
export const BootSchema = z.object({
  bootTime: z.string().describe("When Windows started, by the host's clock."),
  now: z.string().describe("When Casement read that time, by the host's clock."),
});

export type Boot = z.infer<typeof BootSchema>;

const MOST_DRIFT_MS = 60_000;

/**
 * The boot times, in epoch milliseconds, that still mean this boot. Windows works the time out from its clock, so it
 * shifts when that is adjusted; a restart moves it by at least the uptime.
 */
export function bootRange({ bootTime, now }: Boot): { earliest: number; latest: number } {
  const booted = Date.parse(bootTime);
  const drift = Math.min(Math.ceil(Math.max(Date.parse(now) - booted, 2) / 2), MOST_DRIFT_MS);
  return { earliest: booted - drift, latest: booted + drift };
}

export function isSameBoot(known: Boot, { bootTime }: Boot): boolean {
  const { earliest, latest } = bootRange(known);
  return Date.parse(bootTime) >= earliest && Date.parse(bootTime) <= latest;
}
