import { win32 } from 'node:path';
import type { Kube } from '../../../clients/kube/client.js';
import { ConfigMaps, Secrets, ServiceAccounts } from '../../../clients/kube/resources.js';
import { errorMessage } from '../../errors.js';
import type { Container, Projection, Source, Variable, Volume } from './pod-spec.js';
import type { KubeletPod } from './pod-status.js';

type Contents = Record<string, string>;

/** `$(NAME)` takes a variable's value, and stays as it is when there is none. */
export function expandReferences(text: string, env: Contents): string {
  return text.replace(/\$\$|\$\(([^)]+)\)/g, (whole, name?: string) => (name ? (env[name] ?? whole) : '$'));
}

/** A container's variables and files, fetched with the node's own rights. */
export class PodInputs {
  constructor(
    private readonly kube: Kube,
    private readonly pod: KubeletPod,
    private readonly hostIP: string | undefined,
  ) {}

  async environment({ env = [] }: Container, given: Contents): Promise<Contents> {
    const values = { ...given };
    for (const { name, value = '', valueFrom } of env) {
      const found = valueFrom ? await this.resolveValue(valueFrom) : expandReferences(value, values);
      if (found !== undefined) values[name] = found;
    }
    return values;
  }

  /** By Windows path in lower case. Every volume of the pod must be there, mounted or not. */
  async files({ volumeMounts = [] }: Container): Promise<Map<string, string>> {
    const files = new Map<string, string>();
    for (const volume of this.pod.spec.volumes ?? []) {
      const contents = await this.volume(volume).catch((cause: unknown) => {
        throw new Error(`MountVolume.SetUp failed for volume "${volume.name}": ${errorMessage(cause)}`, { cause });
      });
      for (const { mountPath, subPath = '' } of volumeMounts.filter(({ name }) => name === volume.name)) {
        const inside = Object.entries(contents).filter(([path]) => !subPath || `${path}/`.startsWith(`${subPath}/`));
        const place = (path: string) => win32.resolve('C:\\', `${mountPath}/${path.slice(subPath.length)}`);
        for (const [path, content] of inside) files.set(place(path).toLowerCase(), content);
      }
    }
    return files;
  }

  private async resolveValue({ fieldRef, configMapKeyRef, secretKeyRef }: NonNullable<Variable['valueFrom']>) {
    if (fieldRef) return this.field(fieldRef.fieldPath);
    const source = configMapKeyRef ?? secretKeyRef;
    if (!source) return undefined;
    const items = [{ key: source.key, path: 'value' }];
    return (await this.data(configMapKeyRef ? 'configmap' : 'secret', { ...source, items })).value;
  }

  private field(path: string): string {
    if (/^status\.(host|pod)IPs?$/.test(path)) return this.hostIP ?? '';
    const steps = path.match(/(?<=\[').*(?='\])|\w+/g) ?? [];
    const value = steps.reduce<unknown>((at, step) => (at as Record<string, unknown> | undefined)?.[step], this.pod);
    return typeof value === 'string' ? value : '';
  }

  private async volume({ projected, secret, ...plain }: Volume): Promise<Contents> {
    const sources = projected?.sources ?? [{ ...plain, secret: secret && { ...secret, name: secret.secretName } }];
    const parts = await Promise.all(sources.map((source) => this.project(source)));
    return Object.fromEntries(parts.flatMap((part) => Object.entries(part)));
  }

  private async project({ configMap, secret, serviceAccountToken, downwardAPI }: Projection): Promise<Contents> {
    if (configMap) return this.data('configmap', configMap);
    if (secret) return this.data('secret', secret);
    if (serviceAccountToken) return { [serviceAccountToken.path]: await this.token(serviceAccountToken) };
    const items = downwardAPI?.items ?? [];
    return Object.fromEntries(items.map(({ path, fieldRef }) => [path, this.field(fieldRef?.fieldPath ?? '')]));
  }

  private async data(kind: 'configmap' | 'secret', { name, optional, items }: Source): Promise<Contents> {
    const object = await this.kube.of(kind === 'secret' ? Secrets : ConfigMaps, this.pod.metadata.namespace).get(name);
    if (!object && !optional) throw new Error(`${kind} "${name}" not found`);
    const data = object?.data ?? {};
    const wanted = items ?? Object.keys(data).map((key) => ({ key, path: key }));
    const entries = wanted.flatMap(({ key, path }) => {
      const value = data[key];
      if (value === undefined && !optional) throw new Error(`${kind} "${name}" has no key ${key}`);
      return value === undefined
        ? []
        : [[path, kind === 'secret' ? Buffer.from(value, 'base64').toString() : value] as const];
    });
    return Object.fromEntries(entries);
  }

  private async token({ audience, expirationSeconds }: NonNullable<Projection['serviceAccountToken']>) {
    const { metadata, spec } = this.pod;
    const boundObjectRef = { apiVersion: 'v1', kind: 'Pod', name: metadata.name, uid: metadata.uid };
    const request = {
      apiVersion: 'authentication.k8s.io/v1',
      kind: 'TokenRequest',
      spec: { audiences: audience ? [audience] : [], expirationSeconds, boundObjectRef },
    };
    const accounts = this.kube.of(ServiceAccounts, metadata.namespace);
    return (await accounts.post<{ status: { token: string } }>(spec.serviceAccountName ?? 'default', 'token', request))
      .status.token;
  }
}
