import { X509Certificate } from 'node:crypto';
import { rootCertificates } from 'node:tls';

const PRE_TRUSTED = 3;

export const certificateThumbprint = (certificate: X509Certificate): string =>
  certificate.fingerprint.replaceAll(':', '');

/** The store `LocalMachine\Root`. It starts with a few of the public roots that Node.js carries. */
export class RootStore {
  private readonly certificates = new Map<string, X509Certificate>();

  constructor() {
    for (const pem of rootCertificates.slice(0, PRE_TRUSTED)) this.add(new X509Certificate(pem));
  }

  all(): X509Certificate[] {
    return [...this.certificates.values()];
  }

  add(certificate: X509Certificate): void {
    this.certificates.set(certificateThumbprint(certificate), certificate);
  }

  remove(thumbprint: string): void {
    this.certificates.delete(thumbprint.toUpperCase());
  }
}
