// Whether a node can still pull images after a change. What it could not pull before does not count against the change.

import { win32 } from 'node:path';
import { z } from 'zod';
import { contactsSource, REGISTRY_HOST, registryOfImage } from '../desired-state/components/registries.js';
import { PATHS } from '../desired-state/paths.js';
import { resourceKey, type DesiredResource, type HostResource } from '../desired-state/resources.js';
import type { Node } from '../kubernetes/objects.js';
import { hasFinished } from '../kubernetes/pods.js';
import { waitingState, type ProbeContainer, type ProbePod } from './probe.js';

const MAX_IMAGES = 16;
/** Pulled from a registry of which the node has no image. "Not found" is then the best answer that it can get. */
const ABSENT_IMAGE = 'casement/probe:absent';

/** From worst to best. `LoginRefused` is a token server's answer, and `Denied` is the registry's own. */
const OUTCOMES = ['Unreachable', 'LoginRefused', 'Denied', 'NotFound', 'Pulled'] as const;

export const PullSchema = z.object({
  image: z.string().describe('The image that a probe pod pulled.'),
  outcome: z.enum(OUTCOMES).describe('The result of the pull.'),
});

export type Pull = z.infer<typeof PullSchema>;
export type PullResult = Pull & { message?: string };

interface NodeWithImages extends Node {
  status?: Node['status'] & { images?: { names?: string[] }[] };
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
  const others = new Set([...configuredRegistries(live), ...present.map(registryOfImage)]);
  others.delete(registryOfImage(pauseImage));
  const imageFrom = (registry: string) =>
    present.find((image) => registryOfImage(image) === registry) ?? `${registry}/${ABSENT_IMAGE}`;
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
const ANSWERS: [RegExp, Pull['outcome']][] = [
  [/failed to fetch (anonymous|oauth) token: .*: 401\b/, 'LoginRefused'],
  [/: 40[13]\b|pull access denied|authorization failed/, 'Denied'],
  [/: not found|: 404\b/, 'NotFound'],
];

const isPastPull = ({ status }: ProbePod, waitingReason: string) =>
  waitingReason
    ? /^(Create|Run)Container/.test(waitingReason)
    : !!status?.containerStatuses?.length && status.phase !== 'Pending';

/** Returns how the pull has ended, or `undefined` while it has not. */
export function pullResult(image: string, pod: ProbePod): PullResult | undefined {
  const { reason = '', message = '' } = waitingState(pod) ?? {};
  if (PULL_ERRORS.includes(reason))
    return { image, outcome: ANSWERS.find(([words]) => words.test(message))?.[1] ?? 'Unreachable', message };
  if (isPastPull(pod, reason)) return { image, outcome: 'Pulled' };
  return hasFinished(pod) ? { image, outcome: 'Unreachable', message: pod.status?.message } : undefined;
}

export const isRegistryBusy = ({ message = '' }: PullResult) => /: (429|50[0-4])\b|toomanyrequests/.test(message);

function outcomeRank({ image, outcome }: Pull): number {
  return OUTCOMES.indexOf(outcome === 'Pulled' && image.endsWith(ABSENT_IMAGE) ? 'NotFound' : outcome);
}

function isLoss(before: Pull, after: Pull, live: DesiredResource[]): boolean {
  const { image, outcome } = after;
  // The node has an image that it may not pull itself, so pods bring their own login. That cannot help at a mirror that
  // lacks the image. While the source is still asked it can, although containerd 2 then reports only the mirror's 404.
  if (outcome === 'NotFound' && ['LoginRefused', 'Denied'].includes(before.outcome))
    return !image.endsWith(ABSENT_IMAGE) && !contactsSource(registryOfImage(image), live);
  return outcomeRank(before) > outcomeRank(after);
}

/** Leaves out the start of containerd's error, which only repeats the image's name. The cause is at its end. */
const pullCause = (message: string) => message.replace(/^.*failed to resolve reference "[^"]*": /, '').slice(-300);

/** Describes the pulls that went better before the change, if there are any. `live` has the new settings. */
export function lostPulls(before: Pull[], after: PullResult[], live: DesiredResource[]): string | undefined {
  const lost = after.filter((pull) => before.some((old) => old.image === pull.image && isLoss(old, pull, live)));
  const describe = ({ image, message = 'the pull did not end' }: PullResult) =>
    `${image.endsWith(ABSENT_IMAGE) ? `from ${registryOfImage(image)}` : image} (${pullCause(message)})`;
  return lost.length > 0 ? `can no longer pull ${lost.slice(0, 3).map(describe).join('; ')}` : undefined;
}

const PULL_SETTINGS = [PATHS.registries, PATHS.registryCas, PATHS.trustedCa];

/** Whether two live layers differ in mirrors, logins or trust. */
export function changesPulls(before: HostResource[], after: HostResource[]): boolean {
  const summarize = (resources: HostResource[]) =>
    resources
      .filter((one) => one.kind === 'file')
      .filter(({ name }) => PULL_SETTINGS.some((path) => name.startsWith(path)))
      .map((file) => resourceKey(file) + file.sha256)
      .sort()
      .join();
  return summarize(before) !== summarize(after);
}
