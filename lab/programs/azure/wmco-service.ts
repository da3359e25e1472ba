import type { SimulatedHost } from '../../host/index.js';
import { programFile } from '../program-file.js';

const WMCO_NODE_MANAGER = { service: 'cloud-node-manager', program: 'C:\\k\\azure-cloud-node-manager.exe' };
const KUBECONFIG = 'C:\\k\\wicd-kubeconfig';

/** Installs and starts the node manager's Windows service as WMCO does. `kubeconfig` is the text of its credentials. */
export async function installNodeManagerService(host: SimulatedHost & { nodeName: string }, kubeconfig: string) {
  const { service, program } = WMCO_NODE_MANAGER;
  host.machine.writeFile(program, programFile({ name: 'azure-cloud-node-manager', version: 'v1.33.0' }));
  host.machine.writeFile(KUBECONFIG, kubeconfig);
  host.createService({
    name: service,
    commandLine: `${program} --windows-service --node-name=${host.nodeName} --wait-routes=false --kubeconfig=${KUBECONFIG}`,
    description: `OpenShift managed ${service}`,
    startMode: 'Manual',
  });
  await host.startService(service);
}
