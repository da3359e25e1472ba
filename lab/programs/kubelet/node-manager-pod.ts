// The one kind of container that the stand-in kubelet really starts, restarts and probes.

import { win32 } from 'node:path';
import type { Kube } from '../../../clients/kube/client.js';
import { errorMessage } from '../../errors.js';
import type { Machine } from '../../host/program.js';
import { ENTRYPOINT, HOST_PROCESS_ROOT, ManagerContainer, type Launch } from '../azure/container.js';
import { SERVICE_IP } from '../azure/node-manager.js';
import type { Cri } from '../cri.js';
import type { Files } from '../disk.js';
import { runningPrograms, type Process } from '../process.js';
import { expandReferences, PodInputs } from './pod-inputs.js';
import type { Container } from './pod-spec.js';
import type { KubeletPod, PodState } from './pod-status.js';
import { passesProbes } from './probes.js';

/** By the shim that runs it, since it outlives the kubelet. */
const containers = new WeakMap<Process, ManagerContainer>();

/** What `kubectl logs` would show for the node manager's pod on this host. */
export function nodeManagerLog({ machine }: { machine: Machine }): string {
  return [...runningPrograms(machine).values()].flatMap((shim) => containers.get(shim)?.log ?? []).join('\n');
}

interface Placement {
  kube: Kube;
  runtime: Cri;
  shim: Process;
  pod: KubeletPod;
  hostIP: string | undefined;
  podIP: string | undefined;
}

export async function keepManagerRunning(placement: Placement, spec: Container): Promise<PodState> {
  const { shim, podIP } = placement;
  const container = containers.get(shim) ?? new ManagerContainer(shim);
  containers.set(shim, container);
  if (container.isDue()) {
    try {
      void container.run(await prepare(placement, spec));
    } catch (error) {
      return { kind: 'waiting', why: errorMessage(error) };
    }
    return { kind: 'running', ready: false, podIP, restarts: container.starts - 1 };
  }
  const restarts = container.starts - 1;
  if (container.running)
    return { kind: 'running', ready: await passesProbes(shim.machine, spec, podIP), podIP, restarts };
  const lastWords = spec.terminationMessagePolicy === 'FallbackToLogsOnError' ? container.log.join('\n') : undefined;
  return { kind: 'waiting', why: `back-off restarting failed container=${spec.name}`, restarts, crash: { lastWords } };
}

async function prepare({ kube, runtime, shim, pod, hostIP }: Placement, spec: Container): Promise<Launch> {
  const { hostProcess = false, runAsUserName } = {
    ...pod.spec.securityContext?.windowsOptions,
    ...spec.securityContext?.windowsOptions,
  };
  if (pod.spec.hostNetwork && !hostProcess)
    throw new Error('on Windows only a hostProcess pod can use the host network');
  const inputs = new PodInputs(kube, pod, hostIP);
  const mounted = await inputs.files(spec);
  const env = await inputs.environment(spec, { KUBERNETES_SERVICE_HOST: SERVICE_IP, KUBERNETES_SERVICE_PORT: '443' });
  return {
    command: [...(spec.command ?? [ENTRYPOINT]), ...(spec.args ?? [])].map((word) => expandReferences(word, env)),
    env,
    hostProcess,
    user: runAsUserName,
    files: containerFiles(mounted, hostProcess ? shim.disk : undefined),
    behindServiceIp: runtime.routesServices() ? kube.transport.server : undefined,
  };
}

/** A hostProcess container sees the host's files, and its volumes both at their paths and under its image's folder. */
function containerFiles(mounted: Map<string, string>, host: Files | undefined): Files {
  return {
    read(path) {
      const full = win32.resolve(host ? HOST_PROCESS_ROOT : 'C:\\', path).toLowerCase();
      const content =
        mounted.get(host ? full.replace(`${HOST_PROCESS_ROOT.toLowerCase()}\\`, 'c:\\') : full) ?? host?.read(full);
      if (content === undefined) throw new Error(`open ${path}: The system cannot find the file specified.`);
      return content;
    },
  };
}
