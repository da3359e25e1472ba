// cluster-machine-approver. It leaves what it will not approve pending, and never denies.

import type { Kube } from '../../../clients/kube/client.js';
import { CertificateSigningRequests, Nodes } from '../../../clients/kube/resources.js';
import type { CertificateSigningRequest, KubeObject } from '../../../model/kubernetes/objects.js';
import type { Controller } from '../../controllers/loop.js';
import { BOOTSTRAPPER, MACHINE_NAMESPACE, Machines, MCO_NAMESPACE, type MachineObject } from '../resources.js';
import { parseRequest, decide, isDecided, sameMembers } from './requests.js';

const NODE_PREFIX = 'system:node:';
const BOOTSTRAPPER_GROUPS = [
  `system:serviceaccounts:${MCO_NAMESPACE}`,
  'system:serviceaccounts',
  'system:authenticated',
];
const CLOCK_SKEW_MS = 10_000;
const JOIN_WITHIN_MS = 2 * 3_600_000;
const ADDRESS_TYPES: Partial<Record<string, string[]>> = {
  dns: ['InternalDNS', 'ExternalDNS', 'Hostname'],
  ip: ['InternalIP', 'ExternalIP'],
};

export function machineApprover(kube: Kube): Controller<CertificateSigningRequest> {
  const machines = kube.of(Machines, MACHINE_NAMESPACE);
  const approves = async (request: CertificateSigningRequest) => {
    const { signerName } = request.spec;
    if (signerName === 'kubernetes.io/kubelet-serving') return approvesServing(request, await machines.list());
    if (signerName !== 'kubernetes.io/kube-apiserver-client-kubelet') return false;
    const nodeNames = (await kube.of(Nodes).list()).map(({ metadata }) => metadata.name);
    return approvesClient(request, await machines.list(), nodeNames);
  };
  return {
    name: 'machine-approver',
    of: kube.of(CertificateSigningRequests),
    alsoOn: [machines],
    async reconcile(request) {
      if (isDecided(request) || !(await approves(request))) return;
      const message = 'Approved by cluster-machine-approver';
      await decide(kube, request, { type: 'Approved', reason: 'NodeCSRApprove', message });
    },
  };
}

export function approvesClient(request: CertificateSigningRequest, machines: MachineObject[], nodeNames: string[]) {
  const { username, groups } = request.spec;
  const { commonName, organizations, alternativeNames } = parseRequest(request);
  const node = commonName.slice(NODE_PREFIX.length);
  const machine = machines.find((candidate) => hasAddress(candidate, ['InternalDNS'], node));
  if (!machine || machine.status?.nodeRef || nodeNames.includes(node)) return false;
  const age = createdAt(request) - createdAt(machine);
  return [
    username === `system:serviceaccount:${MCO_NAMESPACE}:${BOOTSTRAPPER}`,
    sameMembers(groups, BOOTSTRAPPER_GROUPS),
    commonName.startsWith(NODE_PREFIX),
    sameMembers(organizations, ['system:nodes']),
    alternativeNames.length === 0,
    hasUsages(request, 'client auth'),
    age > -CLOCK_SKEW_MS && age < JOIN_WITHIN_MS,
  ].every(Boolean);
}

export function approvesServing(request: CertificateSigningRequest, machines: MachineObject[]): boolean {
  const { username, groups = [] } = request.spec;
  const { commonName, organizations, alternativeNames } = parseRequest(request);
  const machine = machines.find(({ status }) => status?.nodeRef && NODE_PREFIX + status.nodeRef.name === username);
  if (!machine) return false;
  return [
    groups.includes('system:nodes'),
    commonName === username,
    organizations.includes('system:nodes'),
    hasUsages(request, 'server auth'),
    ...alternativeNames.map(({ type, value }) => hasAddress(machine, ADDRESS_TYPES[type] ?? [], value)),
  ].every(Boolean);
}

function hasUsages({ spec }: CertificateSigningRequest, purpose: string): boolean {
  const usages = spec.usages?.filter((usage) => usage !== 'key encipherment');
  return sameMembers(usages, ['digital signature', purpose]);
}

function hasAddress({ status }: MachineObject, types: string[], wanted: string): boolean {
  const same = (address: string) => address.replace(/\.$/, '').toLowerCase() === wanted.toLowerCase();
  return status?.addresses?.some(({ type, address }) => types.includes(type) && same(address)) ?? false;
}

const createdAt = ({ metadata }: KubeObject) => Date.parse(metadata.creationTimestamp ?? '');
