// The fields of a pool's objects: the schemas of their values, and reading them by path. An object may have any shape,
// so that one error in a file does not hide the others.

import { z } from 'zod';
import { matching, required } from '../api/fields.js';
import type { Metadata } from '../kubernetes/objects.js';
import { isRecord, mergeJson } from '../util/json.js';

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

/** Returns a copy with this field set. An object is merged into the one that the field already holds. */
export function withField<T extends object>(object: T, path: string, value: unknown): T {
  const nested = path.split('.').reduceRight((inner, key) => ({ [key]: inner }), value) as Json;
  return mergeJson(object, nested) as T;
}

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

export const TextSchema = z
  .string(required('must be text; put it in quotes'))
  .refine((text) => text.trim() !== '', 'must not be empty');

export const KubernetesVersionSchema = matching(
  String.raw`v?\d+\.\d+\.\d+([-+][\w.+-]+)?`,
  256,
  'must be a whole Kubernetes version, such as v1.34.3',
);

export const ReplicasSchema = z.int(required('must be a whole number')).min(0, 'must not be negative');

export const SizeSchema = z.int(required('must be a whole number of GB')).min(1, 'must be at least 1 (GB)');

export const PathSchema = TextSchema.startsWith('/', 'must be an absolute path');

/** An object that has these fields, and may have others. */
export const objectWith = <T extends z.ZodRawShape>(shape: T) => z.looseObject(shape, required('must be an object'));
