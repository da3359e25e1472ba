import type { Kube } from '../../../clients/kube/client.js';
import { Secrets } from '../../../clients/kube/resources.js';
import type { KubeObject } from '../../../model/kubernetes/objects.js';
import { base64 } from '../../cluster/kubeconfig.js';
import type { Controller } from '../../controllers/loop.js';
import type { Authority } from '../../util/pki.js';
import { Services } from '../resources.js';

const PREFIXES = ['service.beta.openshift.io', 'service.alpha.openshift.io'];
const TLS = 'kubernetes.io/tls';

/** Issues the Secret that a Service's annotation names, and a new one whenever that is deleted. */
export function serviceCa(kube: Kube, authority: Authority): Controller<KubeObject> {
  return {
    name: 'service-ca',
    of: kube.of(Services),
    alsoOn: [[kube.of(Secrets), { fieldSelector: `type=${TLS}` }]],
    async reconcile({ metadata: { name, namespace = '', uid, annotations } }) {
      const secretName = PREFIXES.map((prefix) => annotations?.[`${prefix}/serving-cert-secret-name`]).find(Boolean);
      const secrets = kube.of(Secrets, namespace);
      if (!secretName || (await secrets.get(secretName))) return;
      const commonName = `${name}.${namespace}.svc`;
      const hosts = [commonName, `${commonName}.cluster.local`];
      const { cert, key } = await authority.issue({ commonName, hosts }, 'serverAuth');
      await secrets.create({
        metadata: {
          name: secretName,
          annotations: { 'service.beta.openshift.io/originating-service-name': name },
          ownerReferences: [{ apiVersion: 'v1', kind: 'Service', name, uid }],
        },
        type: TLS,
        data: { 'tls.crt': base64(cert + authority.cert), 'tls.key': base64(key) },
      });
    },
  };
}
