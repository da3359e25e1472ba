const utf16 = (text: string) => Buffer.from(text, 'utf16le');
const crlf = (text: string) => text.replaceAll('\n', '\r\n');

/** What editors and shells make of any text file. */
export const SAVED_AS: Record<string, (text: string) => Buffer> = {
  'as written': (text) => Buffer.from(text),
  'with a byte-order mark': (text) => Buffer.from(`\uFEFF${text}`),
  'with CRLF': (text) => Buffer.from(crlf(text)),
  'with CR': (text) => Buffer.from(text.replaceAll('\n', '\r')),
  'as PowerShell redirects': (text) => utf16(`\uFEFF${crlf(text)}`),
  'in big-endian UTF-16': (text) => utf16(`\uFEFF${text}`).swap16(),
  'with spaces at the ends of lines': (text) => Buffer.from(text.replaceAll('\n', '  \n')),
  'with no last newline': (text) => Buffer.from(text.trimEnd()),
  'between empty lines': (text) => Buffer.from(`\n \n${text}\n\n`),
  'between comments': (text) => Buffer.from(`# Zoë's\n${text}\n# the end\n`),
  'with a comment in a code page': (text) => Buffer.from(`# Zoë's\n${text}`, 'latin1'),
};

/** Encodings that Casement does not guess. */
export const UNMARKED: Record<string, (text: string) => Buffer> = {
  'in UTF-16 with no mark': utf16,
  'in big-endian UTF-16 with no mark': (text) => utf16(text).swap16(),
  'in UTF-32': (text) => Buffer.from([...Buffer.from(text)].flatMap((byte) => [byte, 0, 0, 0])),
};

export const NOT_TEXT = /is not text in UTF-8, or in UTF-16 with a byte-order mark; save it as UTF-8/;
