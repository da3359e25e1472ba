// Turns OpenShift's configuration into inputs of the desired state. The fleet's settings override them.

import { z } from 'zod';
import type { NodeSettings } from '../api/node-settings.js';
import { PlatformSchema, type Platform, type SettingsSpec } from '../api/settings-spec.js';
import { EXPORTER_TLS_SECRET } from '../contract/names.js';
import { PROXY_URL, splitProxyCredentials } from '../desired-state/components/proxy.js';
import { readLogins } from '../desired-state/components/pull-secret.js';
import type { MirrorRule, Registries } from '../desired-state/components/registries.js';
import { keyPairProblem, readBundle } from '../desired-state/components/trust.js';
import type { LiveInputs } from '../desired-state/live.js';
import type { ClusterFacts } from '../kubernetes/cluster-facts.js';
import type { ConfigMap, KubeObject, Secret } from '../kubernetes/objects.js';
import { fingerprint } from '../util/hash.js';
import { mergeJson } from '../util/json.js';
import type { readIgnition } from './ignition.js';
import { networkFacts } from './network.js';
import { optional, readObject, unusable } from './objects.js';

/** WMCO's nodes use this image, so existing registry mirrors already hold it. */
const PAUSE_IMAGE = 'mcr.microsoft.com/oss/kubernetes/pause:3.9';
const KUBELET_DEFAULTS = {
  maxPods: 250,
  containerLogMaxSize: '50Mi',
  kubeAPIQPS: 50,
  kubeAPIBurst: 100,
  // For `oc adm node-logs`.
  enableSystemLogQuery: true,
  featureGates: { NodeLogQuery: true },
};

const CONTROLLER_CONFIG = 'ControllerConfig machine-config-controller';

const InfrastructureSchema = z.object({
  status: z.object({
    apiServerInternalURI: z.url({ protocol: /^https$/ }),
    platformStatus: optional({ type: z.string().optional() }),
  }),
});

const ClusterProxySchema = z.object({
  spec: optional({ trustedCA: optional({ name: z.string().optional() }) }),
  status: optional({
    httpProxy: z.string().optional(),
    httpsProxy: z.string().optional(),
    noProxy: z.string().optional(),
  }),
});

const RegistryBundlesSchema = z.array(z.object({ file: z.string(), data: z.string() })).nullish();

const ControllerConfigSchema = z.object({
  spec: z.object({
    kubeAPIServerServingCAData: z.string().min(1),
    imageRegistryBundleData: RegistryBundlesSchema,
    imageRegistryBundleUserData: RegistryBundlesSchema,
  }),
});

const MirrorsSchema = z
  .object({ source: z.string(), mirrors: z.array(z.string()).default([]), mirrorSourcePolicy: z.string().optional() })
  .array()
  .default([]);

const MirrorSetSchema = z.object({
  spec: z.object({ imageDigestMirrors: MirrorsSchema, imageTagMirrors: MirrorsSchema }),
});

export interface OpenShiftObjects {
  infrastructure: unknown;
  network: unknown;
  operatorNetwork: unknown;
  proxy: unknown;
  controllerConfig: unknown;
  ignition: ReturnType<typeof readIgnition>;
  mirrorSets: KubeObject[];
  pullSecret?: Secret;
  rootCa?: ConfigMap;
  trustedCa?: ConfigMap;
  exporterTls?: Secret;
}

/** The fleet's spec, with the Secrets and ConfigMaps that it refers to resolved. */
export interface ResolvedSpec {
  settings: NodeSettings;
  live: Pick<LiveInputs, 'trustedCa' | 'registries' | 'exporterTls' | 'cloudConfig'>;
}

const fromBase64 = (base64 = '') => Buffer.from(base64, 'base64').toString();

function certificates(what: string, pem: string | undefined): string {
  if (pem === undefined) throw unusable(what, 'does not exist');
  const bundle = readBundle(pem);
  if (bundle.problem) throw unusable(what, `is not usable: ${bundle.problem}`);
  return bundle.pem;
}

const readInfrastructure = (objects: OpenShiftObjects) =>
  readObject(InfrastructureSchema, objects.infrastructure, 'Infrastructure cluster').status;
const readControllerConfig = (objects: OpenShiftObjects) =>
  readObject(ControllerConfigSchema, objects.controllerConfig, CONTROLLER_CONFIG).spec;

export function openShiftFacts(id: string, objects: OpenShiftObjects): ClusterFacts {
  const { clusterDNS, overlay } = networkFacts(objects.network, objects.operatorNetwork);
  const clientCa = fromBase64(readControllerConfig(objects).kubeAPIServerServingCAData);
  return {
    id,
    server: readInfrastructure(objects).apiServerInternalURI,
    caBundle: certificates('ca.crt in ConfigMap kube-root-ca.crt', objects.rootCa?.data?.['ca.crt']),
    clusterDNS,
    clusterDomain: 'cluster.local',
    kubeletClientCa: certificates(`kubeAPIServerServingCAData in ${CONTROLLER_CONFIG}`, clientCa),
    overlay,
  };
}

/** Reads the cluster's platform. Bare metal, and platforms that WMCO does not support, count as `none`. */
function readPlatform(objects: OpenShiftObjects, asked?: Platform): Platform {
  const platform =
    PlatformSchema.safeParse(readInfrastructure(objects).platformStatus?.type?.toLowerCase()).data ?? 'none';
  if (!asked || asked === platform) return platform;
  throw unusable('spec.platform', `is ${asked}, but this OpenShift runs on ${platform}: remove it`, 'InvalidSettings');
}

function proxyAndTrust(objects: OpenShiftObjects, machineWide: boolean) {
  const { spec, status = {} } = readObject(ClusterProxySchema, objects.proxy, 'Proxy cluster');
  for (const field of ['httpProxy', 'httpsProxy'] as const) {
    if (status[field] && !PROXY_URL.test(status[field]))
      throw unusable('Proxy cluster', `has a status.${field} that is not a URL, with any password percent-encoded`);
  }
  const proxy = splitProxyCredentials({ ...status, machineWide });
  if (!proxy && !spec?.trustedCA?.name) return {};
  const origin = "the chart's openshift.enabled or deploy/openshift.yaml creates it, and OpenShift fills it";
  const what = `ca-bundle.crt in ConfigMap trusted-ca (${origin})`;
  return { proxy, trustedCa: certificates(what, objects.trustedCa?.data?.['ca-bundle.crt']) };
}

function readMirrorRules(set: KubeObject): MirrorRule[] {
  const what = `Mirror set ${set.metadata.name}`;
  const { imageDigestMirrors, imageTagMirrors } = readObject(MirrorSetSchema, set, what).spec;
  return [...imageDigestMirrors, ...imageTagMirrors].map((rule) => ({
    source: rule.source,
    mirrors: rule.mirrors,
    digestOnly: imageDigestMirrors.includes(rule),
    neverContactSource: rule.mirrorSourcePolicy === 'NeverContactSource',
  }));
}

function readRegistries(objects: OpenShiftObjects, own: Registries): Registries {
  const what = 'Secret openshift-config/pull-secret';
  if (!objects.pullSecret) throw unusable(what, 'does not exist');
  const { logins, problem } = readLogins(fromBase64(objects.pullSecret.data?.['.dockerconfigjson']));
  if (problem) throw unusable(what, problem);
  const rules = [...own.rules, ...objects.mirrorSets.flatMap(readMirrorRules)];
  return { ...own, rules, logins: { ...logins, ...own.logins } };
}

/** Lists registry CAs for the root store, as WMCO does: a registry may serve blobs from another server and CA. */
function registryCas(objects: OpenShiftObjects): string[] {
  const { imageRegistryBundleData, imageRegistryBundleUserData } = readControllerConfig(objects);
  return [...(imageRegistryBundleData ?? []), ...(imageRegistryBundleUserData ?? [])].map(({ file, data }) =>
    certificates(`The CA of registry ${file} in ${CONTROLLER_CONFIG}`, fromBase64(data)),
  );
}

function readExporterTls({ exporterTls }: OpenShiftObjects): LiveInputs['exporterTls'] {
  if (!exporterTls) return undefined;
  const certificate = fromBase64(exporterTls.data?.['tls.crt']);
  const key = fromBase64(exporterTls.data?.['tls.key']);
  const problem = keyPairProblem(certificate, key);
  if (!problem) return { certificate, key };
  const remedy = 'Delete it, and OpenShift issues another';
  throw unusable(`Secret ${EXPORTER_TLS_SECRET}`, `is not usable (${problem}). ${remedy}`);
}

export function withOpenShift(
  { settings, live }: ResolvedSpec,
  spec: SettingsSpec,
  objects: OpenShiftObjects,
): ResolvedSpec {
  const machineWide = spec.proxy.machineWide ?? true;
  const { proxy, trustedCa = '' } = proxyAndTrust(objects, machineWide);
  const { cloudProvider, cloudConfig, credentialProviders } = objects.ignition;
  const pauseImage = settings.pauseImage ?? PAUSE_IMAGE;
  return {
    settings: {
      ...settings,
      platform: readPlatform(objects, spec.platform),
      proxy: settings.proxy ? { ...settings.proxy, machineWide } : proxy,
      pauseImage,
      kubelet: mergeJson(KUBELET_DEFAULTS, settings.kubelet),
      cloudProvider,
      cloudConfig: cloudConfig && { name: cloudConfig.name, hash: fingerprint(cloudConfig.text) },
      credentialProviders,
    },
    live: {
      trustedCa: readBundle([trustedCa, ...registryCas(objects), live.trustedCa].join('')).pem || undefined,
      registries: { ...readRegistries(objects, live.registries), pauseImage },
      exporterTls: live.exporterTls ?? readExporterTls(objects),
      cloudConfig,
    },
  };
}
