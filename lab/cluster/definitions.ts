// Other projects' CRDs: minimal ones of the lab's own, or the upstream ones where CASEMENT_LAB_CRDS has them.

import { existsSync, readdirSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Kube } from '../../clients/kube/client.js';
import { resource } from '../../clients/kube/resources.js';
import type { Condition, KubeObject } from '../../model/kubernetes/objects.js';
import { LabError } from '../errors.js';
import { apply, readManifests, type Manifest } from './apply.js';

const ESTABLISH_TIMEOUT_MS = 30_000;

const Definitions = resource<KubeObject & { status?: { conditions?: Condition[] | null } }>(
  'apiextensions.k8s.io/v1',
  'CustomResourceDefinition',
  'customresourcedefinitions',
);

export const ANY_OBJECT = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };

export interface ForeignKind {
  /** The folder inside CASEMENT_LAB_CRDS, in which the file is `PLURAL.GROUP.yaml`. */
  project: string;
  group: string;
  version: string;
  kind: string;
  plural: string;
  scope: 'Namespaced' | 'Cluster';
  /** The OpenAPI schema of the whole object. It takes anything unless given. */
  schema?: object;
  subresources?: object;
}

/** Resolves once the API server serves them. */
export async function installDefinitions(kube: Kube, kinds: readonly ForeignKind[]): Promise<void> {
  await applyDefinitions(
    kube,
    kinds.flatMap((kind) => loadDefinition(kind, process.env.CASEMENT_LAB_CRDS)),
  );
}

export function loadDefinition(kind: ForeignKind, upstreamFolder: string | undefined): Manifest[] {
  if (!upstreamFolder) return [minimalDefinition(kind)];
  if (!existsSync(upstreamFolder) || readdirSync(upstreamFolder).length === 0) {
    throw new LabError(
      'Usage',
      `CASEMENT_LAB_CRDS names ${upstreamFolder}, which is missing or empty. Correct or unset it.`,
    );
  }
  const file = path.join(upstreamFolder, kind.project, `${kind.plural}.${kind.group}.yaml`);
  return existsSync(file) ? readManifests(file) : [minimalDefinition(kind)];
}

export async function applyDefinitions(kube: Kube, definitions: Manifest[]): Promise<void> {
  await apply(kube, definitions);
  const established = ({ type, status }: Condition) => type === 'Established' && status === 'True';
  const deadline = Date.now() + ESTABLISH_TIMEOUT_MS;
  for (const { name } of definitions.map(({ metadata }) => metadata)) {
    while (!(await kube.of(Definitions).get(name))?.status?.conditions?.some(established)) {
      if (Date.now() > deadline) throw new LabError('LabFailed', `The API server does not serve ${name}.`);
      await sleep(100);
    }
  }
}

function minimalDefinition({ group, version, kind, plural, scope, schema, subresources }: ForeignKind): Manifest {
  const served = { name: version, served: true, storage: true, subresources };
  return {
    apiVersion: Definitions.apiVersion,
    kind: Definitions.kind,
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: [{ ...served, schema: { openAPIV3Schema: schema ?? ANY_OBJECT } }],
    },
  };
}
