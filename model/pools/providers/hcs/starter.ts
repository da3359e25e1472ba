// The file that "casement pool init" writes.

import { jsonText } from '../../../util/json.js';
import { BOOTSTRAP_GROUP, CAPI_GROUP, CLUSTER_LABEL } from '../../cluster-api/objects.js';
import type { Manifest } from '../../fields.js';
import type { StarterOptions } from '../provider.js';
import { CONFIG_POOL_KIND, HCS_API_VERSION, TEMPLATE_KIND } from './schemas.js';
import { bootstrapFor, changeTemplate, KUBELET_PATCH } from './templates.js';

const VOLUMES = [
  { mountPath: '/var/lib/kubelet', size: 20, type: 'SSD', format: 'xfs' },
  { mountPath: '/var/lib/containerd', size: 20, type: 'SSD', format: 'xfs' },
  { mountPath: '/var/cpaas', size: 10, type: 'SSD', format: 'xfs' },
];
const PKI = '/etc/kubernetes/pki';

/** The provider supplies the kubelet's certificate and key. */
const KUBELET_SETTINGS = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  clientCAFile: `${PKI}/ca.crt`,
  tlsCertFile: `${PKI}/kubelet.crt`,
  tlsPrivateKeyFile: `${PKI}/kubelet.key`,
  protectKernelDefaults: true,
  staticPodPath: null,
  streamingConnectionIdleTimeout: '5m',
};

const JOINING = {
  files: [{ path: KUBELET_PATCH, owner: 'root:root', permissions: '0644', content: jsonText(KUBELET_SETTINGS) }],
  joinConfiguration: {
    nodeRegistration: {
      kubeletExtraArgs: { 'volume-plugin-dir': '/opt/libexec/kubernetes/kubelet-plugins/volume/exec/' },
    },
    patches: { directory: '/etc/kubernetes/patches' },
  },
  postKubeadmCommands: ['chmod 600 /var/lib/kubelet/config.yaml'],
};

/** Builds the four objects. They set no `nodeDrainTimeout`, so disruption budgets hold whoever deletes a machine. */
export function starterFile(options: StarterOptions): Manifest[] {
  const { name, namespace, clusterName, kubernetesVersion: version, replicas, entries, zone } = options;
  const metadata = { name, namespace, labels: { [CLUSTER_LABEL]: clusterName } };
  const object = (apiVersion: string, kind: string, spec: object) => ({ apiVersion, kind, metadata, spec });
  const refTo = ({ apiVersion, kind }: Manifest) => ({ apiVersion, kind, name });
  const machine = {
    imageName: options.image,
    flavorName: options.flavor,
    ...(zone && { availabilityZone: zone }),
    configPoolRef: { name },
    rootVolume: { type: 'SSD', size: 100 },
    dataVolumes: VOLUMES,
  };
  const template = changeTemplate(object(HCS_API_VERSION, TEMPLATE_KIND, { template: { spec: machine } }), options);
  const bootstrap = object(`${BOOTSTRAP_GROUP}/v1beta1`, 'KubeadmConfigTemplate', { template: { spec: JOINING } });
  const references = { bootstrap: { configRef: refTo(bootstrap) }, infrastructureRef: refTo(template) };
  return [
    object(HCS_API_VERSION, CONFIG_POOL_KIND, { configs: entries }),
    template,
    bootstrapFor(bootstrap, version),
    object(`${CAPI_GROUP}/v1beta1`, 'MachineDeployment', {
      clusterName,
      replicas,
      strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } },
      template: { spec: { clusterName, version, nodeDeletionTimeout: '5m', ...references } },
    }),
  ];
}
