// Errors that only a worker meets. It keeps them in the fleet's status, where the commands and the metrics read them.

import type { Problem } from '../api/fleet.js';
import type { HostRecord } from '../api/host.js';
import { hasCategory } from '../contract/reasons/index.js';
import type { FleetView } from '../reconcile/fleet-config.js';
import { weakMemoize } from '../util/memoize.js';

/** These keep the fleet's object under etcd's limit when every host has an error. */
const MOST_ERRORS = 500;
const MOST_CHARS = 1000;

/** In a fixed order, so that the same errors cause no write. */
export function sortErrors(errors: Problem[]): Problem[] {
  const keyOf = ({ host = '', message }: Problem) => `${host} ${message}`;
  return errors
    .toSorted((a, b) => keyOf(a).localeCompare(keyOf(b)))
    .slice(0, MOST_ERRORS)
    .map((error) => ({ ...error, message: error.message.slice(0, MOST_CHARS) }));
}

/** Gives what the last reconcile could not do. An invalid host is left out, since its record shows that directly. */
export const storedErrors = ({ fleet }: FleetView) =>
  (fleet?.status.problems ?? []).filter(({ reason }) => hasCategory(reason, 'reconcile') && reason !== 'InvalidHost');

export const invalidHostError = ({ name, invalid }: HostRecord): Problem | undefined =>
  invalid === undefined ? undefined : { reason: 'InvalidHost', message: invalid, host: name };

const hostsWithErrors = weakMemoize((view: FleetView) => new Set(storedErrors(view).map(({ host }) => host)));

/** No other host should wait for such a one to go first. */
export const hasError = (host: HostRecord, view: FleetView) => !!host.invalid || hostsWithErrors(view).has(host.name);
