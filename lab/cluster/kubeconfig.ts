import { stringify } from 'yaml';
import type { KeyPair } from '../util/pki.js';

export interface Endpoint {
  server: string;
  /** The cluster's CA, in PEM. */
  ca: string;
}

export const base64 = (text: string) => Buffer.from(text).toString('base64');

export function clusterEntry({ server, ca }: Endpoint) {
  return { server, 'certificate-authority-data': base64(ca) };
}

export function certificateUser({ cert, key }: KeyPair) {
  return { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
}

export function kubeconfigText(endpoint: Endpoint, user: Record<string, string>): string {
  return stringify({
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'lab', cluster: clusterEntry(endpoint) }],
    users: [{ name: 'lab', user }],
    contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab' } }],
    'current-context': 'lab',
  });
}
