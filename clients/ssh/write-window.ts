/** ssh2 writes 32 KiB at a time, so this many fill a channel's window of 2 MiB. */
const MAX_WRITES = 64;
const MIN_WRITES = 8;
/** Enough for one host's programs to go at full speed. */
const SHARED_WRITES = 4 * MAX_WRITES;

let activeUploads = 0;

/**
 * Tells an upload how many writes it may have in flight. Each write stays in memory until the host answers, so all
 * uploads share one budget. No upload waits for its share, because a slow host would then hold up the others.
 */
export async function withWriteWindow<T>(upload: (writes: number) => Promise<T>): Promise<T> {
  const share = Math.floor(SHARED_WRITES / ++activeUploads);
  try {
    return await upload(Math.max(MIN_WRITES, Math.min(MAX_WRITES, share)));
  } finally {
    activeUploads--;
  }
}
