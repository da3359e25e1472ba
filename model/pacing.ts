// How often a waiting workflow comes up for air. It slows down, so that a wait of weeks keeps a short history.
// Workflows import this: no zod here.

const MINUTE_MS = 60_000;

const clamp = (value: number, least: number, most: number) => Math.min(Math.max(value, least), most);

/** How long one waiting activity, or one sleep between wake-ups, may last once the wait is this old. */
export const sliceMs = (waitedMs: number) => clamp(waitedMs / 4, 10_000, 120 * MINUTE_MS);

/** How often to ask again within that, where no watch can tell. */
export const pollMs = (waitedMs: number, leastMs: number) => clamp(waitedMs / 60, leastMs, 15_000);
