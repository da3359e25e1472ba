// What WMCO keeps in the cluster for its hosts, and the credentials that it hands them.

import type { Kube } from '../../../clients/kube/client.js';
import { ConfigMaps, Secrets, ServiceAccounts } from '../../../clients/kube/resources.js';
import { apply, namespace as namespaceObject } from '../../cluster/apply.js';
import { requestToken } from '../../cluster/install.js';
import type { Endpoint } from '../../cluster/kubeconfig.js';
import { until } from '../../util/waiting.js';
import { kubeletCa } from '../admin.js';
import { binding, clusterRole, rule } from '../rbac.js';
import * as kinds from '../resources.js';
import { decoded, manifest } from '../resources.js';
import { servicesConfigMap, WICD, WMCO, WMCO_VERSION } from './names.js';
import { wicdServices, type ClusterFacts } from './services.js';

const TLS_SECRET = `${WMCO}-tls`;

export async function clusterAccess(kube: Kube): Promise<{ endpoint: Endpoint; vxlanPort: number | undefined }> {
  const infrastructure = await kube.of(kinds.Infrastructures).get('cluster');
  const rootCa = await until('the CA is published', () => kube.of(ConfigMaps, 'default').get('kube-root-ca.crt'));
  const ovn = (await kube.of(kinds.OperatorNetworks).get('cluster'))?.spec?.defaultNetwork?.ovnKubernetesConfig;
  return {
    endpoint: { server: infrastructure?.status?.apiServerInternalURI ?? '', ca: rootCa.data?.['ca.crt'] ?? '' },
    vxlanPort: ovn?.hybridOverlayConfig?.hybridOverlayVXLANPort,
  };
}

export async function prepareCluster(kube: Kube, namespace: string, facts: ClusterFacts) {
  const account = { namespace, name: WICD };
  const annotations = { 'service.alpha.openshift.io/serving-cert-secret-name': TLS_SECRET };
  const ports = [{ name: 'metrics', port: 9182 }];
  const data = { services: JSON.stringify(wicdServices(facts)), files: '[]' };
  await apply(kube, [
    namespaceObject(namespace),
    manifest(ServiceAccounts, account),
    // On a real cluster WICD has its rights from this account and from a certificate of its own.
    clusterRole(WICD, [
      rule('', 'configmaps', 'get list watch'),
      rule('', 'nodes nodes/status', 'get list watch patch update'),
    ]),
    binding(WICD, WICD, { kind: 'ServiceAccount', ...account }),
    manifest(kinds.Services, { namespace, name: 'windows-exporter', annotations }, { spec: { ports } }),
    manifest(ConfigMaps, { namespace, name: servicesConfigMap(WMCO_VERSION) }, { data }),
  ]);
  const tls = await until('the exporter has a certificate', () => kube.of(Secrets, namespace).get(TLS_SECRET));
  return {
    bootstrapToken: await requestToken(kube, kinds.MCO_NAMESPACE, kinds.BOOTSTRAPPER),
    wicdToken: await requestToken(kube, namespace, WICD),
    kubeletCa: await kubeletCa({ kube }),
    exporter: { cert: decoded(tls.data?.['tls.crt']), key: decoded(tls.data?.['tls.key']) },
  };
}
