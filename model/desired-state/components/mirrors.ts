// Parses registry mirror rules, and decides which of them containerd can express.

const HOST = '[a-z0-9]([a-z0-9.-]*[a-z0-9])?(:[0-9]{1,5})?';
const PATH = '(/[a-z0-9]([a-z0-9._-]*[a-z0-9])?)*';

export const REGISTRY_HOST = new RegExp(`^${HOST}$`);
export const IMAGE_LOCATION = new RegExp(`^(https?://)?${HOST}${PATH}/?$`);

export interface MirrorRule {
  source: string;
  mirrors: string[];
  digestOnly?: boolean;
  neverContactSource?: boolean;
}

export interface RegistryEndpoint {
  scheme: string;
  host: string;
  /** The path segments that go before the repository name. */
  prefix: string[];
  resolvesTags: boolean;
}

export function readLocation(text: string) {
  const [, scheme = 'https', rest = ''] = /^(?:(https?):\/\/)?(.*?)\/?$/s.exec(text) ?? [];
  const [host = '', ...path] = rest.split('/');
  return { scheme, host, path };
}

/** OpenShift's mirror sets may contain capitals, but host names are case-insensitive. */
export const inLowerCase = (rule: MirrorRule): MirrorRule => ({
  ...rule,
  source: rule.source.toLowerCase(),
  mirrors: rule.mirrors.map((mirror) => mirror.toLowerCase()),
});

export const isWildcard = (source: string) => source.startsWith('*.');

/** Returns a registry's own rules, then a copy of each wildcard rule that matches it at any depth and port. */
export function rulesFor(host: string, rules: MirrorRule[]): MirrorRule[] {
  const covers = (source: string) => isWildcard(source) && host.replace(/:\d+$/, '').endsWith(source.slice(1));
  return [
    ...rules.filter(({ source }) => readLocation(source).host === host),
    ...rules.filter(({ source }) => covers(source)).map((rule) => ({ ...rule, source: host })),
  ];
}

export const registryOfImage = (image: string) => /^([^/]*[.:][^/]*|localhost)\//.exec(image)?.[1] ?? 'docker.io';

/**
 * Returns a mirror's endpoint, or `undefined` if containerd cannot express it. containerd appends the whole repository
 * name to the mirror's path, so that path must end with the source's path.
 */
export function mirrorEndpoint({ source, digestOnly }: MirrorRule, mirror: string): RegistryEndpoint | undefined {
  if (!IMAGE_LOCATION.test(source) || !IMAGE_LOCATION.test(mirror)) return undefined;
  const ending = readLocation(source).path;
  const { scheme, host, path } = readLocation(mirror);
  const cut = path.length - ending.length;
  if (cut < 0 || path.slice(cut).join('/') !== ending.join('/')) return undefined;
  return { scheme, host, prefix: path.slice(0, cut), resolvesTags: !digestOnly };
}

export function whyUnsupportedMirror({ source }: MirrorRule, mirror: string): string {
  if (!IMAGE_LOCATION.test(source)) return `containerd takes one registry as a source, not ${source}`;
  if (!IMAGE_LOCATION.test(mirror)) return `${mirror} is not a registry with an optional path`;
  const ending = readLocation(source).path.join('/');
  return `containerd cannot rename repositories, so mirror ${mirror} must end in /${ending}, as its source does`;
}
