// Passes a pool file to its workflow in a Secret. The file may hold a password, which must not enter a history.

import { randomUUID } from 'node:crypto';
import { POOL_FILES_SECRET } from '../../model/contract/pools.js';
import { CasementError } from '../../model/util/errors.js';
import type { Cluster } from '../cluster/cluster.js';
import { tolerating } from '../kube/errors.js';
import { Secrets } from '../kube/resources.js';

interface FileRef {
  secret: string;
  key?: string;
}

/** A staged file is stale after this time, which is far longer than a command takes to start its workflow. */
const STALE_AFTER_MS = 10 * 60_000;

const secrets = ({ kube, namespace }: Cluster) => kube.of(Secrets, namespace);

export async function stageFile(cluster: Cluster, bytes: Uint8Array): Promise<FileRef> {
  const key = `${Date.now()}_${randomUUID()}`;
  await secrets(cluster).apply({ metadata: { name: POOL_FILES_SECRET } });
  await secrets(cluster).patch(POOL_FILES_SECRET, { data: { [key]: Buffer.from(bytes).toString('base64') } });
  return { secret: POOL_FILES_SECRET, key };
}

export async function readStagedFile(cluster: Cluster, { secret: name, key }: FileRef): Promise<Uint8Array> {
  const secret = await secrets(cluster).get(name);
  if (!secret) {
    const create = `kubectl -n ${cluster.namespace} create secret generic ${name} --from-file=FILE`;
    throw new CasementError('InvalidInput', `Secret ${name} does not exist. Create it with: ${create}`);
  }
  const keys = Object.keys(secret.data ?? {});
  const encoded = secret.data?.[key ?? (keys.length === 1 ? keys.join('') : '')];
  if (encoded !== undefined) return Buffer.from(encoded, 'base64');
  const remedy = `Set "key" to one of its keys: ${keys.join(', ') || 'it has none'}.`;
  throw new CasementError('InvalidInput', `Cannot find the pool file in Secret ${name}. ${remedy}`);
}

/** Removes a file that the command staged. A Secret that a user created is left alone. */
export async function discardFile(cluster: Cluster, { secret, key }: FileRef): Promise<void> {
  if (secret === POOL_FILES_SECRET && key)
    await tolerating([404], secrets(cluster).patch(secret, { data: { [key]: null } }));
}

/** Lists the staged files that are stale. Each key begins with the time at which its file was staged. */
export async function staleFiles(cluster: Cluster): Promise<FileRef[]> {
  const keys = Object.keys((await secrets(cluster).get(POOL_FILES_SECRET))?.data ?? {});
  return keys
    .filter((key) => Date.now() - Number(key.split('_')[0]) > STALE_AFTER_MS)
    .map((key) => ({ secret: POOL_FILES_SECRET, key }));
}
