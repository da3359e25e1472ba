// Reads a pool file and checks it offline.

import { DEFAULT_POOL_NAMESPACE } from '../contract/pools.js';
import type { Reason } from '../contract/reasons/index.js';
import { CasementError } from '../util/errors.js';
import { withoutNulls } from '../util/json.js';
import { count } from '../util/text.js';
import { readObjects } from '../util/yaml.js';
import { recordAt, textAt, type Fault, type Manifest } from './fields.js';
import { faultsOf, partKinds, PARTS, placeholdersOf, warningsOf, type Part, type PoolFile } from './file-rules.js';
import { DEFAULT_PROVIDER, findProvider } from './providers/index.js';
import type { Provider } from './providers/provider.js';

export interface Finding {
  reason: Reason;
  /** The whole finding, with its object and field. */
  message: string;
  object?: string;
  field?: string;
}

export interface PoolFindings {
  provider: Provider;
  /** Those of the four objects that are there. */
  parts: Partial<PoolFile>;
  problems: Finding[];
  warnings: Finding[];
  /** Objects of other kinds. */
  strays: Finding[];
}

const nameOf = (object: unknown) => [textAt(object, 'kind'), textAt(object, 'metadata.name')].filter(Boolean).join(' ');
const invalid = (message: string): Finding => ({ reason: 'InvalidPool', message });

export function findingOf(manifest: unknown, { field, message }: Fault, reason: Reason = 'InvalidPool'): Finding {
  const object = nameOf(manifest);
  return { reason, object, field, message: `${object}: ${field}: ${message}.` };
}

/** Only what a person writes: no status, and nothing that a server or kubectl added. */
export function authored(object: unknown): Manifest {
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

export function checkPoolObjects(objects: unknown[]): PoolFindings {
  const [provider = DEFAULT_PROVIDER] = objects.flatMap((object) => findProvider(textAt(object, 'kind')) ?? []);
  const kinds = partKinds(provider);
  const ofKind = (part: Part) => objects.filter((object) => textAt(object, 'kind') === kinds[part]).map(authored);
  const parts: Partial<PoolFile> = Object.fromEntries(
    PARTS.map((part) => [part, ofKind(part)[0]] as const).filter(([, it]) => it),
  );
  const miscounted = PARTS.filter((part) => ofKind(part).length !== 1).map((part) =>
    invalid(
      `It has ${count(ofKind(part).length, kinds[part])}. A pool file has one each of ${Object.values(kinds).join(', ')}.`,
    ),
  );
  const present = PARTS.flatMap((part) => (parts[part] ? [{ part, it: parts[part] }] : []));
  const problems = present.flatMap(({ part, it }) => {
    // A placeholder breaks the other rules of its field too, which is no news.
    const unfilled = placeholdersOf(it);
    const others = faultsOf(part, it, { ...parts, provider }).filter(
      ({ field }) => !unfilled.some((fault) => fault.field === field),
    );
    return [...unfilled, ...others].map((fault) => findingOf(it, fault));
  });
  const warnings = present.flatMap(({ part, it }) =>
    warningsOf(part, it, { ...parts, provider }).map((fault) => findingOf(it, fault, 'Caution')),
  );
  const strays = objects
    .filter((object) => !PARTS.some((part) => textAt(object, 'kind') === kinds[part]))
    .map((object) =>
      invalid(`${nameOf(object) || 'A document with no kind'} is no part of a pool. Apply it with kubectl.`),
    );
  return { provider, parts, problems: [...miscounted, ...problems], warnings, strays };
}

export function checkPoolFile(bytes: Uint8Array): PoolFindings & { unread: Finding[] } {
  const { objects, unread } = readObjects(bytes);
  return { ...checkPoolObjects(objects.map(withoutNulls)), unread };
}

export function refusalFor(problems: string[]): CasementError {
  if (problems.length === 1) return new CasementError('InvalidPool', `${problems.join('')} Nothing was changed.`);
  const lines = problems.map((problem) => `\n- ${problem}`).join('');
  return new CasementError(
    'InvalidPool',
    `Nothing was changed, because of ${count(problems.length, 'problem')}:${lines}`,
  );
}

/** Gives the four objects, each with its namespace, or throws with every problem. */
export function readPoolFile(bytes: Uint8Array, namespace?: string) {
  const { provider, parts, problems, warnings, strays, unread } = checkPoolFile(bytes);
  const named = new Set([namespace, ...Object.values(parts).map(({ metadata }) => metadata.namespace)].filter(Boolean));
  const torn = named.size > 1 ? [invalid(`It names more than one namespace, with -n: ${[...named].join(', ')}.`)] : [];
  const all = unread.length > 0 ? unread : [...strays, ...problems, ...torn];
  if (all.length > 0) throw refusalFor(all.map(({ message }) => message));
  const [home = DEFAULT_POOL_NAMESPACE] = named;
  const housed = Object.entries(parts).map(
    ([part, it]) => [part, { ...it, metadata: { ...it.metadata, namespace: home } }] as const,
  );
  const file = Object.fromEntries(housed) as unknown as PoolFile;
  return {
    provider,
    file,
    ref: { pool: file.deployment.metadata.name, namespace: home },
    warnings: warnings.map(({ message }) => message),
  };
}
