// The list of providers, and what is asked of all of them. No other file imports from a provider's folder.

import { textAt } from '../fields.js';
import { hcs } from './hcs/index.js';
import type { Provider } from './provider.js';

const PROVIDERS: Provider[] = [hcs];
export const PASSWORD_FIELDS = PROVIDERS.flatMap(({ passwordFields }) => passwordFields);

/** Casement uses this provider where no object names one: in "casement pool init", and for a workflow's `entries`. */
export const DEFAULT_PROVIDER = hcs;

/** Finds the provider of a machine template or a configuration pool. Returns `undefined` for any other kind. */
export const findProvider = (kind: string | undefined) =>
  PROVIDERS.find(({ templateKind, configPoolKind }) => kind === templateKind || kind === configPoolKind);

/** Replaces the objects' passwords in a text. An API server or a provider may quote the object that it refuses. */
export function hidePasswords(text: string, ...objects: unknown[]): string {
  return objects
    .flatMap((object) => PASSWORD_FIELDS.flatMap((field) => textAt(object, field) ?? []))
    .sort((a, b) => b.length - a.length)
    .flatMap((password) => [JSON.stringify(password).slice(1, -1), password])
    .reduce((rest, password) => rest.replaceAll(password, '[password]'), text);
}
