import { z } from 'zod';

/** The boot time that a host reported, and when it reported it. Both are by the host's clock. */
export const BootSchema = z.object({
  bootTime: z.string().describe("When Windows started, by the host's clock."),
  now: z.string().describe("When Casement read that time, by the host's clock."),
});

export type Boot = z.infer<typeof BootSchema>;

const MAX_DRIFT_MS = 60_000;

/**
 * Returns the range of boot times, in epoch milliseconds, that count as this boot. Windows derives the boot time from
 * its clock, so the value shifts when the clock is adjusted. A restart moves it by at least the uptime.
 */
export function bootRange({ bootTime, now }: Boot): { earliest: number; latest: number } {
  const booted = Date.parse(bootTime);
  const drift = Math.min(Math.ceil(Math.max(Date.parse(now) - booted, 2) / 2), MAX_DRIFT_MS);
  return { earliest: booted - drift, latest: booted + drift };
}

export function isSameBoot(known: Boot, { bootTime }: Boot): boolean {
  const { earliest, latest } = bootRange(known);
  return Date.parse(bootTime) >= earliest && Date.parse(bootTime) <= latest;
}
