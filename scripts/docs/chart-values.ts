import { readFileSync } from 'node:fs';
import { isMap, parseDocument, type Node, type Scalar, type YAMLMap } from 'yaml';
import { code, defaultCell, table } from './markdown.js';

type Values = YAMLMap<Scalar<string>, Node>;

/** A key with a comment is one value. A key without one is a group of values. */
function rows(values: Values, prefix: string): string[][] {
  return values.items.flatMap(({ key, value }, index) => {
    const path = prefix + key.value;
    // The parser gives the comment of a group's first key to the group.
    const comment = key.commentBefore ?? (index === 0 ? values.commentBefore : undefined);
    if (comment) return [[code(path), defaultCell(value?.toJSON()), comment.replace(/\s+/g, ' ').trim()]];
    if (isMap(value) && value.items.length > 0) return rows(value as Values, `${path}.`);
    throw new Error(`The chart's value ${path} has no description. Add a comment above it in values.yaml.`);
  });
}

/** Lists every value of the chart, from the comments in its values.yaml. */
export function chartValuesTable(): string {
  const text = readFileSync(new URL('../../deploy/chart/values.yaml', import.meta.url), 'utf8');
  return table(['Value', 'Default', 'Description'], rows(parseDocument(text).contents as Values, ''));
}
