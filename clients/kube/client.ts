import type { KubeObject } from '../../model/kubernetes/objects.js';
import { loadAccess } from './access.js';
import { tolerating } from './errors.js';
import type { ApiResource } from './resources.js';
import { Transport, type Access } from './transport.js';

const PAGE_SIZE = 500;

export const FIELD_MANAGER = 'casement';

export interface Selector {
  labelSelector?: string;
  fieldSelector?: string;
}

interface Page<T> {
  items: T[];
  metadata: { resourceVersion: string; continue?: string };
}

/** One kind of object, in one namespace or in all. */
export class Collection<T extends KubeObject> {
  readonly path: string;

  constructor(
    readonly transport: Transport,
    private readonly resource: ApiResource<T>,
    namespace?: string,
  ) {
    const root = resource.apiVersion === 'v1' ? '/api' : '/apis';
    const scope = namespace ? `/namespaces/${encodeURIComponent(namespace)}` : '';
    this.path = `${root}/${resource.apiVersion}${scope}/${resource.plural}`;
  }

  /** Returns `undefined` only when the API server says that there is no such object. */
  get(name: string): Promise<T | undefined> {
    return tolerating([404], this.transport.json<T>({ method: 'GET', path: this.objectPath(name) }));
  }

  async list(selector: Selector = {}): Promise<T[]> {
    return (await this.snapshot(selector)).items;
  }

  /** Lists every page. `resourceVersion` 0 uses the API server's cache, which may lag but spares etcd. */
  async snapshot(selector: Selector & { resourceVersion?: '0' }): Promise<{ items: T[]; resourceVersion: string }> {
    const items: T[] = [];
    for (let next: string | undefined; ;) {
      const query = { ...selector, limit: String(PAGE_SIZE), continue: next };
      const page: Page<T> = await this.transport.json({ method: 'GET', path: this.path, query });
      items.push(...page.items);
      next = page.metadata.continue;
      if (!next) return { items, resourceVersion: page.metadata.resourceVersion };
    }
  }

  create(object: object): Promise<T> {
    return this.transport.json({ method: 'POST', path: this.path, body: this.withKind(object) });
  }

  /** Fails with 409 when the object has changed since it was read. */
  replace(object: T, subresource?: string): Promise<T> {
    const path = this.objectPath(object.metadata.name, subresource);
    return this.transport.json({ method: 'PUT', path, body: this.withKind(object) });
  }

  /** A JSON merge patch. One that carries `metadata.resourceVersion` is a compare-and-swap. */
  patch(name: string, body: object, subresource?: string, fieldManager?: string): Promise<T> {
    const contentType = 'application/merge-patch+json';
    const path = this.objectPath(name, subresource);
    return this.transport.json({ method: 'PATCH', path, query: { fieldManager }, body, contentType });
  }

  /** A server-side apply that wins every conflict. */
  apply(object: { metadata: { name: string } }): Promise<T> {
    const path = this.objectPath(object.metadata.name);
    const query = { fieldManager: FIELD_MANAGER, force: 'true' };
    const contentType = 'application/apply-patch+yaml';
    return this.transport.json({ method: 'PATCH', path, query, body: this.withKind(object), contentType });
  }

  post<Reply>(name: string, subresource: string, body: object): Promise<Reply> {
    return this.transport.json({ method: 'POST', path: this.objectPath(name, subresource), body });
  }

  /** An object that is already gone counts as deleted. */
  async delete(name: string, options: object = {}): Promise<void> {
    await tolerating([404], this.transport.json({ method: 'DELETE', path: this.objectPath(name), body: options }));
  }

  private objectPath(name: string, subresource?: string): string {
    return `${this.path}/${encodeURIComponent(name)}${subresource ? `/${subresource}` : ''}`;
  }

  private withKind(object: object): object {
    return { apiVersion: this.resource.apiVersion, kind: this.resource.kind, ...object };
  }
}

export class Kube {
  readonly transport: Transport;
  readonly context: string;

  constructor(access: Access) {
    this.context = access.context;
    this.transport = new Transport(access);
  }

  /** Loads the cluster and user that kubectl would choose with this `--kubeconfig` and `--context`. */
  static load(file?: string, context?: string): Kube {
    return new Kube(loadAccess(file, context));
  }

  of<T extends KubeObject>(resource: ApiResource<T>, namespace?: string): Collection<T> {
    return new Collection(this.transport, resource, namespace);
  }

  /** Whether the cluster has this custom kind. */
  async serves({ apiVersion, plural }: ApiResource<unknown>): Promise<boolean> {
    const request = { method: 'GET', path: `/apis/${apiVersion}` } as const;
    const group = await tolerating([404], this.transport.json<{ resources: { name: string }[] }>(request));
    return group?.resources.some(({ name }) => name === plural) ?? false;
  }

  /** Returns the API server's version, such as v1.34.1. */
  async version(): Promise<string> {
    return (await this.transport.json<{ gitVersion: string }>({ method: 'GET', path: '/version' })).gitVersion;
  }

  close(): void {
    this.transport.close();
  }
}
