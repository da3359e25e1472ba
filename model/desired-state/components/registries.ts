// One hosts.toml for each registry. containerd reads them at every pull, so they change with no restart.

import { parse, stringify } from 'smol-toml';
import { z } from 'zod';
import { parseJson } from '../../util/json.js';
import { listSome } from '../../util/text.js';
import { PATHS } from '../paths.js';
import { directory, textFile, type DesiredResource } from '../resources.js';
import {
  endpointOf,
  IMAGE_LOCATION,
  inLowerCase,
  isWildcard,
  readLocation,
  REGISTRY_HOST,
  registryOfImage,
  rulesFor,
  whyInexpressible,
  type Endpoint,
  type MirrorRule,
} from './mirrors.js';

export interface Registries {
  rules: MirrorRule[];
  /** Registries that are also pulled from under their own name, each with its CA if it has one. */
  hosts: { name: string; ca?: string }[];
  /** The base64 of `user:password`, by registry with any path. */
  logins: Record<string, string>;
  /** Its registry stays open under a wildcard rule that does not cover it. */
  pauseImage?: string;
}

const DockerConfigSchema = z.object({
  auths: z.record(
    z.string(),
    z.object({ auth: z.string().optional(), username: z.string().optional(), password: z.string().optional() }),
  ),
});

/** Gives `undefined` for what is not a Docker configuration. An entry that is no `user:password` is left out. */
export function readLogins(dockerConfig: string): Registries['logins'] | undefined {
  const auths = parseJson(DockerConfigSchema, dockerConfig.replace(/^\ufeff/, ''))?.auths;
  if (!auths) return undefined;
  const logins = Object.entries(auths).flatMap(([place, { auth, username, password = '' }]) => {
    const login = auth ? Buffer.from(auth, 'base64') : username && Buffer.from(`${username}:${password}`);
    const name = place.toLowerCase().replace(/^https?:\/\/|(\/v[12])?\/?$/g, '');
    return login && login.includes(':')
      ? [[name.replace(/^index\.docker\.io$/, 'docker.io'), login.toString('base64')] as const]
      : [];
  });
  return Object.fromEntries(logins);
}

/** Windows allows no colon in a name. */
const folderName = (host: string) => host.replace(/:(\d+)$/, '_$1_');
const caFile = (host: string) => `${PATHS.registryCas}\\${folderName(host)}.crt`;

const urlOf = ({ scheme, host, prefix }: Endpoint) =>
  [`${scheme}://${host === 'docker.io' ? 'registry-1.docker.io' : host}`, 'v2', ...prefix].join('/');

/** The entry with the longest path wins, as it does for Docker. */
function loginFor({ host, prefix }: Endpoint, { logins }: Registries): string | undefined {
  const places = [host, ...prefix].map((_, index, all) => all.slice(0, all.length - index).join('/'));
  return places.map((place) => (Object.hasOwn(logins, place) ? logins[place] : undefined)).find(Boolean);
}

function settingsOf(endpoint: Endpoint, registries: Registries, mayLogIn: boolean) {
  const login = mayLogIn && endpoint.scheme === 'https' ? loginFor(endpoint, registries) : undefined;
  return {
    capabilities: endpoint.resolvesTags ? ['pull', 'resolve'] : ['pull'],
    override_path: true,
    ...(registries.hosts.some(({ name, ca }) => name === endpoint.host && ca) && { ca: caFile(endpoint.host) }),
    ...(login && { header: { Authorization: `Basic ${login}` } }),
  };
}

function mirrorsOf(rules: MirrorRule[]): Endpoint[] {
  const byUrl = new Map<string, Endpoint>();
  for (const endpoint of rules.flatMap((rule) => rule.mirrors.flatMap((mirror) => endpointOf(rule, mirror) ?? []))) {
    const resolvesTags = endpoint.resolvesTags || !!byUrl.get(urlOf(endpoint))?.resolvesTags;
    byUrl.set(urlOf(endpoint), { ...endpoint, resolvesTags });
  }
  return [...byUrl.values()];
}

/** Stands last where the source is forbidden and has no mirror. It cannot pull, so containerd never dials it. */
const NOWHERE = ['https://forbidden.invalid/v2', { capabilities: ['push'], override_path: true }] as const;

/** Where the source is forbidden and no mirror can be expressed, a pull fails at a mirror rather than go to the source. */
function lastResortOf(rules: MirrorRule[]): Endpoint | undefined {
  const mirror = rules.flatMap(({ mirrors }) => mirrors).find((one) => IMAGE_LOCATION.test(one));
  return mirrorsOf(rules).at(-1) ?? (mirror ? { ...readLocation(mirror), prefix: [], resolvesTags: false } : undefined);
}

function hostsFile(host: string, rules: MirrorRule[], registries: Registries): DesiredResource[] {
  const entry = (endpoint: Endpoint, mayLogIn = true) =>
    [urlOf(endpoint), settingsOf(endpoint, registries, mayLogIn)] as const;
  const mirrors = mirrorsOf(rules).map((mirror) => entry(mirror));
  const lastResort = lastResortOf(rules);
  const source = entry({ scheme: 'https', host, prefix: [], resolvesTags: true }, isListed(host, registries));
  // containerd always tries `server` last, and takes the source for it unless it is told otherwise.
  const last = rules.some(isForbidding) ? (lastResort ? entry(lastResort) : NOWHERE) : source;
  const [server, settings] = last;
  // Before 2.0 it ignores a file with no `host` table.
  const hosts = Object.fromEntries<object>(mirrors.length > 0 ? mirrors : [last]);
  const folder = `${PATHS.registries}\\${folderName(host)}`;
  const file = textFile(`${folder}\\hosts.toml`, `${stringify({ server, ...settings, host: hosts }).trimEnd()}\n`);
  const logsInTo = [...mirrors, last].flatMap(([url, own]) => ('header' in own ? (url.split('/')[2] ?? []) : []));
  return [directory(folder), logsInTo.length > 0 ? { ...file, logsInTo: [...new Set(logsInTo)] } : file];
}

const isListed = (host: string, { hosts }: Registries) => hosts.some(({ name }) => name === host);
const isForbidding = ({ neverContactSource }: MirrorRule) => neverContactSource === true;
const isForbiddingWildcard = (rule: MirrorRule) => isForbidding(rule) && isWildcard(rule.source);

/** Those that the settings name as a place to pull from. */
function namedRegistries({ rules, pauseImage }: Registries): string[] {
  const mirrors = rules.flatMap((rule) => rule.mirrors.map((mirror) => readLocation(mirror).host));
  return [...mirrors, ...(pauseImage ? [registryOfImage(pauseImage)] : [])];
}

/**
 * containerd knows no wildcards, only one file for every registry that has none of its own. So a wildcard that forbids
 * its sources forbids all of those, and its mirrors serve only digests, which cannot mean another registry's image.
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
    const isNeeded = mirrorsOf(own).length > 0 || own.some(isForbidding) || isListed(host, registries);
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

/** Whether containerd, with these files, asks a registry itself when its mirrors lack an image. */
export function contactsSource(host: string, resources: DesiredResource[]): boolean {
  const [file] = [folderName(host), '_default'].flatMap((folder) =>
    resources.filter(({ name }) => name === `${PATHS.registries}\\${folder}\\hosts.toml`),
  );
  if (file?.kind !== 'file' || !('text' in file.content)) return true;
  return parse(file.content.text).server === urlOf({ scheme: 'https', host, prefix: [], resolvesTags: true });
}

/** Where nodes will not do just what the rules say. */
export function registryWarnings(registries: Registries): string[] {
  const all = registries.rules.map(inLowerCase);
  const [wildcards, rules] = [all.filter(isForbiddingWildcard), all.filter((rule) => !isForbiddingWildcard(rule))];
  const skipped = rules.flatMap((rule) =>
    rule.mirrors.flatMap((mirror) => (endpointOf(rule, mirror) ? [] : whyInexpressible(rule, mirror))),
  );
  const widened = rules
    .filter((rule) => IMAGE_LOCATION.test(rule.source) && readLocation(rule.source).path.length > 0)
    .filter((rule) => mirrorsOf([rule]).length > 0);
  const unprotected = mirrorsOf(rules).filter((mirror) => mirror.scheme === 'http' && loginFor(mirror, registries));
  const names = (some: MirrorRule[]) => listSome([...new Set(some.map(({ source }) => source))]);
  return [
    wildcards.length > 0 &&
      `containerd has no wildcards, so to keep away from ${names(wildcards)}, Windows nodes pull from no registry that the settings do not name. List each that they need in spec.registries.hosts.`,
    skipped.length > 0 &&
      `Windows nodes leave out some mirrors, so such pulls go to the source, or fail where that is forbidden: ${listSome([...new Set(skipped)])}.`,
    widened.length > 0 &&
      `containerd has rules only for whole registries, so those for ${names(widened)} hold for every image of their registry.`,
    unprotected.length > 0 &&
      `No password is sent over plain HTTP, so ${listSome(unprotected.map(({ host }) => host))} gets none. Use https.`,
  ].filter((warning) => warning !== false);
}
