// The settings that only a rollout can change, because they shape a service.

import { z } from 'zod';
import { PublicProxySchema, type Proxy } from '../desired-state/components/proxy.js';
import { KubeletOverridesSchema, PlatformSchema, SETTINGS_FIELDS, type SettingsSpec } from './settings-spec.js';

/** As the fleet's status keeps them. Parsing drops the proxy's credentials. */
export const NodeSettingsSchema = z.object({
  platform: PlatformSchema,
  proxy: PublicProxySchema.optional(),
  pauseImage: z.string().optional(),
  kubelet: KubeletOverridesSchema,
  logSizeMiB: z.int(),
  collectors: z.array(z.string()),
  /** These three come from OpenShift's Linux workers. The cloud's configuration may hold a password. */
  cloudProvider: z.string().optional(),
  cloudConfig: z.object({ name: z.string(), hash: z.string() }).optional(),
  credentialProviders: z.string().optional(),
});

export type NodeSettings = Omit<z.infer<typeof NodeSettingsSchema>, 'proxy'> & { proxy?: Proxy };

export function nodeSettingsOf(spec: SettingsSpec, proxy?: Proxy): NodeSettings {
  return {
    platform: spec.platform ?? 'none',
    proxy,
    pauseImage: spec.registries.pauseImage,
    kubelet: spec.kubelet.config,
    logSizeMiB: spec.logs.maxSizeMiB,
    collectors: spec.exporter.collectors,
  };
}

export const DEFAULT_NODE_SETTINGS = nodeSettingsOf(z.object(SETTINGS_FIELDS).parse({}));
