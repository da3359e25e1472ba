// Whether a node can still pull images after a change. What it could not pull before does not count against the change.

import { win32 } from 'node:path';
import { z } from 'zod';
import { REGISTRY_HOST } from '../desired-state/components/mirrors.js';
import { PATHS } from '../desired-state/paths.js';
import { keyOf, type Resource } from '../desired-state/resources.js';
import type { Node } from '../kubernetes/objects.js';
import { hasEnded, waitingState, type ProbeContainer, type ProbePod } from './probe.js';

const MAX_IMAGES = 16;
/**
 * Pulled from a registry of which the node has no image. Any answer shows that the registry is reachable. It cannot
 * prove a login, because many registries refuse a valid login too when the repository does not exist.
 */
const ABSENT_IMAGE = 'casement/probe:absent';

/** From worst to best. */
const OUTCOMES = ['Unreachable', 'Refused', 'Pulled'] as const;

export const PullSchema = z.object({
  image: z.string().describe('The image that a probe pod pulled.'),
  outcome: z.enum(OUTCOMES).describe('The result of the pull.'),
});

export type Pull = z.infer<typeof PullSchema>;
export type PullResult = Pull & { message?: string };

export interface NodeWithImages extends Node {
  status?: Node['status'] & { images?: { names?: string[] }[] };
}

function imageRegistry(image: string): string {
  const [first = '', ...rest] = image.split('/');
  return rest.length > 0 && /[.:]|^localhost$/.test(first) ? first : 'docker.io';
}

/** Returns the registries that have a hosts.toml. Its folder's name has `_5000_` for `:5000`. */
function configuredRegistries(live: { name: string }[]): string[] {
  return live
    .filter(({ name }) => win32.dirname(name) === PATHS.registries)
    .map(({ name }) => win32.basename(name).replace(/_(\d+)_$/, ':$1'))
    .filter((name) => REGISTRY_HOST.test(name));
}

/** Returns the pause image, and one image of each other registry that the settings name or the node has pulled from. */
export function imagesToPull(node: NodeWithImages, pauseImage: string, live: { name: string }[]): string[] {
  // A pull by digest moves no tag on the node, and downloads no layer.
  const present = (node.status?.images ?? []).flatMap(
    ({ names = [] }) => names.find((name) => name.includes('@')) ?? names.find((name) => name.includes('/')) ?? [],
  );
  const others = new Set([...configuredRegistries(live), ...present.map(imageRegistry)]);
  others.delete(imageRegistry(pauseImage));
  const imageFrom = (registry: string) =>
    present.find((image) => imageRegistry(image) === registry) ?? `${registry}/${ABSENT_IMAGE}`;
  return [pauseImage, ...[...others].map(imageFrom)].slice(0, MAX_IMAGES);
}

/** Builds a container that is pulled but never runs, since no image has its command. */
export const pullOnly = (image: string): ProbeContainer => ({
  image,
  imagePullPolicy: 'Always',
  command: ['C:\\casement-probe-runs-nothing.exe'],
});

const PULL_ERRORS = ['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'RegistryUnavailable'];
/** The kubelet gives one reason for all failed pulls. These are containerd's words for an answer from a registry. */
const REGISTRY_ANSWERED = /: not found|\b40[134]\b|access denied|authorization failed/i;

const isPastPull = ({ status }: ProbePod, waitingReason: string) =>
  waitingReason
    ? /^(Create|Run)Container/.test(waitingReason)
    : !!status?.containerStatuses?.length && status.phase !== 'Pending';

/** Returns how the pull has ended, or `undefined` while it has not. */
export function pullResult(image: string, pod: ProbePod): PullResult | undefined {
  const { reason = '', message = '' } = waitingState(pod) ?? {};
  if (PULL_ERRORS.includes(reason))
    return { image, outcome: REGISTRY_ANSWERED.test(message) ? 'Refused' : 'Unreachable', message };
  if (isPastPull(pod, reason)) return { image, outcome: 'Pulled' };
  return hasEnded(pod) ? { image, outcome: 'Unreachable', message: pod.status?.message } : undefined;
}

export const isRegistryBusy = ({ message = '' }: PullResult) => /: (429|50[0-4])\b|toomanyrequests/.test(message);

function outcomeRank({ image, outcome }: Pull): number {
  return OUTCOMES.indexOf(outcome === 'Pulled' && image.endsWith(ABSENT_IMAGE) ? 'Refused' : outcome);
}

/** Describes the pulls that went better before the change, if there are any. */
export function lostPulls(before: Pull[], after: PullResult[]): string | undefined {
  const lost = after.filter((pull) =>
    before.some((old) => old.image === pull.image && outcomeRank(old) > outcomeRank(pull)),
  );
  const describe = ({ image, message = 'the pull did not end' }: PullResult) =>
    `${image.endsWith(ABSENT_IMAGE) ? `from ${imageRegistry(image)}` : image} (${message.slice(0, 300)})`;
  return lost.length > 0 ? `can no longer pull ${lost.slice(0, 3).map(describe).join('; ')}` : undefined;
}

const PULL_SETTINGS = [PATHS.registries, PATHS.registryCas, PATHS.trustedCa];

/** Whether two live layers differ in mirrors, logins or trust. */
export function changesPulls(before: Resource[], after: Resource[]): boolean {
  const summarize = (resources: Resource[]) =>
    resources
      .flatMap((one) =>
        one.kind === 'file' && PULL_SETTINGS.some((path) => one.name.startsWith(path)) ? keyOf(one) + one.sha256 : [],
      )
      .sort()
      .join();
  return summarize(before) !== summarize(after);
}
