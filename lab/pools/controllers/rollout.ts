// Computes the next size of each of a MachineDeployment's MachineSets.

export interface Size {
  /** The MachineSet's `spec.replicas`. */
  replicas: number;
  /** The number of its Machines, including those that are being deleted. */
  existing: number;
  /** The number of Machines that the set keeps under the strategy OnDelete. */
  remaining: number;
  available: number;
}

export interface RolloutSpec {
  replicas: number;
  surge: number;
  unavailable: number;
  rolling: boolean;
}

export const sum = <T>(items: T[], amount: (item: T) => number | undefined) =>
  items.reduce((total, item) => total + (amount(item) ?? 0), 0);

const asked = (sizes: Size[]) => sum(sizes, ({ replicas }) => replicas);

/** Returns the next sizes of the old sets, oldest first, and then that of the current set. */
export function nextSizes(spec: RolloutSpec, old: Size[], current: Size): number[] {
  const occupied = sum([...old, current], ({ replicas, existing }) => Math.max(replicas, existing));
  const room = Math.max(0, spec.replicas + spec.surge - occupied);
  const grown = { ...current, replicas: Math.min(spec.replicas, current.replicas + room) };
  return [...(spec.rolling ? shrinkByRolling : shrinkOnDelete)(spec, old, grown), grown.replicas];
}

/**
 * Scales the old sets down for a rolling update. Unavailable Machines are removed first, because that costs no
 * availability.
 */
function shrinkByRolling(spec: RolloutSpec, old: Size[], current: Size): number[] {
  const available = (size: Size) => Math.min(size.available, size.replicas);
  const needed = spec.replicas - spec.unavailable;
  const spare = asked(old) + available(current) - needed;
  const cleaned = reduce(old, spare, (size) => size.replicas - available(size));
  const surplus = sum([...cleaned, current], available) - needed;
  return reduce(cleaned, surplus).map(({ replicas }) => replicas);
}

function shrinkOnDelete(spec: RolloutSpec, old: Size[], current: Size): number[] {
  const left = old.map((size) => ({ ...size, replicas: Math.min(size.replicas, size.remaining) }));
  return reduce(left, asked([...left, current]) - spec.replicas).map(({ replicas }) => replicas);
}

function reduce(sizes: Size[], by: number, most = (size: Size) => size.replicas): Size[] {
  let left = Math.max(0, by);
  return sizes.map((size) => {
    const cut = Math.min(left, most(size));
    left -= cut;
    return { ...size, replicas: size.replicas - cut };
  });
}

/**
 * Returns the sizes for a paused MachineDeployment, which still scales. During a rollout the largest set takes the
 * whole change.
 */
export function pausedSizes(spec: RolloutSpec, sizes: Size[]): number[] {
  const active = sizes.filter(({ replicas }) => replicas > 0);
  if (active.length <= 1) return sizes.map((size) => (size === (active[0] ?? sizes.at(-1)) ? spec.replicas : 0));
  const allowed = spec.replicas > 0 ? spec.replicas + spec.surge : 0;
  const change = spec.rolling ? allowed - asked(sizes) : 0;
  const [largest] = active.toSorted((one, other) => other.replicas - one.replicas);
  return sizes.map((size) => (size === largest ? Math.max(0, size.replicas + change) : size.replicas));
}
