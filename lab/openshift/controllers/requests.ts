// What both approvers do with a certificate request.

import 'reflect-metadata';
import * as x509 from '@peculiar/x509';
import type { Kube } from '../../../clients/kube/client.js';
import { CertificateSigningRequests } from '../../../clients/kube/resources.js';
import type { CertificateSigningRequest, Condition } from '../../../model/kubernetes/objects.js';
import { decoded } from '../resources.js';

export interface Contents {
  commonName: string;
  organizations: string[];
  alternativeNames: { type: string; value: string }[];
}

export function parseRequest({ spec }: CertificateSigningRequest): Contents {
  const { subjectName, extensions } = new x509.Pkcs10CertificateRequest(decoded(spec.request));
  const names = extensions.filter((extension) => extension instanceof x509.SubjectAlternativeNameExtension);
  return {
    commonName: subjectName.getField('CN')[0] ?? '',
    organizations: subjectName.getField('O'),
    alternativeNames: names.flatMap((extension) => extension.names.toJSON()),
  };
}

export const isDecided = ({ status }: CertificateSigningRequest) => (status?.conditions?.length ?? 0) > 0;

export function sameMembers(actual: readonly string[] = [], expected: readonly string[]): boolean {
  return actual.length === expected.length && expected.every((member) => actual.includes(member));
}

export async function decide(kube: Kube, request: CertificateSigningRequest, verdict: Omit<Condition, 'status'>) {
  const status = { conditions: [{ ...verdict, status: 'True' }] };
  await kube.of(CertificateSigningRequests).replace({ ...request, status }, 'approval');
}
