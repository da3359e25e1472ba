// Reads a pool file and checks it offline.

import { DEFAULT_POOL_NAMESPACE } from '../../contract/pools.js';
import type { Reason } from '../../contract/reasons/index.js';
import { CasementError } from '../../util/errors.js';
import { withoutNulls } from '../../util/json.js';
import { count } from '../../util/text.js';
import { readObjects } from '../../util/yaml.js';
import { recordAt, textAt, type FieldError, type Manifest } from '../fields.js';
import { DEFAULT_PROVIDER, findProvider } from '../providers/index.js';
import type { Provider } from '../providers/provider.js';
import { findErrors, findPlaceholders, findWarnings, partKinds, PARTS, type Part, type PoolFile } from './rules.js';

export interface FileProblem {
  reason: Reason;
  /** The whole sentence, which includes the object and the field. */
  message: string;
  object?: string;
  field?: string;
}

export interface PoolFileCheck {
  provider: Provider;
  /** The pool's objects that the file has. */
  parts: Partial<PoolFile>;
  problems: FileProblem[];
  warnings: FileProblem[];
  /** One problem for each object that does not belong in a pool file. */
  otherObjects: FileProblem[];
}

const kindAndName = (object: unknown) =>
  [textAt(object, 'kind'), textAt(object, 'metadata.name')].filter(Boolean).join(' ');
const invalid = (message: string): FileProblem => ({ reason: 'InvalidPool', message });

export function fileProblem(
  manifest: unknown,
  { field, message }: FieldError,
  reason: Reason = 'InvalidPool',
): FileProblem {
  const object = kindAndName(manifest);
  return { reason, object, field, message: `${object}: ${field}: ${message}.` };
}

/** Returns only what a user writes in an object: no status, and nothing that the API server or kubectl added. */
export function withoutServerFields(object: unknown): Manifest {
  const { apiVersion, kind, spec } = object as Manifest;
  const { name, namespace, labels } = recordAt(object, 'metadata');
  const annotations = Object.entries(recordAt(object, 'metadata.annotations')).filter(
    ([key]) =>
      !/^(kubectl\.kubernetes\.io|casement\.dev|machinedeployment\.clusters\.x-k8s\.io)\/|\/conversion-data$/.test(key),
  );
  const metadata = {
    name,
    namespace,
    labels,
    annotations: annotations.length > 0 ? Object.fromEntries(annotations) : undefined,
  };
  return JSON.parse(JSON.stringify({ apiVersion, kind, metadata, spec })) as Manifest;
}

export function checkPoolObjects(objects: unknown[]): PoolFileCheck {
  const [provider = DEFAULT_PROVIDER] = objects.flatMap((object) => findProvider(textAt(object, 'kind')) ?? []);
  const kinds = partKinds(provider);
  const ofKind = (part: Part) =>
    objects.filter((object) => textAt(object, 'kind') === kinds[part]).map(withoutServerFields);
  const parts: Partial<PoolFile> = Object.fromEntries(
    PARTS.map((part) => [part, ofKind(part)[0]] as const).filter(([, it]) => it),
  );
  const miscounted = PARTS.filter((part) => ofKind(part).length !== 1).map((part) =>
    invalid(
      `The file has ${count(ofKind(part).length, kinds[part])}. A pool file needs one each of ${Object.values(kinds).join(', ')}.`,
    ),
  );
  const present = PARTS.flatMap((part) => (parts[part] ? [{ part, it: parts[part] }] : []));
  const problems = present.flatMap(({ part, it }) => {
    // A placeholder also breaks the other rules of its field, so report only the placeholder.
    const placeholders = findPlaceholders(it);
    const others = findErrors(part, it, { ...parts, provider }).filter(
      ({ field }) => !placeholders.some((error) => error.field === field),
    );
    return [...placeholders, ...others].map((error) => fileProblem(it, error));
  });
  const warnings = present.flatMap(({ part, it }) =>
    findWarnings(part, it, { ...parts, provider }).map((error) => fileProblem(it, error, 'Caution')),
  );
  const otherObjects = objects
    .filter((object) => !PARTS.some((part) => textAt(object, 'kind') === kinds[part]))
    .map((object) =>
      invalid(
        `${kindAndName(object) || 'A document with no kind'} is not part of a pool. Remove it from the file, and apply it with kubectl.`,
      ),
    );
  return { provider, parts, problems: [...miscounted, ...problems], warnings, otherObjects };
}

export function checkPoolFile(bytes: Uint8Array): PoolFileCheck & { unread: FileProblem[] } {
  const { objects, unread } = readObjects(bytes);
  return { ...checkPoolObjects(objects.map(withoutNulls)), unread };
}

/** Builds the error that refuses a change, with all its problems. */
export function invalidPoolError(problems: string[]): CasementError {
  if (problems.length === 1) return new CasementError('InvalidPool', `${problems.join('')} Nothing was changed.`);
  const lines = problems.map((problem) => `\n- ${problem}`).join('');
  return new CasementError(
    'InvalidPool',
    `Nothing was changed, because of ${count(problems.length, 'problem')}:${lines}`,
  );
}

/** Returns the four objects, each with its namespace set. Throws an error that lists every problem. */
export function readPoolFile(bytes: Uint8Array, namespace?: string) {
  const { provider, parts, problems, warnings, otherObjects, unread } = checkPoolFile(bytes);
  const named = new Set([namespace, ...Object.values(parts).map(({ metadata }) => metadata.namespace)].filter(Boolean));
  const namespaceProblems =
    named.size > 1
      ? [invalid(`The file and -n name more than one namespace: ${[...named].join(', ')}. Use only one.`)]
      : [];
  const all = unread.length > 0 ? unread : [...otherObjects, ...problems, ...namespaceProblems];
  if (all.length > 0) throw invalidPoolError(all.map(({ message }) => message));
  const [poolNamespace = DEFAULT_POOL_NAMESPACE] = named;
  const namespaced = Object.entries(parts).map(
    ([part, it]) => [part, { ...it, metadata: { ...it.metadata, namespace: poolNamespace } }] as const,
  );
  const file = Object.fromEntries(namespaced) as unknown as PoolFile;
  return {
    provider,
    file,
    ref: { pool: file.deployment.metadata.name, namespace: poolNamespace },
    warnings: warnings.map(({ message }) => message),
  };
}
