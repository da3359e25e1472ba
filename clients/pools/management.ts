import { LRUCache } from 'lru-cache';
import type { PoolRef } from '../../model/contract/pools.js';
import type { ReasonAndMessage } from '../../model/contract/progress.js';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import {
  BOOTSTRAP_GROUP,
  CAPI_GROUP,
  CAPI_VERSIONS,
  capiVersion,
  refGroup,
} from '../../model/pools/cluster-api/objects.js';
import type { CapiVersion, MachineGroup, ObjectRef } from '../../model/pools/cluster-api/objects.js';
import type { Manifest } from '../../model/pools/fields.js';
import { hidePasswords } from '../../model/pools/providers/passwords.js';
import { CasementError, errorMessage } from '../../model/util/errors.js';
import { FIELD_MANAGER, type Collection, type Kube } from '../kube/client.js';
import { hasCode, KubeError, tolerating } from '../kube/errors.js';
import { recordEvent } from '../kube/events.js';
import { resource, type ApiResource } from '../kube/resources.js';

/** Discovery is repeated after this time, because Cluster API may be upgraded while a worker runs. */
const DISCOVERY_LASTS_MS = 60_000;

export interface ManagementFlags {
  managementKubeconfig?: string;
}

type Kind = Omit<ObjectRef, 'name'>;

export interface Write {
  /** The object as it should be. */
  object: Manifest;
  /** The merge patch to send. Without one, the object is created. */
  patch?: object;
}

/** The management cluster, which holds the pools' objects. Their kinds and API versions are found by discovery. */
export class Management {
  private readonly discovered = new LRUCache<string, ApiResource<never>, Kind>({
    max: 1000,
    ttl: DISCOVERY_LASTS_MS,
    fetchMethod: (_key, _stale, { context }) => this.discover(context),
  });

  constructor(readonly kube: Kube) {}

  async of<T extends KubeObject = Manifest>(kind: Kind, namespace: string): Promise<Collection<T>> {
    return this.kube.of<T>(await this.resolve(kind), namespace);
  }

  core<T extends KubeObject = MachineGroup>(kind: string, namespace: string): Promise<Collection<T>> {
    return this.of<T>({ apiGroup: CAPI_GROUP, kind }, namespace);
  }

  async get(ref: ObjectRef, namespace: string): Promise<Manifest | undefined> {
    return (await this.of(ref, namespace)).get(ref.name);
  }

  async servedVersion(kind: Kind): Promise<CapiVersion> {
    return capiVersion(await this.resolve(kind));
  }

  /**
   * Creates or patches an object, and returns it as the API server stores it. An unknown field is refused instead of
   * being dropped.
   */
  async write({ object, patch }: Write, { dryRun = false } = {}): Promise<Manifest> {
    const { name, namespace = '' } = object.metadata;
    const { path } = await this.of(object, namespace);
    const query = { fieldManager: FIELD_MANAGER, fieldValidation: 'Strict', dryRun: dryRun ? 'All' : undefined };
    try {
      return await this.kube.transport.json<Manifest>(
        patch
          ? {
              method: 'PATCH',
              path: `${path}/${name}`,
              query,
              body: patch,
              contentType: 'application/merge-patch+json',
            }
          : { method: 'POST', path, query, body: object },
      );
    } catch (error) {
      // The original error may quote the password, and a history stores causes, so it is not kept as the `cause`.
      const detail = hidePasswords(
        error instanceof KubeError ? (error.status.message ?? '') : errorMessage(error),
        object,
      );
      if (hasCode(error, 400, 403, 404, 422)) {
        throw new CasementError(
          'Refused',
          `${object.kind} ${name}: the API server refused it: ${detail.replace(/\.$/, '')}.`,
        );
      }
      throw new CasementError('KubernetesApiError', `Cannot write ${object.kind} ${name}: ${detail}`);
    }
  }

  async recordEvent(
    { pool: name, namespace }: PoolRef,
    { reason, message }: ReasonAndMessage,
    type: 'Normal' | 'Warning' = 'Normal',
  ) {
    const reading = this.core('MachineDeployment', namespace).then((deployments) => deployments.get(name));
    const deployment = await reading.catch(() => undefined);
    if (!deployment) return;
    const { apiVersion, kind, metadata } = deployment;
    await recordEvent(this.kube, { apiVersion, kind, namespace, name, uid: metadata.uid }, { type, reason, message });
  }

  private resolve(kind: Kind): Promise<ApiResource<never>> {
    const key = JSON.stringify([kind.apiGroup, kind.apiVersion, kind.kind]);
    return this.discovered.forceFetch(key, { context: kind });
  }

  /**
   * Finds the API version that serves a kind. Providers share one API group, so the group's preferred version may not
   * have it.
   */
  private async discover({ kind, ...named }: Kind): Promise<ApiResource<never>> {
    const ask = <T>(path: string) =>
      tolerating([404], this.kube.transport.json<T>({ method: 'GET', path: `/apis/${path}` }));
    const group = refGroup(named);
    const served = ((await ask<{ versions: { version: string }[] }>(group))?.versions ?? []).map(
      ({ version }) => version,
    );
    const isCore = [CAPI_GROUP, BOOTSTRAP_GROUP].includes(group);
    const wanted = isCore ? CAPI_VERSIONS : [named.apiVersion?.split('/')[1] ?? ''];
    for (const version of new Set([
      ...wanted.filter((one) => served.includes(one)),
      ...(group === CAPI_GROUP ? [] : served),
    ])) {
      const list = await ask<{ resources: { name: string; kind: string }[] }>(`${group}/${version}`);
      const plural = list?.resources.find((one) => one.kind === kind && !one.name.includes('/'))?.name;
      if (plural) return resource(`${group}/${version}`, kind, plural);
    }
    const remedy = 'If the pool is managed from another cluster, give its kubeconfig with --management-kubeconfig.';
    throw new CasementError(
      'KindNotServed',
      `${this.kube.transport.server} does not serve the kind ${kind} of ${group}. ${remedy}`,
    );
  }
}
