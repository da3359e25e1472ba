import { readFileSync } from 'node:fs';
import { parseAllDocuments } from 'yaml';
import type { Kube } from '../../clients/kube/client.js';
import { resource } from '../../clients/kube/resources.js';
import type { Metadata } from '../../model/kubernetes/objects.js';

export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  [field: string]: unknown;
}

export function readManifests(file: string): Manifest[] {
  return parseAllDocuments(readFileSync(file, 'utf8')).flatMap(
    (document) => (document.toJS() as Manifest | null) ?? [],
  );
}

/** Server-side apply, in order. An unknown field is an error, as it is for kubectl. */
export async function apply(kube: Kube, manifests: Manifest[]): Promise<void> {
  for (const manifest of manifests) {
    const { apiVersion, kind, metadata } = manifest;
    const collection = kube.of(resource(apiVersion, kind, pluralise(kind)), metadata.namespace);
    await kube.transport.json({
      method: 'PATCH',
      path: `${collection.path}/${encodeURIComponent(metadata.name)}`,
      query: { fieldManager: 'lab', fieldValidation: 'Strict', force: 'true' },
      contentType: 'application/apply-patch+yaml',
      body: manifest,
    });
  }
}

export function namespace(name: string): Manifest {
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
}

function pluralise(kind: string): string {
  return `${kind.toLowerCase().replace(/s$/, 'se').replace(/y$/, 'ie')}s`;
}
