// Which cluster a worker serves, and which build of Casement it is. Temporal shows both in the worker's identity.

import { z } from 'zod';
import { CLUSTER_MEMO } from '../contract/names.js';
import { fingerprint } from '../util/hash.js';

export interface WorkerId {
  /** The key from `buildClusterKey`. */
  cluster: string;
  /** A hash of the worker's code. */
  build: string;
}

/** Builds a key that tells one installation from all others, whatever name it has in Temporal. */
export const buildClusterKey = (systemNamespaceUid: string, namespace: string) =>
  fingerprint([systemNamespaceUid, namespace]);

export const formatWorkerId = ({ cluster, build }: WorkerId) => `${cluster}.${build}`;

export const formatIdentity = (process: string, id: WorkerId) => `${process} casement/${formatWorkerId(id)}`;

/** Parses a worker's identity. It returns `undefined` for Casement 0.1, whose identity has no cluster or build. */
export function parseIdentity(identity: string): WorkerId | undefined {
  const [, cluster, build] = / casement\/(\w+)\.(\w+)$/.exec(identity) ?? [];
  return cluster && build ? { cluster, build } : undefined;
}

/** Returns the cluster that a run was started for. A run that was started in the Temporal UI has none. */
export const clusterFromMemo = (memo?: Record<string, unknown>) => z.string().safeParse(memo?.[CLUSTER_MEMO]).data;
