/** As long as kubectl keeps a token that it read from a file. */
const DEFAULT_TTL_MS = 60_000;

export type Headers = Record<string, string | string[]>;

/** The credentials that one request presents to the API server. */
export interface Credentials {
  headers?: Headers;
  cert?: Buffer | string;
  key?: Buffer | string;
}

export interface Login {
  credentials(): Promise<Credentials>;
  /** Drops the credentials after the API server has refused them, so that the next request gets new ones. */
  forget(): void;
}

/** Credentials that expire at `expiresAt`, in epoch milliseconds, or else after a minute. */
export type ExpiringCredentials = Credentials & { expiresAt?: number };

export const bearer = (token: string): Headers => ({ authorization: `Bearer ${token.trim()}` });

export function staticLogin(credentials: Credentials): Login {
  return { credentials: () => Promise.resolve(credentials), forget: () => undefined };
}

/** Caches credentials until they expire. Concurrent requests share one fetch, and a failure is not cached. */
export function cachedLogin(fetch: () => ExpiringCredentials | Promise<ExpiringCredentials>): Login {
  let latest: Promise<Credentials> | undefined;
  let keptUntil = 0;
  async function renew(): Promise<Credentials> {
    keptUntil = Infinity;
    try {
      const { expiresAt = Date.now() + DEFAULT_TTL_MS, ...credentials } = await fetch();
      keptUntil = expiresAt;
      return credentials;
    } catch (error) {
      keptUntil = 0;
      throw error;
    }
  }
  return {
    credentials: () => (latest && Date.now() < keptUntil ? latest : (latest = renew())),
    forget() {
      if (keptUntil !== Infinity) keptUntil = 0;
    },
  };
}
