// The cluster network operator's part in the proxy: its status, and the bundle of trusted CAs.

import { X509Certificate } from 'node:crypto';
import { rootCertificates } from 'node:tls';
import type { Kube } from '../../../clients/kube/client.js';
import { ConfigMaps } from '../../../clients/kube/resources.js';
import type { ConfigMap } from '../../../model/kubernetes/objects.js';
import type { Platform } from '../../cloud/platforms.js';
import type { Controller } from '../../controllers/loop.js';
import { CLUSTER_NETWORK, CONFIG_NAMESPACE, Proxies, SERVICE_NETWORK } from '../resources.js';
import type { Proxy, ProxySettings } from '../resources.js';

const BUNDLE_KEY = 'ca-bundle.crt';
const METADATA = '169.254.169.254';
const ALWAYS_DIRECT = ['.cluster.local', '.svc', '127.0.0.1', 'localhost', CLUSTER_NETWORK.cidr, SERVICE_NETWORK];
const DIRECT_ON: Partial<Record<Platform, string[]>> = {
  aws: [METADATA, '.ec2.internal'],
  azure: [METADATA],
  gcp: [METADATA, 'metadata', 'metadata.google.internal', 'metadata.google.internal.'],
};

function proxyStatus({ httpProxy, httpsProxy, noProxy }: ProxySettings, platform: Platform): ProxySettings {
  if (!httpProxy && !httpsProxy && !noProxy) return {};
  const direct = new Set([...ALWAYS_DIRECT, ...(DIRECT_ON[platform] ?? []), ...(noProxy?.split(',') ?? [])]);
  return { httpProxy, httpsProxy, noProxy: noProxy === '*' ? '*' : [...direct].filter(Boolean).sort().join(',') };
}

export function proxyController(kube: Kube, platform: Platform): Controller<Proxy> {
  const summary = ({ httpProxy, httpsProxy, noProxy }: ProxySettings = {}) =>
    [httpProxy, httpsProxy, noProxy].join(' ');
  return {
    name: 'proxy',
    of: kube.of(Proxies),
    async reconcile(proxy) {
      const status = proxyStatus(proxy.spec, platform);
      if (summary(status) !== summary(proxy.status)) await kube.of(Proxies).replace({ ...proxy, status }, 'status');
    },
  };
}

export function caInjector(kube: Kube): Controller<ConfigMap> {
  const systemRoots = rootCertificates.slice(0, 3).map(withComment);
  return {
    name: 'ca-injector',
    of: kube.of(ConfigMaps),
    selector: { labelSelector: 'config.openshift.io/inject-trusted-cabundle=true' },
    alsoOn: [kube.of(Proxies), kube.of(ConfigMaps, CONFIG_NAMESPACE)],
    async reconcile({ metadata, data }) {
      const bundle = [...(await additionalCas(kube)), ...systemRoots].join('\n');
      if (data?.[BUNDLE_KEY] === bundle) return;
      await kube.of(ConfigMaps, metadata.namespace).patch(metadata.name, { data: { [BUNDLE_KEY]: bundle } });
    },
  };
}

/** As in RHEL's bundle, a comment comes before each certificate. */
function withComment(pem: string): string {
  return `# ${new X509Certificate(pem).subject.replace(/^.*=/s, '')}\n${pem}\n`;
}

async function additionalCas(kube: Kube): Promise<string[]> {
  const name = (await kube.of(Proxies).get('cluster'))?.spec.trustedCA?.name;
  if (!name) return [];
  const bundle = (await kube.of(ConfigMaps, CONFIG_NAMESPACE).get(name))?.data?.[BUNDLE_KEY];
  if (!bundle?.includes('BEGIN CERTIFICATE')) throw new Error(`ConfigMap ${name} has no certificate in ${BUNDLE_KEY}`);
  return [bundle];
}
