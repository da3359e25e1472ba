import { appendFileSync } from 'node:fs';
import path from 'node:path';
import type { Kube } from '../../clients/kube/client.js';
import { errorMessage } from '../errors.js';
import type { LabHost } from '../hosts.js';
import { labPaths } from '../paths.js';
import { followTainted, initialiseNode, readInstance } from './initialise.js';
import type { Platform } from './platforms.js';

interface Surroundings {
  dir: string;
  kube: Kube;
  hosts: readonly LabHost[];
  signal: AbortSignal;
}

/** Initialises Nodes until the signal aborts. Azure's controller leaves that to the node manager on each node. */
export async function runCloudController({ dir, kube, hosts, signal }: Surroundings, platform: Platform) {
  if (platform === 'none' || platform === 'azure') return;
  const logged = new Set<string>();
  const logOnce = (line: string) => {
    if (!logged.has(line)) appendFileSync(path.join(labPaths(dir).logs, 'cloud-controller.log'), `${line}\n`);
    logged.add(line);
  };
  await followTainted(kube, { signal }, async (name) => {
    try {
      const host = hosts.find(({ nodeName }) => nodeName === name);
      if (!host) throw new Error('instance not found');
      await initialiseNode(kube, name, readInstance(host.machine, platform));
    } catch (error) {
      logOnce(`error syncing ${name}: ${errorMessage(error)}`);
    }
  });
}
