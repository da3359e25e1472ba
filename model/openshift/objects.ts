// The fields of OpenShift objects that Casement reads.

import { z } from 'zod';
import type { Reason } from '../contract/reasons/index.js';
import type { KubeObject } from '../kubernetes/objects.js';
import { CasementError } from '../util/errors.js';
import { describeIssues } from '../util/schema-errors.js';

export function unusable(what: string, fault: string, reason: Reason = 'ClusterFactsMissing'): CasementError {
  return new CasementError(reason, `${what} ${fault}. No host changes until that is corrected.`);
}

export function readObject<T>(schema: z.ZodType<T>, object: unknown, what: string): T {
  if (object === undefined) throw unusable(what, 'does not exist');
  const parsed = schema.safeParse(object);
  if (parsed.success) return parsed.data;
  throw unusable(what, `is not as expected (${describeIssues(parsed.error).join('; ')})`);
}

const optional = <Shape extends z.ZodRawShape>(shape: Shape) => z.object(shape).optional();

export const InfrastructureSchema = z.object({
  status: z.object({
    apiServerInternalURI: z.url({ protocol: /^https$/ }),
    platformStatus: optional({ type: z.string().optional() }),
  }),
});

export const NetworkSchema = z.object({
  spec: z.object({ networkType: z.string().optional(), serviceNetwork: z.array(z.string()).min(1) }),
});

export const OperatorNetworkSchema = z.object({
  spec: optional({
    defaultNetwork: optional({
      ovnKubernetesConfig: optional({
        hybridOverlayConfig: optional({
          hybridClusterNetwork: z.array(z.object({ cidr: z.string() })).optional(),
          hybridOverlayVXLANPort: z.int().min(1).max(65535).optional(),
        }),
      }),
    }),
  }),
});

export const ClusterProxySchema = z.object({
  spec: optional({ trustedCA: optional({ name: z.string().optional() }) }),
  status: optional({
    httpProxy: z.string().optional(),
    httpsProxy: z.string().optional(),
    noProxy: z.string().optional(),
  }),
});

const RegistryBundlesSchema = z.array(z.object({ file: z.string(), data: z.string() })).nullish();

export const ControllerConfigSchema = z.object({
  spec: z.object({
    kubeAPIServerServingCAData: z.string().min(1),
    imageRegistryBundleData: RegistryBundlesSchema,
    imageRegistryBundleUserData: RegistryBundlesSchema,
  }),
});

const MirrorSchema = z.object({
  source: z.string(),
  mirrors: z.array(z.string()).default([]),
  mirrorSourcePolicy: z.string().optional(),
});
const MirrorsSchema = z.array(MirrorSchema).default([]);

export const MirrorSetSchema = z.object({
  spec: z.object({ imageDigestMirrors: MirrorsSchema, imageTagMirrors: MirrorsSchema }),
});

const ContentsSchema = optional({ source: z.string().optional(), compression: z.string().nullish() });

export const MachineConfigSchema = z.object({
  spec: z.object({
    config: z.object({
      storage: optional({ files: z.array(z.object({ path: z.string(), contents: ContentsSchema })).optional() }),
      systemd: z.object({ units: z.array(z.object({ name: z.string(), contents: z.string().optional() })) }),
    }),
  }),
});

export interface Machine extends KubeObject {
  spec?: {
    providerID?: string;
    lifecycleHooks?: Partial<Record<'preDrain' | 'preTerminate', { name: string; owner: string }[]>>;
  };
  status?: { phase?: string; addresses?: { type: string; address: string }[]; nodeRef?: { name: string } };
}
