// Validates Temporal credentials. The SDK accepts broken ones silently, and then only fails to connect.

import { createPrivateKey, X509Certificate, type KeyObject } from 'node:crypto';
import type { TLSConfig } from '@temporalio/client';
import type { ClientConfigProfile } from '@temporalio/envconfig';

const CORRECT_KEY = 'Correct TEMPORAL_TLS_CLIENT_KEY_PATH.';

function parseCertificate(pem: Uint8Array, what: string, variable: string): X509Certificate {
  try {
    return new X509Certificate(Buffer.from(pem).toString());
  } catch {
    throw new Error(`${what} is not a PEM certificate. Correct ${variable}.`);
  }
}

function parseKey(pem: Uint8Array): KeyObject {
  try {
    return createPrivateKey({ key: Buffer.from(pem), passphrase: '' });
  } catch {
    throw new Error(`the client key is not a PEM key, or has a passphrase. ${CORRECT_KEY}`);
  }
}

export function checkTls({ tls: asked }: ClientConfigProfile, tls: TLSConfig): void {
  if (!asked?.clientCert !== !asked?.clientKey) {
    throw new Error('mTLS needs both TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH.');
  }
  const { serverRootCACertificate: ca, clientCertPair: pair } = tls;
  if (ca) parseCertificate(ca, 'the CA', 'TEMPORAL_TLS_SERVER_CA_CERT_PATH');
  if (!pair) return;
  const client = parseCertificate(pair.crt, 'the client certificate', 'TEMPORAL_TLS_CLIENT_CERT_PATH');
  const key = parseKey(pair.key);
  if (!client.checkPrivateKey(key)) throw new Error(`the client key is not the certificate's. ${CORRECT_KEY}`);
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
