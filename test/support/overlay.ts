// What a node of the hybrid overlay looks like, by its host and the cluster.

import assert from 'node:assert/strict';
import { Secrets } from '../../clients/kube/resources.js';
import { nodeOf, readDrive, serviceOn, untilIdle } from './engine.js';
import { eventually, untilServing, type Lab, type LabHost } from './lab.js';
import { createMachineSet, decoded, kubeProxyState, MACHINE_NAMESPACE, untilProvisioned } from './openshift.js';

export const overlayNetworks = ({ machine }: LabHost) =>
  machine.hnsNetworks().flatMap(({ name, type }) => (type === 'Overlay' ? name : []));

export const commandLineOf = (host: LabHost, service: string) => serviceOn(host, service)?.commandLine ?? '';

export async function untilOverlayServes(lab: Lab, hosts: readonly LabHost[], kubeletVersion?: string) {
  await untilServing(lab, hosts, kubeletVersion);
  for (const host of hosts) {
    await eventually(`kube-proxy serves on ${host.nodeName}`, () => {
      assert.deepEqual(kubeProxyState(host), { serving: true, dsr: true });
      return true;
    });
  }
}

/** Makes a MachineSet, and waits until each of its Machines is a node with its platform's name and ID. */
export async function joinMachines(lab: Lab, wanted: Parameters<typeof createMachineSet>[1] = {}) {
  const machines = await untilProvisioned(lab, await createMachineSet(lab, wanted), wanted.replicas ?? 1);
  for (const { machine, host } of machines) {
    await untilOverlayServes(lab, [host]);
    const { metadata, spec } = await nodeOf(lab, host);
    assert.equal(spec?.providerID, machine.spec?.providerID);
    assert.equal(metadata.labels?.['windowsmachineconfig.openshift.io/byoh'], undefined);
    assert.equal(host.offersPasswordLogin(), false);
    assert.match(readDrive(host, 'C:\\ProgramData\\ssh\\sshd_config'), new RegExp(`^Port ${host.port}\\r?$`, 'm'));
  }
  await untilIdle(lab);
  return machines.map(({ host }) => host);
}

export async function userDataOf({ kube }: Lab, namespace = MACHINE_NAMESPACE): Promise<string> {
  return decoded((await kube.of(Secrets, namespace).get('windows-user-data'))?.data?.userData);
}
