import { resource } from '../../../clients/kube/resources.js';
import type { Condition, KubeObject, Metadata } from '../../../model/kubernetes/objects.js';
import { mergeConditions, timestamp } from './conditions.js';
import type { PodSpec } from './pod-spec.js';

export interface KubeletPod extends KubeObject {
  metadata: Metadata & { deletionGracePeriodSeconds?: number };
  spec: PodSpec;
  status?: {
    phase?: string;
    startTime?: string;
    conditions?: Condition[];
    containerStatuses?: { state?: { waiting?: { message?: string } } }[];
  };
}

export const KubeletPods = resource<KubeletPod>('v1', 'Pod', 'pods');

export type PodState =
  | { kind: 'waiting'; why: string; reason?: string; restarts?: number; crash?: { lastWords: string | undefined } }
  | { kind: 'running'; ready: boolean; podIP: string | undefined; restarts?: number }
  | { kind: 'ended'; exitCode: number; reason?: string };

/** The status to post, or `undefined` when the pod's own already says the same. */
export function statusFor(pod: KubeletPod, state: PodState, hostIP: string | undefined): object | undefined {
  const { status = {} } = pod;
  const ready = state.kind === 'running' && state.ready;
  const readiness = ready ? 'True' : 'False';
  const { merged, changed } = mergeConditions(status.conditions, [
    { type: 'PodReadyToStartContainers', status: state.kind === 'running' ? 'True' : 'False' },
    { type: 'Initialized', status: 'True' },
    { type: 'ContainersReady', status: readiness },
    { type: 'Ready', status: readiness },
  ]);
  const phase = podPhase(state, status.phase);
  if (!changed && phase === status.phase && sameWait(pod, state)) return undefined;
  const container = {
    ready,
    started: state.kind === 'running',
    imageID: '',
    state: containerState(state),
    ...history(state),
  };
  return {
    phase,
    conditions: merged,
    startTime: status.startTime ?? timestamp(),
    containerStatuses: pod.spec.containers.map(({ name, image }) => ({ name, image, ...container })),
    ...addresses(state, hostIP),
  };
}

function sameWait({ status }: KubeletPod, state: PodState): boolean {
  return status?.containerStatuses?.[0]?.state?.waiting?.message === (state.kind === 'waiting' ? state.why : undefined);
}

function history(state: PodState): object {
  const crash = state.kind === 'waiting' ? state.crash : undefined;
  const lastState = crash && { terminated: { exitCode: 1, reason: 'Error', message: crash.lastWords } };
  return { restartCount: state.kind === 'ended' ? 0 : (state.restarts ?? 0), lastState };
}

function addresses(state: PodState, hostIP: string | undefined): object {
  const podIP = state.kind === 'running' ? state.podIP : undefined;
  return { ...(hostIP && { hostIP, hostIPs: [{ ip: hostIP }] }), ...(podIP && { podIP, podIPs: [{ ip: podIP }] }) };
}

function podPhase(state: PodState, present: string | undefined): string {
  if (state.kind === 'ended') return state.exitCode === 0 ? 'Succeeded' : 'Failed';
  return state.kind === 'running' || present === 'Running' ? 'Running' : 'Pending';
}

function containerState(state: PodState): object {
  switch (state.kind) {
    case 'waiting':
      return {
        waiting: {
          reason: state.crash ? 'CrashLoopBackOff' : (state.reason ?? 'ContainerCreating'),
          message: state.why,
        },
      };
    case 'running':
      return { running: { startedAt: timestamp() } };
    case 'ended': {
      const { exitCode, reason = exitCode === 0 ? 'Completed' : 'Error' } = state;
      return { terminated: { exitCode, reason, finishedAt: timestamp() } };
    }
  }
}
