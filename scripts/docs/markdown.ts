export const code = (text: string) => `\`${text}\``;

export function table(headings: string[], rows: string[][]): string {
  const line = (cells: string[]) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [headings, headings.map(() => '---'), ...rows].map(line).join('\n');
}

/** Escapes plain text, so that Markdown does not take a word such as `<dir>` for an HTML tag. */
export const escapeText = (text: string) => text.replaceAll('<', '&lt;');

/** Shows a default value as a user would write it. An empty one is not shown. */
export function defaultCell(value: unknown): string {
  const text = typeof value === 'string' ? value : JSON.stringify(value ?? {}, null, 1).replace(/\s+/g, ' ');
  return ['', '{}', '[]'].includes(text) ? '' : code(text);
}
