// Validates Temporal credentials. The SDK accepts broken ones silently, and then only fails to connect.

import { createPrivateKey, X509Certificate } from 'node:crypto';
import type { TLSConfig } from '@temporalio/client';
import type { ClientConfigProfile } from '@temporalio/envconfig';

function parseOrThrow<T>(parse: () => T, errorMessage: string): T {
  try {
    return parse();
  } catch (cause) {
    throw new Error(errorMessage, { cause });
  }
}

const certificate = (pem: Uint8Array, what: string, variable: string) =>
  parseOrThrow(
    () => new X509Certificate(Buffer.from(pem).toString()),
    `${what} is no PEM certificate. Correct ${variable}.`,
  );

export function checkTls({ tls: asked }: ClientConfigProfile, tls: TLSConfig): void {
  if (!asked?.clientCert !== !asked?.clientKey) {
    throw new Error('mTLS needs both TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH.');
  }
  if (tls.serverRootCACertificate) {
    certificate(tls.serverRootCACertificate, 'the CA', 'TEMPORAL_TLS_SERVER_CA_CERT_PATH');
  }
  if (!tls.clientCertPair) return;
  const { crt, key } = tls.clientCertPair;
  const client = certificate(crt, 'the client certificate', 'TEMPORAL_TLS_CLIENT_CERT_PATH');
  const remedy = 'Correct TEMPORAL_TLS_CLIENT_KEY_PATH.';
  const privateKey = parseOrThrow(
    () => createPrivateKey({ key: Buffer.from(key), passphrase: '' }),
    `the client key is no PEM key, or has a passphrase. ${remedy}`,
  );
  if (!client.checkPrivateKey(privateKey)) throw new Error(`the client key is not the certificate's. ${remedy}`);
  if (Date.parse(client.validTo) < Date.now()) {
    throw new Error(`the client certificate expired on ${client.validTo}. Renew it.`);
  }
}

/** Trims and checks an API key. A header may not hold a file's final newline, and gRPC's error would quote the key. */
export function cleanApiKey(text = ''): string | undefined {
  const key = text.trim();
  if (/[^!-~]/.test(key)) throw new Error('the API key has a space or a special character. Correct TEMPORAL_API_KEY.');
  return key || undefined;
}
