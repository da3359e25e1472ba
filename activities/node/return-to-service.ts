import type { HostRecord } from '../../model/api/host.js';
import { isOnProbation, findOperation } from '../../model/api/operation.js';
import { hasOwnCordon, uncordonPatch } from '../../model/kubernetes/node.js';
import { restartProbation } from '../../model/verification/probation.js';
import type { Engine } from '../common/engine.js';

/** Lifts Casement's own cordon, and then frees the slot. A held node keeps both. */
export async function returnToService({ cluster, runs }: Engine, host: HostRecord): Promise<void> {
  if (host.spec.held) return;
  const node = isOnProbation(host) ? await cluster.nodes.of(host) : undefined;
  // The probation counts from the uncordon, however long ago the node was verified.
  if (node && hasOwnCordon(node)) {
    await cluster.hosts.updateStatus(host.name, (now) => {
      const probation = findOperation(now, 'Probation');
      return probation ? { operation: restartProbation(probation, Date.now()) } : {};
    });
  }
  await cluster.nodes.change(host, (node) => uncordonPatch(node, 'own'));
  if (await cluster.releaseSlot(host)) await runs.wakeMutex();
  await cluster.hosts.updateStatus(host.name, { daemonSets: undefined });
}
