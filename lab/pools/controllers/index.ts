import { setMaxListeners } from 'node:events';
import { runController } from '../../controllers/loop.js';
import { deploymentController } from './deployment.js';
import { configPoolController, hcsProvider } from './hcs.js';
import { bootstrapController, controlPlaneController } from './kubeadm.js';
import { MachineSetController } from './machine-set.js';
import { machineController } from './machine.js';
import { plainProvider, providerController } from './provider.js';
import type { World } from './world.js';

/** Runs until the lab's signal aborts. */
export async function runPoolControllers(world: World): Promise<void> {
  const { lab } = world;
  setMaxListeners(0, lab.signal);
  await Promise.all([
    runController(lab, deploymentController(world)),
    runController(lab, new MachineSetController(world)),
    runController(lab, machineController(world)),
    runController(lab, bootstrapController(world)),
    runController(lab, controlPlaneController(world)),
    runController(lab, providerController(world, hcsProvider(world))),
    runController(lab, configPoolController(world)),
    runController(lab, providerController(world, plainProvider(world))),
  ]);
  await world.servers.stop();
}
