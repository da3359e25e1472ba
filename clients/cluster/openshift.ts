import { setMaxListeners } from 'node:events';
import { EXPORTER_TLS_SECRET, MACHINE_NAMESPACE } from '../../model/contract/names.js';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import type { OpenShiftObjects } from '../../model/openshift/facts.js';
import { newestWorkerConfig, readIgnition } from '../../model/openshift/ignition.js';
import type { Machine } from '../../model/openshift/objects.js';
import { CasementError } from '../../model/util/errors.js';
import { cacheFor } from '../../model/util/memoize.js';
import type { Kube, Selector } from '../kube/client.js';
import { hasCode, tolerating } from '../kube/errors.js';
import { InformerCache, type CacheOptions } from '../kube/informer-cache.js';
import { ConfigMaps, Namespaces, resource, Secrets, type ApiResource } from '../kube/resources.js';
import { named } from './nodes.js';

const CONFIG = 'config.openshift.io/v1';
const MACHINE_CONFIG = 'machineconfiguration.openshift.io/v1';
const MACHINE = 'machine.openshift.io/v1beta1';

const Infrastructures = resource(CONFIG, 'Infrastructure');
const Networks = resource(CONFIG, 'Network');
const OperatorNetworks = resource('operator.openshift.io/v1', 'Network');
const Proxies = resource(CONFIG, 'Proxy', 'proxies');
const DigestMirrorSets = resource(CONFIG, 'ImageDigestMirrorSet');
const TagMirrorSets = resource(CONFIG, 'ImageTagMirrorSet');
const ControllerConfigs = resource(MACHINE_CONFIG, 'ControllerConfig');
const MachineConfigs = resource(MACHINE_CONFIG, 'MachineConfig');

type Scaled = KubeObject & { spec?: { replicas?: number }; status?: { replicas?: number } };
const Deployments = resource<Scaled>('apps/v1', 'Deployment');
export const MachineSets = resource<Scaled>(MACHINE, 'MachineSet');
export const Machines = resource<Machine>(MACHINE, 'Machine');
export const WINDOWS_MACHINES = { labelSelector: 'machine.openshift.io/os-id=Windows' };

const WMCO = 'windows-machine-config-operator';
const DETECT_AGAIN_MS = 60_000;

/** It is one error for all kinds, so that the fleet reports it once. */
const FORBIDDEN = new CasementError(
  'ClusterFactsMissing',
  'This is OpenShift, and Casement may not read its configuration. Set openshift.enabled in the chart, or apply deploy/openshift.yaml.',
);

function explainForbidden(error: unknown): never {
  throw hasCode(error, 403) ? FORBIDDEN : error;
}

export class OpenShift {
  private readonly caches = new Map<string, unknown>();
  private watching?: { signal: AbortSignal; onChange: () => void };
  private detected = false;
  private readonly detect = cacheFor(DETECT_AGAIN_MS, () => this.kube.serves(Infrastructures));

  constructor(
    private readonly kube: Kube,
    private readonly namespace: string,
  ) {}

  /** From now on, the first read of each kind starts a watch, because these objects are many and some are large. */
  watch(signal: AbortSignal, onChange: () => void): void {
    setMaxListeners(0, signal);
    this.watching = { signal, onChange };
  }

  /** Detects OpenShift by API discovery, which needs no permissions. Only a negative answer is checked again. */
  async isDetected(): Promise<boolean> {
    return (this.detected ||= await this.detect());
  }

  async objects(): Promise<OpenShiftObjects> {
    const one = async <T extends KubeObject>(kind: ApiResource<T>, name: string, namespace?: string) =>
      (await this.all(kind, named(name), namespace))[0];
    const [infrastructure, network, operatorNetwork, proxy] = await Promise.all(
      [Infrastructures, Networks, OperatorNetworks, Proxies].map((kind) => one(kind, 'cluster')),
    );
    const [controllerConfig, configs, byDigest, byTag, pullSecret, rootCa, trustedCa, exporterTls] = await Promise.all([
      one(ControllerConfigs, 'machine-config-controller'),
      this.all(MachineConfigs),
      this.all(DigestMirrorSets),
      this.all(TagMirrorSets),
      one(Secrets, 'pull-secret', 'openshift-config'),
      one(ConfigMaps, 'kube-root-ca.crt', this.namespace),
      one(ConfigMaps, 'trusted-ca', this.namespace),
      one(Secrets, EXPORTER_TLS_SECRET, this.namespace),
    ]);
    return {
      infrastructure,
      network,
      operatorNetwork,
      proxy,
      controllerConfig,
      ignition: readIgnition(newestWorkerConfig(configs)),
      mirrorSets: [...byDigest, ...byTag],
      pullSecret,
      rootCa,
      trustedCa,
      exporterTls,
    };
  }

  /** Lists the Windows Machines. It uses no cache, because a host is deleted when its Machine is not in the list. */
  async machines(): Promise<Machine[] | undefined> {
    return (await this.isDetected()) ? this.machinesIfServed(WINDOWS_MACHINES) : undefined;
  }

  /** Returns false only if the API server says that this Machine is gone, whatever its labels. */
  async mayHaveMachine({ name, uid }: { name: string; uid: string }): Promise<boolean> {
    return (await this.machinesIfServed(named(name)))?.some(({ metadata }) => metadata.uid === uid) ?? true;
  }

  /** Lists Machines, or returns nothing if their CRD is not installed or briefly missing. That is not an empty list. */
  private machinesIfServed(selector: Selector): Promise<Machine[] | undefined> {
    return tolerating([404], this.kube.of(Machines, MACHINE_NAMESPACE).list(selector)).catch(explainForbidden);
  }

  /** Lists the namespaces in which Machines look for their user data. */
  async machineNamespaces(): Promise<string[]> {
    const names = [MACHINE_NAMESPACE, 'openshift-cluster-api'];
    const found = await Promise.all(names.map((name) => this.all(Namespaces, named(name))));
    return found.flat().flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.name));
  }

  async assertWmcoIsStopped(): Promise<void> {
    const deployments = (await this.isDetected()) ? await this.all(Deployments, named(WMCO)) : [];
    const running = deployments.find(({ spec, status }) => (spec?.replicas ?? 1) + (status?.replicas ?? 0) > 0);
    if (!running) return;
    const where = `Deployment ${running.metadata.namespace ?? ''}/${WMCO}`;
    const remedy = 'Uninstall it, but keep its namespace; docs/how-to/migrate-from-wmco.md has the steps.';
    throw new CasementError('WmcoRunning', `WMCO is running (${where}), so Casement touches nothing. ${remedy}`);
  }

  /** Lists a kind that every OpenShift has. A missing CRD throws, since an empty list would remove hosts' settings. */
  private async all<T extends KubeObject>(kind: ApiResource<T>, selector?: Selector, namespace?: string): Promise<T[]> {
    const cache = this.cache(kind, { ...selector, namespace });
    const objects = await tolerating([404], cache.read('cached')).catch(explainForbidden);
    if (objects) return objects;
    const fault = `The cluster does not serve ${kind.plural} (${kind.apiVersion}).`;
    throw new CasementError('ClusterFactsMissing', `${fault} No host changes until its CRD is back.`);
  }

  /** Returns a kind's cache. Casement never writes these objects, so it does not relist while the watch is connected. */
  private cache<T extends KubeObject>(kind: ApiResource<T>, scope: CacheOptions): InformerCache<T> {
    const key = JSON.stringify([kind, scope]);
    const known = this.caches.get(key) as InformerCache<T> | undefined;
    if (known) return known;
    const cache = new InformerCache(this.kube, kind, { ...scope, maxSilenceMs: Infinity });
    if (!this.watching) return cache;
    const { signal, onChange } = this.watching;
    void cache.start(signal).then(() => cache.events.on('change', onChange).on('connect', onChange));
    this.caches.set(key, cache);
    return cache;
  }
}
