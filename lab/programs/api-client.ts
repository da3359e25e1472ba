import type { Kube } from '../../clients/kube/client.js';
import { aborted } from '../util/waiting.js';
import { Connection, type Access } from './kubelet/kubeconfig.js';
import type { Process } from './process.js';

/** A client that closes when the process ends. */
export function connectAs(self: Process, access: Access): Kube {
  const { kube } = new Connection(access);
  void aborted(self.signal).then(() => kube.close());
  return kube;
}
