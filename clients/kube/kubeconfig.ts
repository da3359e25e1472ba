// Finds, reads and merges kubeconfig files by kubectl's rules. No message quotes a file, since it holds credentials.

import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { z } from 'zod';
import { CasementError, errorMessage } from '../../model/util/errors.js';
import { withoutNulls } from '../../model/util/json.js';
import { AS_WRITTEN, describeIssues } from '../../model/util/schema-errors.js';
import { decodeText, isNotText, NOT_TEXT } from '../../model/util/text.js';
import { explainSyntaxError } from '../../model/util/yaml.js';

const text = z.string().default('');
const optionalList = <Item extends z.ZodType>(item: Item) => z.array(item).default([]);
/** A boolean. kubectl's YAML also accepts words such as "yes" and "off". */
const flag = z
  .union(
    [z.boolean(), z.stringbool({ truthy: ['yes', 'y', 'on'], falsy: ['no', 'n', 'off'] })],
    'must be true or false',
  )
  .default(false);

const ClusterSchema = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'tls-server-name': text,
  'insecure-skip-tls-verify': flag,
  'proxy-url': text,
  extensions: optionalList(z.object({ name: text, extension: z.unknown().optional() })),
});

const ExecSchema = z.object({
  apiVersion: text,
  command: text,
  args: optionalList(z.string()),
  env: optionalList(z.object({ name: text, value: text })),
  installHint: text,
  interactiveMode: text,
  provideClusterInfo: flag,
});

const UserSchema = z.object({
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  as: text,
  'as-uid': text,
  'as-groups': optionalList(z.string()),
  'as-user-extra': z.record(z.string(), z.array(z.string())).default({}),
  'auth-provider': z.object({ name: text, config: z.record(z.string(), z.string()).default({}) }).optional(),
  exec: ExecSchema.optional(),
});

const FileSchema = z.object({
  apiVersion: z.enum(['v1', ''], 'must be v1').optional(),
  kind: z.enum(['Config', ''], 'must be Config').optional(),
  'current-context': text,
  clusters: optionalList(z.object({ name: text, cluster: ClusterSchema.prefault({}) })),
  users: optionalList(z.object({ name: text, user: UserSchema.prefault({}) })),
  contexts: optionalList(z.object({ name: text, context: z.object({ cluster: text, user: text }).prefault({}) })),
});

export type ClusterFields = z.infer<typeof ClusterSchema>;
export type ExecFields = z.infer<typeof ExecSchema>;
export type User = KubeconfigEntry<z.infer<typeof UserSchema>>;

export const kubeconfigError = (problem: string) => new CasementError('NoCluster', problem);

/** A cluster or a user, with the file that its paths are relative to. */
export class KubeconfigEntry<Fields> {
  constructor(
    private readonly kind: 'cluster' | 'user',
    readonly name: string,
    readonly file: string,
    readonly fields: Fields,
  ) {}

  fault(problem: string): CasementError {
    return kubeconfigError(`The ${this.kind} "${this.name}" in ${this.file} cannot be used: ${problem}.`);
  }

  resolvePath(path: string): string {
    return resolve(dirname(this.file), path);
  }

  read(field: string, path: string): Buffer {
    try {
      return readFileSync(this.resolvePath(path));
    } catch (error) {
      throw this.fault(`its ${field} cannot be read (${errorMessage(error)}). Correct that path`);
    }
  }

  /** Reads the PEM from the file that `field` names, or from `field-data`. */
  pem<Field extends string>(this: KubeconfigEntry<Record<Field | `${Field}-data`, string>>, field: Field) {
    const path: string = this.fields[field];
    const data: string = this.fields[`${field}-data`];
    if (path && data) throw this.fault(`it has both ${field} and ${field}-data. Keep one`);
    if (path) return this.read(field, path);
    return data ? Buffer.from(data, 'base64') : undefined;
  }
}

function parseFile(path: string, bytes: Buffer) {
  const invalid = (problem: string) =>
    kubeconfigError(`Cannot read the kubeconfig ${path}: ${problem}. Correct the file.`);
  const text = decodeText(bytes);
  if (isNotText(text)) throw kubeconfigError(`The kubeconfig ${path} ${NOT_TEXT}.`);
  // kubectl reads only the first document, and takes the last of two equal keys.
  const [document] = parseAllDocuments(text, { merge: true, uniqueKeys: false, logLevel: 'silent' });
  if (document?.errors[0]) throw invalid(`it is not valid YAML at ${explainSyntaxError(text, document.errors[0])}`);
  let content: unknown;
  try {
    content = document?.toJS();
  } catch {
    throw invalid('it is not valid YAML: an alias has no anchor, or cannot be merged or expanded');
  }
  const { data, error } = FileSchema.safeParse(withoutNulls(content) ?? {}, AS_WRITTEN);
  if (error) throw invalid(describeIssues(error).join('; '));
  for (const list of ['clusters', 'users', 'contexts'] as const) {
    const repeated = data[list].map(({ name }) => name).find((name, at, names) => names.indexOf(name) < at);
    if (repeated !== undefined) throw invalid(`two of its ${list} are named "${repeated}"`);
  }
  const clusters = data.clusters.map(({ name, cluster }) => new KubeconfigEntry('cluster', name, path, cluster));
  const users = data.users.map(({ name, user }) => new KubeconfigEntry('user', name, path, user));
  return { ...data, clusters, users };
}

function readFile(path: string, mayBeMissing: boolean): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    // A missing file means the same as an empty one.
    if (mayBeMissing && (error as NodeJS.ErrnoException).code === 'ENOENT') return Buffer.alloc(0);
    const remedy = 'Check KUBECONFIG or --kubeconfig.';
    throw kubeconfigError(`Cannot read the kubeconfig ${path}: ${errorMessage(error)}. ${remedy}`);
  }
}

/** Merges the kubeconfig files. The entries stay in order, because the first one with a name wins. */
export function loadKubeconfig(file?: string) {
  const { KUBECONFIG, HOME = homedir() } = process.env;
  const listed = KUBECONFIG ? KUBECONFIG.split(delimiter).filter(Boolean) : [join(HOME, '.kube', 'config')];
  const paths = (file ? [file] : listed).map((path) => resolve(path));
  const files = paths.map((path) => parseFile(path, readFile(path, !file)));
  return {
    /** The paths that were searched, for use in messages. */
    sources: paths.join(', ') || 'KUBECONFIG',
    currentContext: files.map((one) => one['current-context']).find(Boolean),
    contexts: files.flatMap(({ contexts }) => contexts),
    clusters: files.flatMap(({ clusters }) => clusters),
    users: files.flatMap(({ users }) => users),
  };
}
