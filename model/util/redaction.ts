// Removes secrets from text that will leave the cluster. It finds them by pattern and by their known values.

import { redactTokens } from './text.js';

const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY-----[^]*?-----END [A-Z ]*PRIVATE KEY-----/g;
/** Redacting anything shorter would also remove ordinary words. */
const SHORTEST_SECRET = 6;
/** Helm keeps a whole release under `release`. */
const PUBLIC_FIELD = /^(username|release|TEMPORAL_(ADDRESS|NAMESPACE))$|\.crt$/;
const AUTHORIZATION = /\b(Basic|Bearer) [\w+/=.-]{8,}/g;
/** A signed URL has its signature in the query. */
const QUERY = /(https?:\/\/[^\s"?]+)\?[^\s"\\]+/g;

function collectStrings(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value ? Object.values(value).flatMap(collectStrings) : [];
}

/** Returns a secret value, and the parts of it that may appear alone. */
function splitSecret(text: string): string[] {
  const logins = [...text.matchAll(/"(?:auth|password|https?)"\s*:\s*"([^"]+)"/g)].flatMap(([, login = '']) => [
    login,
    login.replace(/^[^:]*:/, ''),
    Buffer.from(login, 'base64')
      .toString()
      .replace(/^[^:]*:/, ''),
  ]);
  return [text.trim(), ...logins, ...(text.match(/^[A-Za-z0-9+/]{60,}$/gm) ?? [])];
}

/** Lists the strings to redact. They come from the Secrets' data, and from any URL with a login in `others`. */
export function secretsIn(secretData: Record<string, string>[], others: unknown): string[] {
  const values = secretData.flatMap(Object.entries).filter(([field]) => !PUBLIC_FIELD.test(field));
  const inUrls = collectStrings(others).flatMap((text) =>
    [...text.matchAll(/:\/\/[^\s/:]*:([^\s/]+)@/g)].map(([, password = '']) => password),
  );
  const plain = [
    ...values.flatMap(([, base64]) => splitSecret(Buffer.from(base64 as string, 'base64').toString())),
    ...inUrls,
  ];
  const forms = plain
    .filter(({ length }) => length >= SHORTEST_SECRET)
    .flatMap((text) => [
      text,
      encodeURIComponent(text),
      JSON.stringify(text).slice(1, -1),
      Buffer.from(text).toString('base64'),
    ]);
  return [...new Set(forms)].sort((a, b) => b.length - a.length);
}

export function redact(text: string, secrets: string[]): string {
  const masked = redactTokens(text)
    .replace(PRIVATE_KEY, '[key]')
    .replace(AUTHORIZATION, '$1 [secret]')
    .replace(QUERY, '$1?[query]');
  return secrets.reduce((rest, secret) => rest.replaceAll(secret, '[secret]'), masked);
}
