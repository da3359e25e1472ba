// Turns mirror rules into a hosts.toml for each registry. containerd reads it at every pull, so it needs no restart.

import { parse, stringify } from 'smol-toml';
import { listSome } from '../../util/text.js';
import { PATHS } from '../paths.js';
import { directory, textFile, type DesiredResource } from '../resources.js';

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

interface RegistryEndpoint {
  scheme: string;
  host: string;
  /** The path segments that go before the repository name. */
  prefix: string[];
  resolvesTags: boolean;
}

export interface Registries {
  rules: MirrorRule[];
  /** The registries that nodes pull from directly, each with its CA if it has one. */
  hosts: { name: string; ca?: string }[];
  /** The base64 of `user:password`, keyed by registry and optional path. */
  logins: Record<string, string>;
  /** This image's registry stays allowed when a wildcard rule forbids other sources. */
  pauseImage?: string;
}

function readLocation(text: string) {
  const [, scheme = 'https', rest = ''] = /^(?:(https?):\/\/)?(.*?)\/?$/s.exec(text) ?? [];
  const [host = '', ...path] = rest.split('/');
  return { scheme, host, path };
}

/** OpenShift's mirror sets may contain capitals, but host names are case-insensitive. */
const inLowerCase = (rule: MirrorRule): MirrorRule => ({
  ...rule,
  source: rule.source.toLowerCase(),
  mirrors: rule.mirrors.map((mirror) => mirror.toLowerCase()),
});

const isWildcard = (source: string) => source.startsWith('*.');

/** Returns a registry's own rules, then a copy of each wildcard rule that matches it at any depth and port. */
function rulesFor(host: string, rules: MirrorRule[]): MirrorRule[] {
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

/** Windows allows no colon in a folder name. */
const folderName = (host: string) => host.replace(/:(\d+)$/, '_$1_');
const caFile = (host: string) => `${PATHS.registryCas}\\${folderName(host)}.crt`;

const endpointUrl = ({ scheme, host, prefix }: RegistryEndpoint) =>
  [`${scheme}://${host === 'docker.io' ? 'registry-1.docker.io' : host}`, 'v2', ...prefix].join('/');

const sourceEndpoint = (host: string) => ({ scheme: 'https', host, prefix: [], resolvesTags: true });

/** Finds the login for an endpoint. The entry with the longest path wins, as it does for Docker. */
function loginFor({ host, prefix }: RegistryEndpoint, { logins }: Registries): string | undefined {
  const places = [host, ...prefix].map((_, index, all) => all.slice(0, all.length - index).join('/'));
  return places.map((place) => (Object.hasOwn(logins, place) ? logins[place] : undefined)).find(Boolean);
}

function endpointSettings(endpoint: RegistryEndpoint, registries: Registries, mayLogIn: boolean) {
  const login = mayLogIn && endpoint.scheme === 'https' ? loginFor(endpoint, registries) : undefined;
  return {
    capabilities: endpoint.resolvesTags ? ['pull', 'resolve'] : ['pull'],
    override_path: true,
    ...(registries.hosts.some(({ name, ca }) => name === endpoint.host && ca) && { ca: caFile(endpoint.host) }),
    ...(login && { header: { Authorization: `Basic ${login}` } }),
  };
}

function listMirrors(rules: MirrorRule[]): RegistryEndpoint[] {
  const byUrl = new Map<string, RegistryEndpoint>();
  const endpoints = rules.flatMap((rule) => rule.mirrors.flatMap((mirror) => mirrorEndpoint(rule, mirror) ?? []));
  for (const endpoint of endpoints) {
    const resolvesTags = endpoint.resolvesTags || !!byUrl.get(endpointUrl(endpoint))?.resolvesTags;
    byUrl.set(endpointUrl(endpoint), { ...endpoint, resolvesTags });
  }
  return [...byUrl.values()];
}

/** The `server` for a forbidden source that has no mirror. It lacks the pull capability, so it is never dialled. */
const UNUSABLE_SERVER = ['https://forbidden.invalid/v2', { capabilities: ['push'], override_path: true }] as const;

/** Picks the `server` for a forbidden source. If no mirror can be expressed, pulls fail at a mirror instead. */
function findLastResort(rules: MirrorRule[]): RegistryEndpoint | undefined {
  const mirror = rules.flatMap(({ mirrors }) => mirrors).find((one) => IMAGE_LOCATION.test(one));
  const failing = mirror ? { ...readLocation(mirror), prefix: [], resolvesTags: false } : undefined;
  return listMirrors(rules).at(-1) ?? failing;
}

function hostsFile(host: string, rules: MirrorRule[], registries: Registries): DesiredResource[] {
  const entry = (endpoint: RegistryEndpoint, mayLogIn = true) =>
    [endpointUrl(endpoint), endpointSettings(endpoint, registries, mayLogIn)] as const;
  const mirrors = listMirrors(rules).map((mirror) => entry(mirror));
  const lastResort = findLastResort(rules);
  const source = entry(sourceEndpoint(host), isListed(host, registries));
  // containerd always tries `server` last, and defaults it to the source registry.
  const last = rules.some(isForbidding) ? (lastResort ? entry(lastResort) : UNUSABLE_SERVER) : source;
  const [server, settings] = last;
  // containerd before 2.0 ignores a file with no `host` table.
  const hosts = Object.fromEntries<object>(mirrors.length > 0 ? mirrors : [last]);
  const folder = `${PATHS.registries}\\${folderName(host)}`;
  const file = textFile(`${folder}\\hosts.toml`, `${stringify({ server, ...settings, host: hosts }).trimEnd()}\n`);
  const logsInTo = [...mirrors, last].flatMap(([url, own]) => ('header' in own ? (url.split('/')[2] ?? []) : []));
  return [directory(folder), logsInTo.length > 0 ? { ...file, logsInTo: [...new Set(logsInTo)] } : file];
}

const isListed = (host: string, { hosts }: Registries) => hosts.some(({ name }) => name === host);
const isForbidding = ({ neverContactSource }: MirrorRule) => neverContactSource === true;
const isForbiddingWildcard = (rule: MirrorRule) => isForbidding(rule) && isWildcard(rule.source);

/** Lists the registries that the settings pull from: the mirrors, and the pause image's registry. */
function namedRegistries({ rules, pauseImage }: Registries): string[] {
  const mirrors = rules.flatMap((rule) => rule.mirrors.map((mirror) => readLocation(mirror).host));
  return [...mirrors, ...(pauseImage ? [registryOfImage(pauseImage)] : [])];
}

/**
 * Builds every hosts.toml. containerd has no wildcards, only a `_default` file for registries without their own. So a
 * wildcard that forbids its sources forbids all such registries. Its mirrors then serve only digests, because a tag
 * could match another registry's image.
 */
function hostsFiles(registries: Registries): DesiredResource[] {
  const { rules } = registries;
  const wildcards = rules.filter(isForbiddingWildcard);
  const names = [
    ...rules.map(({ source }) => readLocation(source).host),
    ...registries.hosts.map(({ name }) => name),
    ...(wildcards.length > 0 ? namedRegistries(registries) : []),
  ];
  const files = [...new Set(names.filter((name) => REGISTRY_HOST.test(name)))].sort().flatMap((host) => {
    const own = rulesFor(host, rules);
    const isNeeded = listMirrors(own).length > 0 || own.some(isForbidding) || isListed(host, registries);
    return isNeeded || wildcards.length > 0 ? hostsFile(host, own, registries) : [];
  });
  const forAll = wildcards.map((rule) => ({ ...rule, source: rule.source.replace('*.', ''), digestOnly: true }));
  return [...files, ...(forAll.length > 0 ? hostsFile('_default', forAll, registries) : [])];
}

export function registryResources(registries: Registries): DesiredResource[] {
  const cas = registries.hosts.flatMap(({ name, ca }) => (ca ? [textFile(caFile(name), ca)] : []));
  const files = hostsFiles({ ...registries, rules: registries.rules.map(inLowerCase) });
  return [...(cas.length > 0 ? [directory(PATHS.registryCas), ...cas] : []), ...files];
}

/** Whether these files let containerd fall back to the registry itself when its mirrors lack an image. */
export function contactsSource(host: string, resources: DesiredResource[]): boolean {
  const [file] = [folderName(host), '_default'].flatMap((folder) =>
    resources.filter(({ name }) => name === `${PATHS.registries}\\${folder}\\hosts.toml`),
  );
  if (file?.kind !== 'file' || !('text' in file.content)) return true;
  return parse(file.content.text).server === endpointUrl(sourceEndpoint(host));
}

/** Describes each way in which nodes will deviate from the mirror rules. */
export function registryWarnings(registries: Registries): string[] {
  const all = registries.rules.map(inLowerCase);
  const wildcards = all.filter(isForbiddingWildcard);
  const rules = all.filter((rule) => !isForbiddingWildcard(rule));
  const skipped = rules.flatMap((rule) =>
    rule.mirrors.flatMap((mirror) => (mirrorEndpoint(rule, mirror) ? [] : whyUnsupportedMirror(rule, mirror))),
  );
  const widened = rules
    .filter((rule) => IMAGE_LOCATION.test(rule.source) && readLocation(rule.source).path.length > 0)
    .filter((rule) => listMirrors([rule]).length > 0);
  const unprotected = listMirrors(rules).filter((mirror) => mirror.scheme === 'http' && loginFor(mirror, registries));
  const names = (some: MirrorRule[]) => listSome([...new Set(some.map(({ source }) => source))]);
  return [
    wildcards.length > 0 &&
      `containerd has no wildcards. To avoid ${names(wildcards)}, Windows nodes pull only from registries that the settings name. List each registry that they need in spec.registries.hosts.`,
    skipped.length > 0 &&
      `Windows nodes leave out some mirrors, so such pulls go to the source, or fail where that is forbidden: ${listSome([...new Set(skipped)])}.`,
    widened.length > 0 &&
      `containerd has rules only for whole registries, so those for ${names(widened)} hold for every image of their registry.`,
    unprotected.length > 0 &&
      `No password is sent over plain HTTP, so ${listSome(unprotected.map(({ host }) => host))} gets none. Use https.`,
  ].filter((warning) => warning !== false);
}
