/** As long as kubectl keeps a token that it read from a file. */
const DEFAULT_TTL_MS = 60_000;

/** The credentials that one request presents to the API server. */
export interface Credentials {
  authorization?: string;
  cert?: Buffer | string;
  key?: Buffer | string;
  /** In epoch milliseconds. Without it, they are cached for a minute. */
  expiresAt?: number;
}

export interface Login {
  credentials(): Promise<Credentials>;
  /** Drops the credentials after the API server has refused them, so that the next request gets new ones. */
  forget(): void;
}

export const bearer = (token: string) => `Bearer ${token.trim()}`;

/** Caches credentials until they expire. Concurrent requests share one fetch, and a failure is not cached. */
export function cachedLogin(fetch: () => Credentials | Promise<Credentials>): Login {
  let latest: Promise<Credentials> | undefined;
  let keptUntil = 0;
  async function renew(): Promise<Credentials> {
    keptUntil = Infinity;
    try {
      const credentials = await fetch();
      keptUntil = credentials.expiresAt ?? Date.now() + DEFAULT_TTL_MS;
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
