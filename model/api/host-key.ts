import { createHash } from 'node:crypto';
import { z } from 'zod';

const FINGERPRINT = /^SHA256:[A-Za-z0-9+/]{43}$/;

/** The key's type is the first field of its wire form. */
function typeOf(wire: Buffer): string {
  return wire.length < 4 ? '' : wire.subarray(4, 4 + wire.readUInt32BE(0)).toString('latin1');
}

/** `TYPE BASE64`, as in a .pub file. */
export function formatKey(wire: Buffer): string {
  return `${typeOf(wire)} ${wire.toString('base64')}`;
}

/** What `ssh-keygen -l` prints. Takes `TYPE BASE64`, or a fingerprint itself. */
export function keyFingerprint(key: string): string {
  if (FINGERPRINT.test(key)) return key;
  const wire = Buffer.from(key.split(' ')[1] ?? '', 'base64');
  return `SHA256:${createHash('sha256').update(wire).digest('base64').replace(/=+$/, '')}`;
}

function isPublicKey(key: string): boolean {
  const [type, body = ''] = key.split(' ');
  const wire = Buffer.from(body, 'base64');
  return wire.length > 32 && typeOf(wire) === type && wire.toString('base64') === body;
}

/** Drops the comment, and what ssh-keyscan and `ssh-keygen -l` print first: the host's name and the key's size. */
function keyIn(line: string): string {
  const [first = '', second = '', third = ''] = line.trim().split(/\s+/, 3);
  const fingerprints = [first, second].map((word) => word.replace(/^sha256:/i, 'SHA256:').replace(/=$/, ''));
  const keys = [`${first.toLowerCase()} ${second}`, `${second.toLowerCase()} ${third}`];
  return keys.find(isPublicKey) ?? fingerprints.find((word) => FINGERPRINT.test(word)) ?? '';
}

export const HostKeySchema = z
  .string()
  .transform(keyIn)
  .refine((key) => key !== '', "must be the line in the host's ssh_host_ed25519_key.pub, or its SHA256: fingerprint");
