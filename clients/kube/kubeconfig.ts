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
export type UserFields = z.infer<typeof UserSchema>;
export type ExecFields = z.infer<typeof ExecSchema>;
type File = z.infer<typeof FileSchema> & { path: string };

export const kubeconfigError = (problem: string) => new CasementError('NoCluster', problem);

/** A cluster or a user, with the file that its paths are relative to. */
export class KubeconfigEntry<Fields> {
  constructor(
    private readonly label: string,
    readonly file: string,
    readonly fields: Fields,
  ) {}

  fault(problem: string): CasementError {
    return kubeconfigError(`The ${this.label} in ${this.file} cannot be used: ${problem}.`);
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
  pem(field: string, path: string, data: string): Buffer | undefined {
    if (path && data) throw this.fault(`it has both ${field} and ${field}-data. Keep one`);
    if (path) return this.read(field, path);
    return data ? Buffer.from(data, 'base64') : undefined;
  }
}

function parseFile(path: string, bytes: Buffer): File {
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
  return { ...data, path };
}

function readFile(path: string, mayBeMissing: boolean): File[] {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    if (mayBeMissing && (error as NodeJS.ErrnoException).code === 'ENOENT') return [];
    throw kubeconfigError(
      `Cannot read the kubeconfig ${path}: ${errorMessage(error)}. Check KUBECONFIG or --kubeconfig.`,
    );
  }
  return [parseFile(path, bytes)];
}

/** The merged kubeconfig files. The first file that has a name, or a current context, wins. */
export class Kubeconfig {
  /** The paths that were searched, for use in messages. */
  readonly sources: string;
  private readonly files: File[];

  constructor(file?: string) {
    const { KUBECONFIG, HOME = homedir() } = process.env;
    const listed = KUBECONFIG ? KUBECONFIG.split(delimiter).filter(Boolean) : [join(HOME, '.kube', 'config')];
    const paths = (file ? [file] : listed).map((path) => resolve(path));
    this.sources = paths.join(', ') || 'KUBECONFIG';
    this.files = paths.flatMap((path) => readFile(path, !file));
  }

  get currentContext(): string | undefined {
    return this.files.map((file) => file['current-context']).find(Boolean);
  }

  get contextNames(): string[] {
    return [...new Set(this.files.flatMap(({ contexts }) => contexts.map(({ name }) => name)))];
  }

  context(name: string): { cluster: string; user: string } | undefined {
    return this.files.flatMap(({ contexts }) => contexts).find((entry) => entry.name === name)?.context;
  }

  cluster(name: string): KubeconfigEntry<ClusterFields> | undefined {
    return this.first(`cluster "${name}"`, (file) => file.clusters.find((entry) => entry.name === name)?.cluster);
  }

  user(name: string): KubeconfigEntry<UserFields> | undefined {
    return this.first(`user "${name}"`, (file) => file.users.find((entry) => entry.name === name)?.user);
  }

  private first<Fields>(label: string, find: (file: File) => Fields | undefined): KubeconfigEntry<Fields> | undefined {
    for (const file of this.files) {
      const fields = find(file);
      if (fields) return new KubeconfigEntry(label, file.path, fields);
    }
    return undefined;
  }
}
