/** As long as kubectl keeps a token that it read from a file. */
const KEPT_MS = 60_000;

export type Headers = Record<string, string | string[]>;

/** What one request shows the API server. */
export interface Credentials {
  headers?: Headers;
  cert?: Buffer | string;
  key?: Buffer | string;
}

export interface Login {
  credentials(): Promise<Credentials>;
  /** Called when the API server has refused them, so that the next request gets new ones. */
  forget(): void;
}

/** Without `expiresAt`, in epoch milliseconds, they are fetched again after a minute. */
export type Expiring = Credentials & { expiresAt?: number };

export const bearer = (token: string): Headers => ({ authorization: `Bearer ${token.trim()}` });

export function fixed(credentials: Credentials): Login {
  return { credentials: () => Promise.resolve(credentials), forget: () => undefined };
}

/** Requests that come during a fetch share it. A failure is not kept. */
export function cached(fetch: () => Expiring | Promise<Expiring>): Login {
  let latest: Promise<Credentials> | undefined;
  let keptUntil = 0;
  async function renew(): Promise<Credentials> {
    keptUntil = Infinity;
    try {
      const { expiresAt = Date.now() + KEPT_MS, ...credentials } = await fetch();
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
