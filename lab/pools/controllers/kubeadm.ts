// Cluster API's two kubeadm providers.

import { tolerating } from '../../../clients/kube/errors.js';
import { Secrets } from '../../../clients/kube/resources.js';
import { base64 } from '../../cluster/kubeconfig.js';
import type { Controller } from '../../controllers/loop.js';
import { controlPlaneStatus } from '../install.js';
import { CLUSTER_LABEL, CORE_GROUP } from '../kinds.js';
import type { ControlPlane, ProviderObject } from '../objects.js';
import { condition, shapedStatus } from './status.js';
import { controlledBy, isAnnotated, type World } from './world.js';

export function bootstrapController(world: World): Controller<ProviderObject> {
  return {
    name: 'kubeadm-bootstrap',
    of: world.everywhere(world.kinds.bootstrapConfigs),
    alsoOn: [world.everywhere(world.kinds.clusters)],
    async reconcile(config) {
      const machine = !config.status?.dataSecretName && (await world.activeMachine(config));
      if (!machine) return;
      const { name } = config.metadata;
      const secret = {
        metadata: {
          name,
          labels: { [CLUSTER_LABEL]: machine.spec.clusterName },
          ownerReferences: controlledBy(config),
        },
        type: `${CORE_GROUP}/secret`,
        data: { format: base64('cloud-config'), value: base64('#cloud-config\nruncmd: [kubeadm join]\n') },
      };
      await tolerating([409], world.beside(config, Secrets).create(secret));
      const done = world.version === 'v1beta1' ? { ready: true } : { initialization: { dataSecretCreated: true } };
      const report = { conditions: [condition('Ready', true), condition('DataSecretAvailable', true)] };
      const status = shapedStatus(world.version, config, { modern: report, legacy: report });
      await world.setStatus(config, { dataSecretName: name, ...done, ...status });
    },
  };
}

/** Reports the control plane's version. An upgrade finishes at once, unless the object is paused. */
export function controlPlaneController(world: World): Controller<ControlPlane> {
  return {
    name: 'kubeadm-control-plane',
    of: world.everywhere(world.kinds.controlPlanes),
    async reconcile(plane) {
      if (isAnnotated(plane, `${CORE_GROUP}/paused`)) return;
      await world.setStatus(plane, controlPlaneStatus(world.version, plane.spec.version, plane.metadata.generation));
    },
  };
}
