import fc from 'fast-check';

/** The same cases on every run. PROPERTY_SEED=N tries others. */
export const seeded = (numRuns: number) => ({ seed: Number(process.env.PROPERTY_SEED ?? 1), numRuns });

/** What some shell, JSON reader or console would take for more than text. */
export const LOOKALIKES = [
  '2026-01-02T03:04:05Z',
  '2026-01-02T03:04:05.6789012+01:00',
  '/Date(1700000000000)/',
  '\\/Date(1700000000000)\\/',
  '{"a":[1,null]}',
  '[]',
  'null',
  '007',
  '1e3',
  '$true',
  '$(1+1)',
  '%PATH%',
  '--%',
  '\\u0041',
  '__proto__',
  '<casement>',
];

const PUNCTUATION = fc.constantFrom(...Array.from('"\'`\\ \t\r\n$%^&|<>;:,=#*!?@-(){}[]‘’“”\u0085\u00a0\u2028\ufeff'));

/** Any well-formed Unicode text, with punctuation far more often than chance would have it. */
export const anyText = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string({ unit: 'binary-ascii' }),
  fc.string({ unit: fc.oneof(PUNCTUATION, fc.constantFrom('a', 'ü', '漢', '😀')) }),
  fc.constantFrom(...LOOKALIKES),
);
