import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

/** Decodes UTF-8, or the UTF-16 that a byte-order mark announces. Every line ending becomes LF. */
export const decodeText = (bytes: Uint8Array) => legacyHookDecode(bytes).replace(/\r\n?/g, '\n');

/** Decoding leaves NUL characters in UTF-16 with no byte-order mark, in UTF-32, and in binary data. */
export const isNotText = (text: string) => text.includes('\0');

/** Follows the name of a file for which `isNotText` holds. */
export const NOT_TEXT = 'is not text in UTF-8, or in UTF-16 with a byte-order mark; save it as UTF-8';

/** Decoding leaves this mark where bytes were in another encoding, such as a Windows code page. */
export const isMisdecoded = (text: string) => text.includes('\uFFFD');

/** The known word that differs from `written` at most in letter case and the spaces around it. */
export function spellingOf(written: string, known: readonly string[]): string | undefined {
  return known.find((word) => word.toLowerCase() === written.trim().toLowerCase());
}

/** "a, b and 4 more": sorted and capped, so that a message changes only with the situation. */
export function listSome(names: string[], most = 3): string {
  const sorted = names.toSorted();
  const rest = sorted.length - most;
  return sorted.slice(0, most).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}

/** For text from a host's logs, which may quote a ServiceAccount token or a proxy's URL. */
export function redactTokens(text: string): string {
  return text.replace(/eyJ[\w-]{8,}(\.[\w-]*){0,2}/g, '[token]').replace(/:\/\/[^\s/]+@/g, '://[login]@');
}
