import { parse } from 'yaml';
import { hasCode } from '../../../clients/kube/errors.js';
import { followTainted, initialiseNode, readInstance } from '../../cloud/initialise.js';
import { errorMessage } from '../../errors.js';
import { findIgnoringCase } from '../../host/text.js';
import { connectAs } from '../api-client.js';
import type { Files } from '../disk.js';
import type { Flags } from '../flags.js';
import { loopbackServer, readKubeconfig, type Access } from '../kubelet/kubeconfig.js';
import type { Main, Process } from '../process.js';
import { managerFlags } from './options.js';
import { serveSecurely } from './server.js';

export const SERVICE_IP = '10.96.0.1';
const ACCOUNT_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';

/** What a process finds around it, which a container changes. */
export interface Surroundings {
  files: Files;
  /** The API server that the Service IP leads to, once kube-proxy works. */
  behindServiceIp: string | undefined;
}

/** As a Windows service, the way WMCO runs it. */
export const nodeManagerProgram: Main = (self) =>
  runNodeManager(self, { files: self.disk, behindServiceIp: undefined });

export async function runNodeManager(self: Process, surroundings: Surroundings): Promise<void> {
  const flags = managerFlags(self.context.args);
  const kube = connectAs(self, loadAccess(self, flags, surroundings));
  await serveSecurely(self, flags, kube);
  if (flags.isOn('windows-service')) self.becomeService();
  if (flags.isOn('use-instance-metadata') === false) checkCloudConfig(surroundings.files, flags.text('cloud-config'));
  try {
    (await kube.transport.open({ method: 'GET', path: '/healthz' }, self.signal)).resume();
  } catch (cause) {
    throw new Error(`Failed to wait for apiserver being healthy: ${errorMessage(cause)}`, { cause });
  }

  const nodeName = (flags.text('node-name') || self.machine.hostname).toLowerCase();
  self.log(`Started cloud-node-manager for ${nodeName}`);
  const onError = (error: unknown) => self.complain('Failed to watch or update the node', errorMessage(error));
  await followTainted(kube, { signal: self.signal, fieldSelector: `metadata.name=${nodeName}`, onError }, (name) =>
    // The real one panics when Azure fails it, and only logs what the API server refuses.
    initialiseNode(kube, name, readInstance(self.machine, 'azure')).catch((error: unknown) => {
      if (!hasCode(error, 401, 403, 409, 500) && !errorMessage(error).startsWith('Cannot reach')) throw error;
      onError(error);
    }),
  );
}

function loadAccess({ context }: Process, flags: Flags, { files, behindServiceIp }: Surroundings): Access {
  const [kubeconfig, master] = [flags.text('kubeconfig'), flags.text('master')];
  if (kubeconfig) return readKubeconfig(files, kubeconfig, master);
  if (master) throw new Error('--master without --kubeconfig leaves no CA and no credentials');
  const [host, port] = ['HOST', 'PORT'].map((part) => findIgnoringCase(context.env, `KUBERNETES_SERVICE_${part}`));
  if (!host || !port) throw new Error('invalid configuration: no configuration has been provided');
  const server = host === SERVICE_IP ? behindServiceIp : loopbackServer(`https://${host}:${port}`);
  if (!server) throw new Error(`dial tcp ${host}:${port}: no route to a Service without kube-proxy`);
  const endpoint = { server, ca: files.read(`${ACCOUNT_FOLDER}/ca.crt`) };
  return { endpoint, cluster: {}, token: files.read(`${ACCOUNT_FOLDER}/token`) };
}

function checkCloudConfig(files: Files, file: string | undefined): void {
  const config: unknown = file && parse(files.read(file));
  if (typeof config !== 'object' || !config)
    throw new Error('Failed to initialize Azure cloud provider: no cloud config');
}
