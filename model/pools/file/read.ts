import { DEFAULT_POOL_NAMESPACE } from '../../contract/pools.js';
import type { Reason } from '../../contract/reasons/index.js';
import { CasementError } from '../../util/errors.js';
import { withoutNulls } from '../../util/json.js';
import { count } from '../../util/text.js';
import { readObjects } from '../../util/yaml.js';
import { MACHINE_SPEC } from '../cluster-api/objects.js';
import { recordAt, textAt, type FieldError, type Manifest } from '../fields.js';
import { DEFAULT_PROVIDER, findProvider } from '../providers/index.js';
import { drainWarnings, findErrors, partKinds, type Part, type PoolFile } from './rules.js';
import { findPlaceholders } from './spelling.js';

export interface FileProblem {
  reason: Reason;
  /** The whole sentence, which includes the object and the field. */
  message: string;
  object?: string;
  field?: string;
}

const kindAndName = (object: unknown) =>
  [textAt(object, 'kind'), textAt(object, 'metadata.name')].filter(Boolean).join(' ');

export function fileProblem(it: Manifest, { field, message }: FieldError, reason: Reason = 'InvalidPool'): FileProblem {
  const object = kindAndName(it);
  return { reason, object, field, message: `${object}: ${field}: ${message}.` };
}

const ADDED_ANNOTATION =
  /^(kubectl\.kubernetes\.io|casement\.dev|machinedeployment\.clusters\.x-k8s\.io)\/|\/conversion-data$/;

/** Returns only what a user writes in an object: no status, and nothing that the API server or kubectl added. */
export function withoutServerFields(object: unknown): Manifest {
  const { apiVersion, kind, spec } = object as Manifest;
  const { name, namespace, labels } = recordAt(object, 'metadata');
  const own = Object.entries(recordAt(object, 'metadata.annotations')).filter(([key]) => !ADDED_ANNOTATION.test(key));
  const metadata = { name, namespace, labels, annotations: own.length > 0 ? Object.fromEntries(own) : undefined };
  return JSON.parse(JSON.stringify({ apiVersion, kind, metadata, spec })) as Manifest;
}

/** Returns the pool's objects that the file has, with their problems and warnings. It ignores any other object. */
export function checkPoolObjects(objects: unknown[]) {
  const [provider = DEFAULT_PROVIDER] = objects.flatMap((object) => findProvider(textAt(object, 'kind')) ?? []);
  const kinds = partKinds(provider);
  const parts: Partial<PoolFile> = {};
  const problems: FileProblem[] = [];
  const warnings: FileProblem[] = [];
  for (const [part, kind] of Object.entries(kinds) as [Part, string][]) {
    const found = objects.filter((object) => textAt(object, 'kind') === kind);
    const message = `The file has ${count(found.length, kind)}. A pool file needs one each of ${Object.values(kinds).join(', ')}.`;
    if (found.length !== 1) problems.push({ reason: 'InvalidPool', message });
    if (found.length > 0) parts[part] = withoutServerFields(found[0]);
  }
  const version = textAt(parts.deployment, `${MACHINE_SPEC}.version`);
  for (const [part, it] of Object.entries(parts) as [Part, Manifest][]) {
    // A placeholder also breaks the other rules of its field, so report only the placeholder.
    const placeholders = findPlaceholders(it);
    const isFilledIn = ({ field }: FieldError) => !placeholders.some((error) => error.field === field);
    const errors = [...findErrors(part, it, { ...parts, provider })].filter(isFilledIn);
    problems.push(...[...placeholders, ...errors].map((error) => fileProblem(it, error)));
    const doubts = part === 'deployment' ? drainWarnings(it) : provider.warnings(it, version);
    warnings.push(...doubts.map((doubt) => fileProblem(it, doubt, 'Caution')));
  }
  return { provider, parts, problems, warnings };
}

export function checkPoolFile(bytes: Uint8Array) {
  const { objects, unread } = readObjects(bytes);
  return { ...checkPoolObjects(objects.map(withoutNulls)), objects, unread };
}

export function invalidPoolError(problems: string[], reason: Reason = 'InvalidPool'): CasementError {
  if (problems.length === 1) return new CasementError(reason, `${problems.join('')} Nothing was changed.`);
  const lines = problems.map((problem) => `\n- ${problem}`).join('');
  return new CasementError(reason, `Nothing was changed, because of ${count(problems.length, 'problem')}:${lines}`);
}

/** Returns the four objects, each with its namespace set. Throws an error that lists every problem. */
export function readPoolFile(bytes: Uint8Array, wantedNamespace?: string) {
  const { provider, parts, problems, warnings, objects, unread } = checkPoolFile(bytes);
  if (unread.length > 0) throw invalidPoolError(unread.map(({ message }) => message));
  const foreign = objects
    .filter((object) => !Object.values(partKinds(provider)).includes(textAt(object, 'kind') ?? ''))
    .map((object) => kindAndName(object) || 'A document with no kind')
    .map((name) => `${name} is not part of a pool. Remove it from the file, and apply it with kubectl.`);
  const errors = [...foreign, ...problems.map(({ message }) => message)];
  const named = new Set([wantedNamespace, ...Object.values(parts).map((it) => it.metadata.namespace)].filter(Boolean));
  if (named.size > 1)
    errors.push(`The file and -n name more than one namespace: ${[...named].join(', ')}. Use only one.`);
  if (errors.length > 0) throw invalidPoolError(errors);

  const [namespace = DEFAULT_POOL_NAMESPACE] = named;
  for (const { metadata } of Object.values(parts)) metadata.namespace = namespace;
  const file = parts as PoolFile;
  return { provider, file, ref: { pool: file.deployment.metadata.name, namespace }, warnings };
}
