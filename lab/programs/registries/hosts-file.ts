// Where containerd looks for a registry's images, by `<config_path>\<registry>\hosts.toml`.

import { posix, win32 } from 'node:path';
import semver from 'semver';
import { parse } from 'smol-toml';
import { z } from 'zod';
import { errorMessage } from '../../errors.js';
import { hasDrive } from '../disk.js';
import { DURATION } from '../flags.js';
import { isLoopback } from '../listening.js';
import type { Process } from '../process.js';

const CAPABILITIES = ['pull', 'resolve', 'push'];

const oneOrMore = z.union([z.string().transform((one) => [one]), z.array(z.string())]);

/** Keys that containerd does not know are passed over in silence. */
const HostSchema = z.object({
  capabilities: z.array(z.string().toLowerCase()).default([]),
  ca: oneOrMore.optional(),
  client: z.union([z.string(), z.array(oneOrMore)]).optional(),
  skip_verify: z.boolean().optional(),
  header: z.record(z.string(), oneOrMore).default({}),
  override_path: z.boolean().default(false),
  dial_timeout: z.string().regex(DURATION).optional(),
});

const FileSchema = HostSchema.extend({
  server: z.string().default(''),
  host: z.record(z.string(), HostSchema).default({}),
});

export interface RegistryHost {
  /** Tried in this order, for as long as the server turns out not to speak TLS. */
  schemes: string[];
  /** With any port. */
  host: string;
  path: string;
  capabilities: string[];
  caFiles: string[] | undefined;
  skipVerify: boolean | undefined;
  headers: Record<string, string[]>;
}

/** In the order in which they are tried. The last is `server`, or else the registry itself. */
export function registryHosts(self: Process, configPath: string, registry: string): RegistryHost[] {
  const folder = hostFolder(self, configPath, registry);
  const hosts = folder ? readFolder(self, folder) : [hostFrom('', HostSchema.parse({}), '')];
  return hosts.map((host) => withSchemes(host.host === '' ? asSource(host, registry) : host));
}

/** The first folder that exists counts, even if it is empty. */
function hostFolder({ disk, identity }: Process, configPath: string, registry: string): string | undefined {
  // From 2.1 the transfer service pulls, and it takes the whole text for one folder.
  const roots = semver.gte(identity.version, '2.1.0') ? [configPath] : configPath.split(';');
  const names = [registry.replace(/:([0-9]+)$/, '_$1_'), registry.replaceAll(':', ''), '_default'];
  const folders = roots.filter(Boolean).flatMap((root) => names.map((name) => win32.join(root, name)));
  return folders.find((folder) => disk.isFolder(folder));
}

/** A file that cannot be decoded is only logged, and the registry itself is then asked. */
function readFolder(self: Process, folder: string): RegistryHost[] {
  const file = win32.join(folder, 'hosts.toml');
  const text = self.disk.isFile(file) ? self.disk.read(file) : '';
  try {
    if (text) return decode(text, folder, self.identity.version);
  } catch (error) {
    // Later lines quote the file, which may hold credentials.
    self.log(`failed to decode hosts.toml in ${folder}: ${errorMessage(error).split('\n', 1).join('')}`);
  }
  const ca = self.disk.files(folder).filter((other) => other.endsWith('.crt'));
  return [hostFrom('', HostSchema.parse(ca.length > 0 ? { ca } : {}), folder)];
}

function decode(text: string, folder: string, version: string): RegistryHost[] {
  if (text.startsWith('\uFEFF') && semver.major(version) >= 2) throw new Error('invalid character at start of key');
  const file = FileSchema.safeParse(parse(text.replace(/^\uFEFF/, '')));
  if (!file.success) throw new Error(`invalid type for ${file.error.issues[0]?.path.join('.') ?? ''}`);
  const entries = [...Object.entries(file.data.host), [file.data.server, file.data] as const];
  const hosts = entries.map(([server, settings]) => hostFrom(server, settings, folder));
  const known = [...CAPABILITIES, ...(semver.gte(version, '2.2.0') ? ['referrers'] : [])];
  const unknown = hosts.flatMap(({ capabilities }) => capabilities).find((name) => !known.includes(name));
  if (unknown !== undefined) throw new Error(`unknown capability ${unknown}`);
  return hosts;
}

function hostFrom(server: string, settings: z.infer<typeof HostSchema>, folder: string): RegistryHost {
  const url = server.startsWith('http') ? server : `https://${server}`;
  const [, scheme = '', host = server, given = ''] = /^(https?):\/\/(?:[^/]*@)?([^/?#]*)([^?#]*)/.exec(url) ?? [];
  if (scheme && !/^[\w.-]*(:[0-9]*)?$|^\[/.test(host)) throw new Error(`unable to parse server ${host}`);
  const path = posix.join('/', given).replace(/\/$/, '');
  return {
    schemes: [scheme],
    host,
    path: settings.override_path || path.endsWith('/v2') ? path : `${path}/v2`,
    capabilities: settings.capabilities.length > 0 ? settings.capabilities : CAPABILITIES,
    caFiles: settings.ca?.map((file) => (hasDrive(file) ? file : win32.join(folder, file))),
    skipVerify: settings.skip_verify,
    headers: settings.header,
  };
}

/** With no `server`, top-level capabilities do not count. A registry on loopback is trusted blindly. */
function asSource(settings: RegistryHost, registry: string): RegistryHost {
  const host = registry === 'docker.io' ? 'registry-1.docker.io' : registry;
  const source = { ...settings, schemes: ['https'], host, path: '/v2', capabilities: CAPABILITIES };
  const [name = '', port = '443'] = registry.split(':');
  if (name !== 'localhost' && !isLoopback(name)) return source;
  return { ...source, schemes: [port === '443' ? 'https' : 'http'], ...(port !== '80' && { skipVerify: true }) };
}

/** A plain host that has any TLS setting is tried with TLS first. */
function withSchemes(host: RegistryHost): RegistryHost {
  const hasTlsSetting = host.caFiles !== undefined || host.skipVerify !== undefined;
  const upgraded = host.schemes[0] === 'http' && hasTlsSetting && !host.host.endsWith(':80');
  return upgraded ? { ...host, schemes: ['https', 'http'] } : host;
}
