import type { Cluster } from '../clients/cluster/cluster.js';
import { WindowsHost } from '../clients/windows/host.js';
import type { HostRecord } from '../model/host.js';

/** Opens one connection for the work, and always closes it. The signal cuts it short. */
export async function onHost<T>(
  cluster: Cluster,
  { spec, status }: HostRecord,
  signal: AbortSignal | undefined,
  work: (windows: WindowsHost) => Promise<T>,
): Promise<T> {
  const [key, clusterId] = await Promise.all([cluster.settings.privateKey(), cluster.settings.clusterId()]);
  const { address, port, username, id } = spec;
  const identity =
    id && status.nodeName
      ? { hostId: id, cluster: { id: clusterId, name: cluster.name }, nodeName: status.nodeName }
      : undefined;
  const target = { address, port, username, key, hostKey: spec.declaredHostKey ?? spec.hostKey };
  const windows = await WindowsHost.connect(target, { identity, signal });
  try {
    return await work(windows);
  } finally {
    windows.close();
  }
}
