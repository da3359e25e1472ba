import { setMaxListeners } from 'node:events';
import type { Platform } from '../../cloud/platforms.js';
import { runController, type Surroundings } from '../../controllers/loop.js';
import { createAuthority } from '../../util/pki.js';
import { machineApprover } from './machine-approver.js';
import { machineSetController } from './machine-set.js';
import { MachineController, type Provider } from './machine.js';
import { overlayApprover, subnetAllocator } from './ovn.js';
import { caInjector, proxyController } from './proxy.js';
import { serviceCa } from './service-ca.js';

/** Runs until the lab's signal aborts. With no platform, as on a real cluster, nothing acts on Machines. */
export async function runOpenShift(lab: Omit<Surroundings, 'log'> & Provider, platform: Platform) {
  const { kube } = lab;
  const logged = { ...lab, log: 'openshift.log' };
  setMaxListeners(0, lab.signal);
  const signer = await createAuthority('openshift-service-serving-signer');
  await Promise.all([
    runController(logged, proxyController(kube, platform)),
    runController(logged, caInjector(kube)),
    runController(logged, serviceCa(kube, signer)),
    runController(logged, subnetAllocator(kube)),
    runController(logged, overlayApprover(kube)),
    runController(logged, machineApprover(kube)),
    platform !== 'none' && runController(logged, machineSetController(kube)),
    platform !== 'none' && runController(logged, new MachineController(lab, platform)),
  ]);
}
