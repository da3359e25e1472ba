/** Copies a history with each text in it changed, also inside payloads. */
export function mapTexts(history: unknown, change: (text: string, field: string) => string) {
  return JSON.parse(JSON.stringify(history), (field, value: unknown) => {
    if (typeof value !== 'string') return value;
    if (field !== 'data') return change(value, field);
    return Buffer.from(change(Buffer.from(value, 'base64').toString(), field)).toString('base64');
  });
}
