// What an administrator, or time, does to an OpenShift cluster.

import type { Kube } from '../../clients/kube/client.js';
import { ConfigMaps, Secrets } from '../../clients/kube/resources.js';
import { apply } from '../cluster/apply.js';
import { base64 } from '../cluster/kubeconfig.js';
import { createAuthority } from '../util/pki.js';
import * as kinds from './resources.js';

type Cluster = { kube: Kube };

const USER_CA = 'user-ca-bundle';
const CONTROLLER_CONFIG = 'machine-config-controller';

/** Replaces the cluster's proxy settings. `trustedCa` is PEM. */
export async function setClusterProxy({ kube }: Cluster, settings: kinds.ProxySettings & { trustedCa?: string }) {
  const { httpProxy = null, httpsProxy = null, noProxy = null, trustedCa } = settings;
  const metadata = { namespace: kinds.CONFIG_NAMESPACE, name: USER_CA };
  if (trustedCa) await apply(kube, [kinds.manifest(ConfigMaps, metadata, { data: { 'ca-bundle.crt': trustedCa } })]);
  const spec = { httpProxy, httpsProxy, noProxy, trustedCA: { name: trustedCa ? USER_CA : '' } };
  await kube.of(kinds.Proxies).patch('cluster', { spec });
}

export async function kubeletCa({ kube }: Cluster): Promise<string> {
  const config = await kube.of(kinds.ControllerConfigs).get(CONTROLLER_CONFIG);
  return kinds.decoded(config?.spec.kubeAPIServerServingCAData);
}

/** Adds a signer to the kubelet's client CAs, and gives the whole bundle. */
export async function rotateKubeletCa(cluster: Cluster): Promise<string> {
  const bundle =
    (await createAuthority(`kube-apiserver-to-kubelet-signer@${Date.now()}`)).cert + (await kubeletCa(cluster));
  const spec = { kubeAPIServerServingCAData: base64(bundle) };
  await cluster.kube.of(kinds.ControllerConfigs).patch(CONTROLLER_CONFIG, { spec });
  return bundle;
}

/** Takes PEM by registry, as in `{ 'mirror.example:5000': pem }`. */
export async function setRegistryCas({ kube }: Cluster, cas: Record<string, string>): Promise<void> {
  const bundles = Object.entries(cas).map(([host, pem]) => ({ file: host.replace(':', '..'), data: base64(pem) }));
  await kube.of(kinds.ControllerConfigs).patch(CONTROLLER_CONFIG, { spec: { imageRegistryBundleUserData: bundles } });
}

/** Takes `user:password` by registry, and replaces the pull secret with them. */
export async function setPullSecret({ kube }: Cluster, logins: Record<string, string>): Promise<void> {
  const auths = Object.fromEntries(Object.entries(logins).map(([host, login]) => [host, { auth: base64(login) }]));
  const data = { '.dockerconfigjson': base64(JSON.stringify({ auths })) };
  await kube.of(Secrets, kinds.CONFIG_NAMESPACE).patch('pull-secret', { data });
}

/** Merges into the hybrid overlay's settings; null turns hybrid networking off. */
export async function patchHybridOverlay({ kube }: Cluster, hybridOverlayConfig: object | null): Promise<void> {
  const spec = { defaultNetwork: { ovnKubernetesConfig: { hybridOverlayConfig } } };
  await kube.of(kinds.OperatorNetworks).patch('cluster', { spec });
}
