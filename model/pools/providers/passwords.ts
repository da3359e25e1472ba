// Keeps a template's password out of every message, name and history.

import { textAt, without, type Json } from '../fields.js';
import { PROVIDERS } from './index.js';

const PASSWORD_FIELDS = PROVIDERS.flatMap(({ passwordFields }) => passwordFields);

export const isPasswordField = (field: string) => PASSWORD_FIELDS.includes(field);
export const withoutPassword = (template: Json) => without(template, ...PASSWORD_FIELDS);

/** Replaces the objects' passwords in a text. An API server or a provider may quote the object that it refuses. */
export function hidePasswords(text: string, ...objects: unknown[]): string {
  return objects
    .flatMap((object) => PASSWORD_FIELDS.flatMap((field) => textAt(object, field) ?? []))
    .sort((a, b) => b.length - a.length)
    .flatMap((password) => [JSON.stringify(password).slice(1, -1), password])
    .reduce((rest, password) => rest.replaceAll(password, '[password]'), text);
}
