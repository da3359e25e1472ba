/** ssh2 writes 32 KiB at a time, so this many fill a channel's window of 2 MiB. */
const MOST_WRITES = 64;
const LEAST_WRITES = 8;
/** Enough for one host's programs to go at full speed. */
const SHARED_WRITES = 4 * MOST_WRITES;

let underWay = 0;

/**
 * Tells an upload how many writes it may have in flight. Each is held in memory until the host answers, so a process's
 * uploads share them. None waits for its share, or a slow host could hold up the others.
 */
export async function withWriteWindow<T>(upload: (writes: number) => Promise<T>): Promise<T> {
  const share = Math.floor(SHARED_WRITES / ++underWay);
  try {
    return await upload(Math.max(LEAST_WRITES, Math.min(MOST_WRITES, share)));
  } finally {
    underWay--;
  }
}
