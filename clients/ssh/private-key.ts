import { createPrivateKey } from 'node:crypto';
import ssh2 from 'ssh2';
import sshpk from 'sshpk';
import { formatKey, keyFingerprint } from '../../model/api/host-key.js';
import { inMiB, LIMITS } from '../../model/api/limits.js';
import { KEY_SECRET, KEY_SECRET_FIELD } from '../../model/contract/names.js';
import type { Reason } from '../../model/contract/reasons/index.js';
import { CasementError } from '../../model/util/errors.js';
import { decodeText, isNotText, NOT_TEXT } from '../../model/util/text.js';

export interface PrivateKey {
  /** In a form that ssh2 reads. */
  text: string;
  /** As in an authorized keys file, with no comment. */
  publicKey: string;
  fingerprint: string;
}

/** Converts a key to OpenSSH's form, because ssh2 reads no PKCS#8, which OpenSSL 3 and most clouds write. */
function toOpenSsh(pem: string): string {
  // sshpk needs a curve's public point in full, and Java leaves it out. A JWK always has it.
  const complete = createPrivateKey({ key: createPrivateKey(pem).export({ format: 'jwk' }), format: 'jwk' });
  return sshpk.parsePrivateKey(complete.export({ format: 'pem', type: 'pkcs8' }), 'pem').toString('openssh');
}

const USE_ANOTHER = 'Put an RSA, ECDSA or Ed25519 private key there, in PEM or OpenSSH form and with no passphrase.';
const TOO_LARGE = `is larger than the limit of ${inMiB(LIMITS.keyBytes)}. ${USE_ANOTHER}`;
const ENCRYPTED = 'is encrypted: it has a passphrase. Remove it from a copy with "ssh-keygen -p -N \'\' -f COPY".';
const DAMAGED = `is not a private key that SSH can use: it is damaged, or of another type. ${USE_ANOTHER}`;

/** The files that people give by mistake in place of a private key, each with its advice. */
const MISTAKES: [RegExp, string][] = [
  [/PuTTY-User-Key-File/, 'is a PuTTY key. Convert it with "puttygen KEY.ppk -O private-openssh -o KEY".'],
  [/PRIVATE KEY/, 'is not a private key in full: its BEGIN or END line is missing or damaged. Copy it again, whole.'],
  [
    /(ssh|ecdsa)-\S{1,64}\s+AAAA|BEGIN [\w ]{0,8}PUBLIC KEY/,
    'is a public key. Put the private key there. That is usually the file of the same name without .pub.',
  ],
  [/BEGIN CERTIFICATE/, `is a certificate. ${USE_ANOTHER}`],
  [/^\s*LS0tLS1CRUdJT/, 'is encoded in base64 once too often. Give the key itself to stringData or --from-file.'],
  [/^\s*$/, `is empty. ${USE_ANOTHER}`],
];

const PRIVATE_BLOCK = /-----BEGIN ((?:[A-Z]+ )?PRIVATE KEY)-----((?:(?!-----)[^])*)-----END \1-----/g;

/** Rebuilds a PEM block, because pasting may indent a key, join its lines, or leave a literal "\n" in it. */
function rewrapPem(label: string, body: string): string {
  const lines = body.replace(/\s|\\[rn]/g, '').replace(/.{1,64}/g, '$&\n');
  return `-----BEGIN ${label}-----\n${lines}-----END ${label}-----\n`;
}

function parseBlock([, label = '', body = '']: RegExpMatchArray): PrivateKey | string {
  if (label.startsWith('ENCRYPTED') || /Proc-Type:\s*4,\s*ENCRYPTED/.test(body)) return ENCRYPTED;
  try {
    const pem = rewrapPem(label, body);
    const text = /^(OPENSSH|DSA)/.test(label) ? pem : toOpenSsh(pem);
    const key = ssh2.utils.parseKey(text);
    if (key instanceof Error) return key.message.includes('passphrase') ? ENCRYPTED : DAMAGED;
    const publicKey = formatKey(key.getPublicSSH());
    return { text, publicKey, fingerprint: keyFingerprint(publicKey) };
  } catch {
    return DAMAGED;
  }
}

/** Reads the private key among any comments, curve parameters, certificates and public keys. Errors name `source`. */
export function readPrivateKey(
  bytes: Uint8Array,
  source = `${KEY_SECRET_FIELD} in Secret ${KEY_SECRET}`,
  reason: Reason = 'InvalidKey',
): PrivateKey {
  const invalid = (fault: string) => new CasementError(reason, `${source} ${fault}`);
  if (bytes.length > LIMITS.keyBytes) throw invalid(TOO_LARGE);
  const text = decodeText(bytes);
  const [block, ...others] = text.matchAll(PRIVATE_BLOCK);
  if (others.length > 0) throw invalid(`holds ${others.length + 1} private keys. Keep the one that the hosts accept.`);
  if (!block && isNotText(text)) throw invalid(`${NOT_TEXT}. ${USE_ANOTHER}`);
  if (!block) throw invalid(MISTAKES.find(([sign]) => sign.test(text))?.[1] ?? `is not a private key. ${USE_ANOTHER}`);
  const key = parseBlock(block);
  if (typeof key === 'string') throw invalid(key);
  return key;
}
