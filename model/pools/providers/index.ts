// The list of providers. No other file imports from a provider's folder.

import { hcs } from './hcs/index.js';
import type { Provider } from './provider.js';

export const PROVIDERS: Provider[] = [hcs];

/** Casement uses this provider where no object names one: in "casement pool init", and for a workflow's `entries`. */
export const DEFAULT_PROVIDER = hcs;

/** Finds the provider of a machine template or a configuration pool. Returns `undefined` for any other kind. */
export const findProvider = (kind: string | undefined) =>
  PROVIDERS.find(({ templateKind, configPoolKind }) => kind === templateKind || kind === configPoolKind);
