import { createPrivateKey, X509Certificate } from 'node:crypto';
import { errorMessage } from '../../util/errors.js';
import { memoize } from '../../util/memoize.js';
import { isNotText, NOT_TEXT } from '../../util/text.js';

const BLOCK = /-----BEGIN ([^-\n]*)-----[^]*?(?:-----END [^-\n]*-----|(?=-----BEGIN)|$)/g;

/** Returns the distinct certificates in their original order, with no other text, and their subjects, sorted. */
export const readBundle = memoize((text: string): { pem: string; subjects: string[]; problem?: string } => {
  const certificates: X509Certificate[] = [];
  const refused = (problem: string) => ({ pem: '', subjects: [], problem });
  for (const [block, label = ''] of text.replace(/\r\n?/g, '\n').matchAll(BLOCK)) {
    const place = `block ${certificates.length + 1}`;
    if (label !== 'CERTIFICATE') return refused(`${place} is not a CERTIFICATE; leave only certificates in it`);
    try {
      certificates.push(new X509Certificate(block.replace(/^[ \t]+|[ \t]+$/gm, '')));
    } catch {
      return refused(`${place} is damaged; copy that certificate again, whole`);
    }
  }
  if (certificates.length === 0 && isNotText(text)) return refused(`it ${NOT_TEXT}, in PEM form`);
  if (certificates.length === 0) return refused('it holds no certificate; give one or more in PEM form');
  return {
    pem: [...new Set(certificates.map(String))].join(''),
    subjects: [...new Set(certificates.map(({ subject }) => subject))].sort(),
  };
});

export function keyPairProblem(certificate: string, key: string): string | undefined {
  const { problem } = readBundle(certificate);
  if (problem) return `tls.crt: ${problem}`;
  try {
    const matches = new X509Certificate(certificate).checkPrivateKey(createPrivateKey(key));
    return matches ? undefined : 'tls.key is not the key of the first certificate in tls.crt';
  } catch (error) {
    return `tls.key is not an unencrypted private key in PEM form (${errorMessage(error)})`;
  }
}
