// The optional programs on a node. Each is installed only if the release includes it.

import type { NodeSettings } from '../../api/node-settings.js';
import { hasArtifact, type Release } from '../../api/release.js';
import { jsonText } from '../../util/json.js';
import { PATHS } from '../paths.js';
import { program, service, textFile, type DesiredResource } from '../resources.js';

export const EXPORTER = 'windows_exporter';
export const EXPORTER_PORT = 9182;
const ECR_PROVIDER = 'ecr-credential-provider';

export function csiProxy(release: Release): DesiredResource[] {
  if (!hasArtifact(release, 'csi-proxy')) return [];
  const flags = ['-windows-service', `-log_file=${PATHS.csiProxyLog}`, '-logtostderr=false'];
  return [
    program(PATHS.csiProxy, release, ['csi-proxy']),
    ...service('csi-proxy', 'CSI Proxy', [PATHS.csiProxy, ...flags], {
      leftovers: [],
      logFile: PATHS.csiProxyLog,
      // A restart needs a drain, because pods' volumes are mounted and unmounted through this service.
      addOn: { restart: 'drain' },
    }),
  ];
}

export function exporter(release: Release, { collectors }: NodeSettings): DesiredResource[] {
  if (!hasArtifact(release, EXPORTER)) return [];
  const flags = [
    `--collectors.enabled=${collectors.join(',')}`,
    `--web.config.file=${PATHS.exporterWebConfig}`,
    `--log.file=${PATHS.exporterLog}`,
  ];
  return [
    program(PATHS.exporter, release, [EXPORTER]),
    { kind: 'firewallRule', name: 'Casement-windows_exporter', port: EXPORTER_PORT },
    ...service(EXPORTER, 'metrics exporter', [PATHS.exporter, ...flags], {
      leftovers: [],
      logFile: PATHS.exporterLog,
      addOn: { restart: 'live' },
      waitsFor: [PATHS.kubeletServingCertificate],
    }),
  ];
}

const ECR_HOSTS = [
  '*.dkr.ecr.*.amazonaws.com',
  '*.dkr.ecr.*.amazonaws.com.cn',
  '*.dkr.ecr-fips.*.amazonaws.com',
  '*.dkr-ecr.*.on.aws',
  '*.dkr-ecr-fips.*.on.aws',
  '*.dkr.ecr.*.c2s.ic.gov',
  '*.dkr.ecr.*.sc2s.sgov.gov',
];

export const usesEcr = (release: Release, { platform }: NodeSettings) =>
  platform === 'aws' && hasArtifact(release, ECR_PROVIDER);

export function ecrProvider(release: Release, settings: NodeSettings): DesiredResource[] {
  if (!usesEcr(release, settings)) return [];
  const provider = {
    name: `${ECR_PROVIDER}.exe`,
    apiVersion: 'credentialprovider.kubelet.k8s.io/v1',
    matchImages: ECR_HOSTS,
    defaultCacheDuration: '12h',
  };
  const config = { apiVersion: 'kubelet.config.k8s.io/v1', kind: 'CredentialProviderConfig', providers: [provider] };
  return [
    program(PATHS.ecrProvider, release, ['kubelet']),
    textFile(PATHS.credentialProviders, settings.credentialProviders ?? jsonText(config), ['kubelet']),
  ];
}

export function ecrWarning(release: Release, settings: NodeSettings): string[] {
  if (settings.platform !== 'aws' || usesEcr(release, settings)) return [];
  const remedy = '"casement release build --ecr-credential-provider VERSION" adds it.';
  return [`Release ${release.name} has no ${ECR_PROVIDER}, so nodes cannot log in to ECR. ${remedy}`];
}
