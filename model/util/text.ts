import { TextDecoder } from 'node:util';

/** Reads text as Windows tools write it: UTF-8 or UTF-16, with or without a byte-order mark, with any line ending. */
export function decodeText(bytes: Uint8Array): string {
  return new TextDecoder(encodingOf(bytes)).decode(bytes).replace(/\r\n?/g, '\n');
}

function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return 'utf-8';
}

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
