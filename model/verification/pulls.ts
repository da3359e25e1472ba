// Whether a node can still pull images after a change. What it could not pull before does not count against the change.

import { win32 } from 'node:path';
import { z } from 'zod';
import { REGISTRY_HOST } from '../desired-state/components/mirrors.js';
import { PATHS } from '../desired-state/paths.js';
import { keyOf, type Resource } from '../desired-state/resources.js';
import type { Node } from '../kubernetes/objects.js';
import { hasEnded, waitingOf, type ProbeContainer, type ProbePod } from './probe.js';

const MOST_IMAGES = 16;
/** For a registry of which the node has no image. That it is not found there shows that the registry answers. */
const ABSENT_IMAGE = 'casement/probe:absent';

/** From worst to best. */
const OUTCOMES = ['Unreachable', 'Refused', 'Pulled'] as const;

export const PullSchema = z.object({ image: z.string(), outcome: z.enum(OUTCOMES) });

export type Pull = z.infer<typeof PullSchema>;
export type PullResult = Pull & { message?: string };

export interface NodeWithImages extends Node {
  status?: Node['status'] & { images?: { names?: string[] }[] };
}

function registryOf(image: string): string {
  const [first = '', ...rest] = image.split('/');
  return rest.length > 0 && /[.:]|^localhost$/.test(first) ? first : 'docker.io';
}

/** Those that have a hosts.toml, whose folder has `_5000_` for `:5000`. */
function registriesIn(live: { name: string }[]): string[] {
  return live
    .filter(({ name }) => win32.dirname(name) === PATHS.registries)
    .map(({ name }) => win32.basename(name).replace(/_(\d+)_$/, ':$1'))
    .filter((name) => REGISTRY_HOST.test(name));
}

/** The pause image, and one image of each other registry that the settings name or the node has pulled from. */
export function imagesToPull(node: NodeWithImages, pauseImage: string, live: { name: string }[]): string[] {
  // By digest, so that no tag moves on the node and no layer is downloaded.
  const present = (node.status?.images ?? []).flatMap(
    ({ names = [] }) => names.find((name) => name.includes('@')) ?? names.find((name) => name.includes('/')) ?? [],
  );
  const others = new Set([...registriesIn(live), ...present.map(registryOf)]);
  others.delete(registryOf(pauseImage));
  const imageOf = (registry: string) =>
    present.find((image) => registryOf(image) === registry) ?? `${registry}/${ABSENT_IMAGE}`;
  return [pauseImage, ...[...others].map(imageOf)].slice(0, MOST_IMAGES);
}

/** No image has this program, so the image is pulled and nothing of it runs. */
export const pullOnly = (image: string): ProbeContainer => ({
  image,
  imagePullPolicy: 'Always',
  command: ['C:\\casement-probe-runs-nothing.exe'],
});

const PULL_ERRORS = ['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'RegistryUnavailable'];
/** The kubelet gives one reason for all failed pulls. These are containerd's words for an answer from a registry. */
const ANSWERED = /: not found|\b40[134]\b|access denied|authorization failed/i;

const isPastPull = ({ status }: ProbePod, waitingReason: string) =>
  waitingReason
    ? /^(Create|Run)Container/.test(waitingReason)
    : !!status?.containerStatuses?.length && status.phase !== 'Pending';

/** Gives `undefined` while the pull has not ended. */
export function pullResult(image: string, pod: ProbePod): PullResult | undefined {
  const { reason = '', message = '' } = waitingOf(pod) ?? {};
  if (PULL_ERRORS.includes(reason))
    return { image, outcome: ANSWERED.test(message) ? 'Refused' : 'Unreachable', message };
  if (isPastPull(pod, reason)) return { image, outcome: 'Pulled' };
  return hasEnded(pod) ? { image, outcome: 'Unreachable', message: pod.status?.message } : undefined;
}

export const isRegistryBusy = ({ message = '' }: PullResult) => /: (429|50[0-4])\b|toomanyrequests/.test(message);

function rankOf({ image, outcome }: Pull): number {
  return OUTCOMES.indexOf(outcome === 'Pulled' && image.endsWith(ABSENT_IMAGE) ? 'Refused' : outcome);
}

/** Says which pulls went better before the change, if any did. */
export function lostPulls(before: Pull[], after: PullResult[]): string | undefined {
  const lost = after.filter((pull) => before.some((old) => old.image === pull.image && rankOf(old) > rankOf(pull)));
  const describe = ({ image, message = 'the pull did not end' }: PullResult) =>
    `${image.endsWith(ABSENT_IMAGE) ? `from ${registryOf(image)}` : image} (${message.slice(0, 300)})`;
  return lost.length > 0 ? `can no longer pull ${lost.slice(0, 3).map(describe).join('; ')}` : undefined;
}

const PULL_SETTINGS = [PATHS.registries, PATHS.registryCas, PATHS.trustedCa];

/** Whether two live layers differ in mirrors, logins or trust. */
export function changesPulls(before: Resource[], after: Resource[]): boolean {
  const gist = (resources: Resource[]) =>
    resources
      .flatMap((one) =>
        one.kind === 'file' && PULL_SETTINGS.some((path) => one.name.startsWith(path)) ? keyOf(one) + one.sha256 : [],
      )
      .sort()
      .join();
  return gist(before) !== gist(after);
}
