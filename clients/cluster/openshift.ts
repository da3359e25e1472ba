import { CasementError } from '../../model/errors.js';
import type { KubeObject } from '../../model/kube-objects.js';
import type { Machine } from '../../model/machines.js';
import { EXPORTER_TLS_SECRET, MACHINE_NAMESPACE } from '../../model/names.js';
import type { OpenShiftObjects } from '../../model/openshift/facts.js';
import { newestWorkerConfig, readIgnition } from '../../model/openshift/ignition.js';
import type { Kube, Selector } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { listAfresh, type List } from '../kube/reads.js';
import { ConfigMaps, Namespaces, resource, Secrets, type Resource } from '../kube/resources.js';
import { named } from './nodes.js';

const CONFIG = 'config.openshift.io/v1';
const MACHINE_CONFIG = 'machineconfiguration.openshift.io/v1';
const MACHINE = 'machine.openshift.io/v1beta1';

const Infrastructures = resource(CONFIG, 'Infrastructure', 'infrastructures');
const Networks = resource(CONFIG, 'Network', 'networks');
const OperatorNetworks = resource('operator.openshift.io/v1', 'Network', 'networks');
const Proxies = resource(CONFIG, 'Proxy', 'proxies');
const DigestMirrorSets = resource(CONFIG, 'ImageDigestMirrorSet', 'imagedigestmirrorsets');
const TagMirrorSets = resource(CONFIG, 'ImageTagMirrorSet', 'imagetagmirrorsets');
const ControllerConfigs = resource(MACHINE_CONFIG, 'ControllerConfig', 'controllerconfigs');
const MachineConfigs = resource(MACHINE_CONFIG, 'MachineConfig', 'machineconfigs');

type Scaled = KubeObject & { spec?: { replicas?: number }; status?: { replicas?: number } };
const Deployments = resource<Scaled>('apps/v1', 'Deployment', 'deployments');
export const MachineSets = resource<Scaled>(MACHINE, 'MachineSet', 'machinesets');
export const Machines = resource<Machine>(MACHINE, 'Machine', 'machines');
export const WINDOWS_MACHINES = { labelSelector: 'machine.openshift.io/os-id=Windows' };

const WMCO = 'windows-machine-config-operator';
const PLAIN_HOLDS_MS = 60_000;

/** What only OpenShift has. */
export class OpenShift {
  /** A worker replaces this, since these objects are many and some are large. */
  list: List = listAfresh;
  private detected = { is: false, until: 0 };

  constructor(
    private readonly kube: Kube,
    private readonly namespace: string,
  ) {}

  /** By discovery, which needs no rights. An OpenShift never turns into anything else. */
  async isDetected(): Promise<boolean> {
    if (!this.detected.is && this.detected.until < Date.now()) {
      this.detected = { is: await this.kube.serves(Infrastructures), until: Date.now() + PLAIN_HOLDS_MS };
    }
    return this.detected.is;
  }

  async objects(): Promise<OpenShiftObjects> {
    const one = async <T extends KubeObject>(kind: Resource<T>, name: string, namespace?: string) =>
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
    const [ignition, mirrorSets] = [readIgnition(newestWorkerConfig(configs)), [...byDigest, ...byTag]];
    return {
      infrastructure,
      network,
      operatorNetwork,
      proxy,
      controllerConfig,
      ignition,
      mirrorSets,
      pullSecret,
      rootCa,
      trustedCa,
      exporterTls,
    };
  }

  /** Always afresh, since a Machine that is missing from the list is forgotten. */
  async machines(): Promise<Machine[] | undefined> {
    return (await this.isDetected()) ? this.all(Machines, WINDOWS_MACHINES, MACHINE_NAMESPACE, listAfresh) : undefined;
  }

  /** Those in which Machines look for their user data. */
  async machineNamespaces(): Promise<string[]> {
    const found = await Promise.all(
      [MACHINE_NAMESPACE, 'openshift-cluster-api'].map((name) => this.all(Namespaces, named(name))),
    );
    return found.flat().flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.name));
  }

  async assertWmcoIsStopped(): Promise<void> {
    const deployments = (await this.isDetected()) ? await this.all(Deployments, named(WMCO)) : [];
    const running = deployments.find(({ spec, status }) => (spec?.replicas ?? 1) + (status?.replicas ?? 0) > 0);
    if (!running) return;
    const where = `Deployment ${running.metadata.namespace ?? ''}/${WMCO}`;
    const remedy = 'Uninstall it, but keep its namespace; docs/wmco.md has the steps.';
    throw new CasementError('WmcoRunning', `WMCO is running (${where}), so Casement touches nothing. ${remedy}`);
  }

  /** A cluster may be installed without some kinds, such as Machines. */
  private async all<T extends KubeObject>(
    kind: Resource<T>,
    selector?: Selector,
    namespace?: string,
    list = this.list,
  ): Promise<T[]> {
    try {
      return await list(this.kube.of(kind, namespace), selector);
    } catch (error) {
      if (hasCode(error, 404)) return [];
      if (!hasCode(error, 403)) throw error;
      throw new CasementError(
        'ClusterFactsMissing',
        'This is OpenShift, and Casement may not read its configuration. Set openshift.enabled in the chart, or apply deploy/openshift.yaml.',
      );
    }
  }
}
