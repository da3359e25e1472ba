import { win32 } from 'node:path';
import { parse, stringify } from 'yaml';
import { z } from 'zod';
import { Kube } from '../../../clients/kube/client.js';
import { bearer, type Credentials } from '../../../clients/kube/login.js';
import type { Endpoint } from '../../cluster/kubeconfig.js';
import type { KeyPair } from '../../util/pki.js';
import { hasDrive, type Disk, type Files } from '../disk.js';

const EntrySchema = z.record(z.string(), z.unknown());
const named = <Shape extends z.ZodRawShape>(shape: Shape) => z.array(z.object(shape).extend({ name: z.string() }));

const KubeconfigSchema = z.object({
  'current-context': z.string(),
  contexts: named({ context: z.object({ cluster: z.string(), user: z.string() }) }),
  clusters: named({ cluster: EntrySchema }),
  users: named({ user: EntrySchema }),
});

type Entry = z.infer<typeof EntrySchema>;

export interface Access {
  endpoint: Endpoint;
  /** The kubeconfig's own words for the cluster, with any CA file's path made absolute. */
  cluster: Entry;
  token?: string;
  pair?: KeyPair;
}

/** Reads the current context, with the files that it names taken from the host's own disk. */
export function readKubeconfig(disk: Files, file: string, server?: string): Access {
  const { cluster, user } = currentContext(disk.read(file), file);
  const located = (entry: Entry, field: string) => {
    const path = entry[field];
    if (typeof path !== 'string' || path === '') return undefined;
    return hasDrive(path) ? path : win32.join(win32.dirname(file), path);
  };
  const content = (entry: Entry, field: string) => {
    const [data, path] = [entry[`${field}-data`], located(entry, field)];
    if (data && path) throw new Error(`${field}-data and ${field} are both specified in ${file}`);
    return typeof data === 'string' ? Buffer.from(data, 'base64').toString() : path && disk.read(path);
  };
  const [cert, key] = [content(user, 'client-certificate'), content(user, 'client-key')];
  const token = typeof user.token === 'string' ? user.token : content(user, 'tokenFile')?.trim();
  return {
    endpoint: { server: loopbackServer(server || cluster.server), ca: content(cluster, 'certificate-authority') ?? '' },
    cluster: { ...cluster, 'certificate-authority': located(cluster, 'certificate-authority') },
    token,
    pair: cert && key ? { cert, key } : undefined,
  };
}

function currentContext(text: string, file: string): { cluster: Entry; user: Entry } {
  let config;
  try {
    config = KubeconfigSchema.parse(parse(text));
  } catch {
    // The parser's own message would quote the credentials.
    throw new Error(`${file} is not a kubeconfig`);
  }
  const context = config.contexts.find(({ name }) => name === config['current-context'])?.context;
  const cluster = config.clusters.find(({ name }) => name === context?.cluster)?.cluster;
  const user = config.users.find(({ name }) => name === context?.user)?.user;
  if (!cluster || !user) throw new Error(`the current context of ${file} names no cluster or no user`);
  return { cluster, user };
}

export function loopbackServer(server: unknown): string {
  if (typeof server === 'string' && /^https:\/\/127(\.[0-9]{1,3}){3}(:[0-9]+)?\/?$/.test(server)) return server;
  throw new Error(`cannot reach server ${JSON.stringify(server)}: the lab has only https on loopback addresses`);
}

export function writeKubeconfig(disk: Disk, file: string, cluster: Entry, pemFile: string): void {
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'default-cluster', cluster }],
    users: [{ name: 'default-auth', user: { 'client-certificate': pemFile, 'client-key': pemFile } }],
    contexts: [{ name: 'default-context', context: { cluster: 'default-cluster', user: 'default-auth' } }],
    'current-context': 'default-context',
  };
  disk.write(file, stringify(config));
}

/** A client whose certificate can be changed while it is in use. */
export class Connection {
  readonly kube: Kube;
  private credentials: Credentials;

  constructor({ endpoint: { server, ca }, token, pair }: Access) {
    this.credentials = { ...pair, ...(token && { authorization: bearer(token) }) };
    const login = { credentials: () => Promise.resolve(this.credentials), forget: () => undefined };
    this.kube = new Kube({ context: 'kubelet', endpoint: { server: server.replace(/\/$/, ''), ca }, login });
  }

  use(pair: KeyPair): void {
    this.credentials = pair;
  }
}
