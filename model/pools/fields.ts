// Reads fields by path from objects of unknown shape, so that one error in a file does not hide the others.

import type { Metadata } from '../kubernetes/objects.js';
import { isRecord } from '../util/json.js';

export type Json = Record<string, unknown>;

export interface Manifest extends Json {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
}

export interface FieldError {
  field: string;
  message: string;
}

export function valueAt(value: unknown, path: string): unknown {
  return path.split('.').reduce((at, key) => (typeof at === 'object' && at ? (at as Json)[key] : undefined), value);
}

export function textAt(value: unknown, path: string): string | undefined {
  const found = valueAt(value, path);
  return typeof found === 'string' && found !== '' ? found : undefined;
}

export function listAt(value: unknown, path: string): unknown[] {
  const found = valueAt(value, path);
  return Array.isArray(found) ? found : [];
}

export function recordAt(value: unknown, path: string): Json {
  const found = valueAt(value, path);
  return isRecord(found) ? found : {};
}

export const nested = (path: string, value: unknown) =>
  path.split('.').reduceRight((inner, key) => ({ [key]: inner }), value) as Json;

/** Returns a copy without these fields. An object that held nothing else is removed too. */
export function without<T extends object>(object: T, ...paths: string[]): T {
  const kept = Object.entries(object).flatMap(([key, value]: [string, unknown]) => {
    if (paths.includes(key)) return [];
    const below = paths.filter((path) => path.startsWith(`${key}.`)).map((path) => path.slice(key.length + 1));
    if (below.length === 0 || !isRecord(value)) return [[key, value]];
    const rest = without(value, ...below);
    return Object.keys(rest).length > 0 ? [[key, rest]] : [];
  });
  return Object.fromEntries(kept) as T;
}

/** Lists every string inside a value, with the path of its field. */
export function listStrings(value: unknown, path: string[] = []): { field: string; text: string }[] {
  if (typeof value === 'string') return [{ field: path.join('.'), text: value }];
  if (typeof value !== 'object' || !value) return [];
  return Object.entries(value).flatMap(([key, inner]) => listStrings(inner, [...path, key]));
}

/** Returns an error for each field whose value an earlier field already has. */
export function duplicates(values: { field: string; value?: string }[], what: string): FieldError[] {
  const firsts = new Map(values.toReversed().map(({ value, field }) => [value, field]));
  return values.flatMap(({ field, value }) => {
    const first = firsts.get(value) ?? field;
    return value === undefined || first === field
      ? []
      : { field, message: `${what} ${value} is already used by ${first}` };
  });
}
