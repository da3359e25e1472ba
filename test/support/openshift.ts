import { hostOfMachine, listMachines } from '../../lab/openshift/machines.js';
import type { Lab } from '../../lab/lab.js';
import { eventually } from './eventually.js';

export * from '../../lab/openshift/admin.js';
export { ECR_CONFIG_PATH, renderWorkerConfig } from '../../lab/openshift/machine-config.js';
export { createMachineSet, listMachines, scaleMachineSet } from '../../lab/openshift/machines.js';
export * from '../../lab/openshift/resources.js';
export { leaveAsWmco } from '../../lab/openshift/wmco/leave.js';
export { PATHS as WMCO_PATHS, WICD, WMCO_NAMESPACE, WMCO_PREFIX } from '../../lab/openshift/wmco/names.js';
export { runWmco, stopWmco } from '../../lab/openshift/wmco/operator.js';
export { writeWmcoUserData } from '../../lab/openshift/wmco/user-data.js';
export { cniReloads } from '../../lab/programs/overlay/cni-reloads.js';
export { renewOverlayCertificate } from '../../lab/programs/overlay/hybrid-overlay.js';
export { kubeProxyState } from '../../lab/programs/overlay/kube-proxy.js';

/** Waits until a set has just so many Machines, each with an address, and gives each with its host. */
export function untilProvisioned(lab: Lab, setName: string, count: number) {
  return eventually(`${setName} has ${count} provisioned Machines`, async () => {
    const machines = await listMachines(lab, setName);
    const provisioned = machines.flatMap((machine) => {
      const host = hostOfMachine(lab, machine);
      return host && machine.status?.addresses ? [{ machine, host }] : [];
    });
    return machines.length === count && provisioned.length === count && provisioned;
  });
}
