// Faults of a release that show only once its node is back in service.

import { rmSync } from 'node:fs';
import type { Kube } from '../../clients/kube/client.js';
import { Nodes } from '../../clients/kube/resources.js';
import type { Node } from '../../model/kubernetes/objects.js';
import type { LabHost } from '../hosts.js';
import { follow } from '../judges/follow.js';
import { isServing } from '../judges/judge.js';

const CNI_FILE = 'C:\\etc\\cni\\net.d\\10-calico.conflist';

/** The Node turns NotReady, until the CNI's pod is started again. */
export const loseCniFile = (host: LabHost) => rmSync(host.machine.realPath(CNI_FILE), { force: true });

interface LateFault {
  /** Whether the Node runs the release that has the fault. */
  isOnRelease: (node: Node) => boolean;
  afterMs: number;
  strike: (host: LabHost) => void;
}

/** Strikes each host some time after each uncordon on a release, if it still serves on it then. */
export async function failAfterUncordon(lab: { kube: Kube; hosts: readonly LabHost[] }, fault: LateFault) {
  const timers = new Map<string, NodeJS.Timeout>();
  const observe = (nodes: Node[]) => {
    for (const host of lab.hosts) {
      const node = nodes.find(({ metadata }) => metadata.name === host.nodeName);
      const timer = timers.get(host.nodeName);
      if (node && isServing(node) && fault.isOnRelease(node)) {
        timers.set(host.nodeName, timer ?? setTimeout(() => fault.strike(host), fault.afterMs));
      } else if (timers.delete(host.nodeName)) clearTimeout(timer);
    }
  };
  const follower = await follow(lab.kube.of(Nodes), {}, { observe });
  return async () => {
    await follower.stop();
    for (const timer of timers.values()) clearTimeout(timer);
  };
}

export const hasKubelet = (version: string) => (node: Node) => node.status?.nodeInfo?.kubeletVersion === version;
