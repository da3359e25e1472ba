// Which cluster a worker serves, and which build of Casement it is. Temporal shows both in the worker's identity.

import { z } from 'zod';
import { CLUSTER_MEMO } from '../contract/names.js';
import { fingerprint } from '../util/hash.js';

export interface WorkerId {
  /** From `clusterKeyOf`. */
  cluster: string;
  /** A hash of the worker's code. */
  build: string;
}

/** Tells one install from all others, whatever name it has in Temporal. */
export const clusterKeyOf = (systemNamespaceUid: string, namespace: string) =>
  fingerprint([systemNamespaceUid, namespace]);

export const formatWorkerId = ({ cluster, build }: WorkerId) => `${cluster}.${build}`;

export const identityOf = (process: string, id: WorkerId) => `${process} casement/${formatWorkerId(id)}`;

/** Unset for a worker of Casement 0.1, which says neither. */
export function parseIdentity(identity: string): WorkerId | undefined {
  const [, cluster, build] = / casement\/(\w+)\.(\w+)$/.exec(identity) ?? [];
  return cluster && build ? { cluster, build } : undefined;
}

/** The cluster that a run was started for. Unset for one from the Temporal UI. */
export const clusterIn = (memo?: Record<string, unknown>) => z.string().safeParse(memo?.[CLUSTER_MEMO]).data;
