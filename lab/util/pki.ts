import 'reflect-metadata';
import { generateKeyPairSync, randomBytes, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const HOUR_MS = 3_600_000;
const LIFETIME_MS = 365 * 24 * HOUR_MS;

/** A certificate and its private key, in PEM. */
export interface KeyPair {
  cert: string;
  key: string;
}

export interface Subject {
  commonName: string;
  organization?: string;
  /** DNS names and IP addresses. */
  hosts?: string[];
}

export interface Authority extends KeyPair {
  issue(subject: Subject, use: 'serverAuth' | 'clientAuth'): Promise<KeyPair>;
}

export async function createAuthority(commonName: string): Promise<Authority> {
  const own = await newKey();
  const issuer = distinguishedName({ commonName });
  const sign = async (subject: Subject, publicKey: webcrypto.CryptoKey, extensions: x509.Extension[]) => {
    const certificate = await x509.X509CertificateGenerator.create({
      serialNumber: `01${randomBytes(8).toString('hex')}`,
      subject: distinguishedName(subject),
      issuer,
      notBefore: new Date(Date.now() - HOUR_MS),
      notAfter: new Date(Date.now() + LIFETIME_MS),
      signingAlgorithm: ALGORITHM,
      signingKey: own.keys.privateKey,
      publicKey,
      extensions,
    });
    return `${certificate.toString('pem')}\n`;
  };
  const { keyCertSign, digitalSignature } = x509.KeyUsageFlags;
  return {
    key: own.pem,
    cert: await sign({ commonName }, own.keys.publicKey, [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(keyCertSign | digitalSignature, true),
    ]),
    async issue(subject, use) {
      const { keys, pem } = await newKey();
      const cert = await sign(subject, keys.publicKey, [
        new x509.KeyUsagesExtension(digitalSignature, true),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage[use]]),
        ...alternativeNames(subject),
      ]);
      return { cert, key: pem };
    },
  };
}

export async function createSigningRequest(subject: Subject): Promise<{ request: string; key: string }> {
  const { keys, pem } = await newKey();
  const request = await x509.Pkcs10CertificateRequestGenerator.create({
    name: distinguishedName(subject),
    keys,
    signingAlgorithm: ALGORITHM,
    extensions: alternativeNames(subject),
  });
  return { request: `${request.toString('pem')}\n`, key: pem };
}

export function newPrivateKey(): string {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  return privateKey.export({ type: 'sec1', format: 'pem' }).toString();
}

async function newKey(): Promise<{ keys: webcrypto.CryptoKeyPair; pem: string }> {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const pem = x509.PemConverter.encode(await webcrypto.subtle.exportKey('pkcs8', keys.privateKey), 'PRIVATE KEY');
  return { keys, pem: `${pem}\n` };
}

function distinguishedName({ commonName, organization }: Subject): x509.JsonName {
  return [...(organization ? [{ O: [organization] }] : []), { CN: [commonName] }];
}

function alternativeNames({ hosts = [] }: Subject): x509.Extension[] {
  if (hosts.length === 0) return [];
  return [
    new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }))),
  ];
}
