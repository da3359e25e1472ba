import { CasementError } from '../model/errors.js';
import { displayName } from '../model/host.js';
import { isReady } from '../model/kube-objects.js';
import { hostIdOf } from '../model/observation.js';
import { PATHS } from '../model/paths.js';
import { assertOwnCluster } from '../model/identity.js';
import type { Permit } from '../model/progress.js';
import { MANAGED_TAG } from '../model/resources.js';
import { contact } from './contact.js';
import { onDrainedHost } from './disruption.js';
import type { Engine } from './engine.js';
import { claimed } from './wrap.js';

const LEFT_BY_FORCE = [
  'services kubelet and containerd, which start at boot',
  `the node's credentials in ${PATHS.kubeconfig} and ${PATHS.kubeletCertificates}, valid until they expire`,
  `all else that ${PATHS.manifest} lists, and the pod network`,
];

export function removalActivities(engine: Engine) {
  const { cluster } = engine;
  return {
    lookAtNode: claimed(engine, async ({ host }) => {
      const node = await cluster.nodes.of(host);
      return { exists: node !== undefined, ready: isReady(node) };
    }),

    /** Proves SSH before a removal queues. False if nothing of Casement's can be on the machine. */
    reachHost: claimed(engine, async ({ host }): Promise<boolean> => {
      if (!host.spec.id) return false;
      const { fleet, facts } = await cluster.settings.goal();
      const { observed } = await contact(cluster, host, fleet.spec.ssh.retryFor);
      assertOwnCluster(observed, host.spec.address, facts.id);
      const hasServices = observed.facts.services.some(({ description }) => description.startsWith(MANAGED_TAG));
      if (!observed.manifest && hasServices) {
        const remedy = 'Provision it again, which writes a new one, and then remove it.';
        throw new CasementError('ManifestMissing', `${displayName(host)} has lost its manifest. ${remedy}`);
      }
      return hostIdOf(observed) === host.spec.id;
    }),

    cleanHost: claimed(engine, async (work, permit: Permit) => {
      await onDrainedHost(engine, work, permit, async (windows) => {
        await cluster.hosts.updateStatus(work.host.name, { operation: { type: 'Removing' }, target: undefined });
        await windows.removeFilesAndNetworks();
      });
    }),

    /** Gives what a forced removal leaves on the machine. */
    noteUncleaned: claimed(engine, async ({ host }): Promise<string[]> => {
      await cluster.hosts.updateStatus(host.name, { uncleaned: true });
      return LEFT_BY_FORCE;
    }),

    /** The pin and the ID go with the Node, so that the address is free for another machine. */
    deleteNode: claimed(engine, async ({ host }) => {
      await cluster.nodes.delete(host);
      await cluster.hosts.updateStatus(host.name, ({ status }) => {
        const { phase, reason, message, since, workflow, nodeName, uncleaned } = status;
        const cleared = Object.fromEntries(Object.keys(status).map((field) => [field, undefined]));
        return { ...cleared, phase, reason, message, since, workflow, nodeName, uncleaned };
      });
      await cluster.hosts.updateSpec(host.name, {
        id: undefined,
        hostKey: undefined,
        repinned: undefined,
        held: undefined,
      });
    }),
  };
}
