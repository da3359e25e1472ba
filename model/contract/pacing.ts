// How often a waiting workflow comes up for air. It slows down, so that a wait of weeks keeps a short history.
// Workflows import this: no zod here.

const MINUTE_MS = 60_000;

const clamp = (value: number, least: number, most: number) => Math.min(Math.max(value, least), most);

/** How long one waiting activity, or one sleep between wake-ups, may last once the wait is this old. */
export const sliceMs = (waitedMs: number) => clamp(waitedMs / 4, 10_000, 120 * MINUTE_MS);

/** How often to ask again within that, where no watch can tell. */
export const pollMs = (waitedMs: number, leastMs: number) => clamp(waitedMs / 60, leastMs, 15_000);

/** A look at the whole fleet costs more the larger it is. Looks this far apart take a fixed share of a worker. */
export const lookGapMs = (hosts: number, leastMs: number) => Math.max(hosts * 40, leastMs);

/** In a large fleet a wait for a slot is long from its start, so it is paced as one that is already this old. */
export const headStartMs = (hosts: number) => Math.min(hosts * 8000, 60 * MINUTE_MS);

/** While a node is verified, the run checks this often whether the fleet asks for a rollback or another revision. */
export const FLEET_CHECK_MS = 15_000;
