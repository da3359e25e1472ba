// How often a waiting workflow wakes up. It slows down, so that a wait of weeks keeps a short history.

const MINUTE_MS = 60_000;
export const SHORTEST_SLICE_MS = 10_000;

const clamp = (value: number, min: number, max: number) => Math.min(Math.max(value, min), max);

/** Returns how long one waiting activity, or one sleep, may last after a wait of `waitedMs`. */
export const sliceMs = (waitedMs: number) => clamp(waitedMs / 4, SHORTEST_SLICE_MS, 120 * MINUTE_MS);

/** Returns how often such an activity polls for something that it cannot watch. */
export const pollMs = (waitedMs: number, minMs: number) => clamp(waitedMs / 60, minMs, 15_000);

/** Returns the gap between reconciles. It grows with the fleet, so that they take a fixed share of a worker's time. */
export const requeueAfterMs = (hosts: number, minMs: number) => Math.max(hosts * 40, minMs);

/** Returns the age at which a wait for a slot starts. In a large fleet the wait will be long, so it starts slowly. */
export const headStartMs = (hosts: number) => Math.min(hosts * 8000, 60 * MINUTE_MS);

/** While a node is verified, the run checks this often whether the fleet asks for a rollback or another revision. */
export const FLEET_CHECK_MS = 15_000;
