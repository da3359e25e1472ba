import { createPrivateKey, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import type { KeyPair } from '../util/pki.js';

/** As Go reads a bundle: other text, and blocks that do not parse, are passed over. */
export function certificatesIn(pem: string): X509Certificate[] {
  const blocks = pem.match(/^-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/gm) ?? [];
  return blocks.flatMap((block) => {
    try {
      return [new X509Certificate(block)];
    } catch {
      return [];
    }
  });
}

/** Checks that the certificate has not expired, matches its key and covers the hosts. */
export function isUsable(pair: KeyPair | undefined, hosts: string[] = []): pair is KeyPair {
  if (!pair) return false;
  try {
    const certificate = new X509Certificate(pair.cert);
    const covers = (host: string) => (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host));
    const unexpired = Date.parse(certificate.validTo) > Date.now();
    return unexpired && certificate.checkPrivateKey(createPrivateKey(pair.key)) && hosts.every(covers);
  } catch {
    return false;
  }
}
