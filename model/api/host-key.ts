import { createHash } from 'node:crypto';
import { z } from 'zod';

const FINGERPRINT = /^SHA256:[A-Za-z0-9+/]{43}$/;

/** Reads the key's type, which is the first field of its wire format. */
function keyType(wire: Buffer): string {
  return wire.length < 4 ? '' : wire.subarray(4, 4 + wire.readUInt32BE(0)).toString('latin1');
}

/** Formats a key as `TYPE BASE64`, as in a .pub file. */
export function formatKey(wire: Buffer): string {
  return `${keyType(wire)} ${wire.toString('base64')}`;
}

/** Returns the fingerprint that `ssh-keygen -l` prints. It accepts `TYPE BASE64`, or a fingerprint. */
export function keyFingerprint(key: string): string {
  if (FINGERPRINT.test(key)) return key;
  const wire = Buffer.from(key.split(' ')[1] ?? '', 'base64');
  return `SHA256:${createHash('sha256').update(wire).digest('base64').replace(/=+$/, '')}`;
}

function isPublicKey(key: string): boolean {
  const [type, body = ''] = key.split(' ');
  const wire = Buffer.from(body, 'base64');
  return wire.length > 32 && keyType(wire) === type && wire.toString('base64') === body;
}

/** Extracts the key from a line. It drops the comment, and the host or size that ssh-keyscan and ssh-keygen print. */
function extractKey(line: string): string {
  const [first = '', second = '', third = ''] = line.trim().split(/\s+/, 3);
  const fingerprints = [first, second].map((word) => word.replace(/^sha256:/i, 'SHA256:').replace(/=$/, ''));
  const keys = [`${first.toLowerCase()} ${second}`, `${second.toLowerCase()} ${third}`];
  return keys.find(isPublicKey) ?? fingerprints.find((word) => FINGERPRINT.test(word)) ?? '';
}

export const HostKeySchema = z
  .string()
  .transform(extractKey)
  .refine((key) => key !== '', "must be the line in the host's ssh_host_ed25519_key.pub, or its SHA256: fingerprint");
