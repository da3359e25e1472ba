// The part of a WindowsFleet's spec that says what is on its nodes.

import { z } from 'zod';
import { endpointOf, IMAGE_LOCATION, REGISTRY_HOST, whyInexpressible } from '../desired-state/components/mirrors.js';
import { PROXY_URL } from '../desired-state/components/proxy.js';
import { readBundle } from '../desired-state/components/trust.js';
import { DurationSchema } from './duration.js';
import { reservedKubeletFields } from './kubelet-overrides.js';
import { LabelsSchema } from './node-marks.js';

export const PlatformSchema = z.enum(['none', 'aws', 'azure', 'gcp', 'vsphere', 'nutanix']);
export type Platform = z.infer<typeof PlatformSchema>;

const objectName = z
  .string()
  .max(253)
  .regex(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/, "must name an object in Casement's namespace");

const image = z
  .string()
  .max(512)
  .regex(
    /^[a-z0-9][a-z0-9._:/-]*(:[A-Za-z0-9_][A-Za-z0-9_.-]*)?(@sha256:[0-9a-f]{64})?$/,
    'must be an image reference, such as registry.k8s.io/pause:3.10.2',
  );

const PROXY_RULE = 'must be a URL such as http://proxy.example.com:3128, with any password percent-encoded';
const proxyUrl = z
  .string()
  .max(2048)
  .regex(PROXY_URL, { error: PROXY_RULE, abort: true })
  .refine((url) => URL.canParse(url), PROXY_RULE);

const ProxySchema = z.strictObject({
  httpProxy: proxyUrl.optional(),
  httpsProxy: proxyUrl.optional(),
  noProxy: z
    .string()
    .max(8192)
    .regex(/^[ ,A-Za-z0-9.*:/_[\]-]*$/, 'must be names, addresses and networks on one line, with commas between them')
    .optional()
    .describe('What is reached directly, with commas between.'),
  credentialsSecret: objectName.optional().describe('A Secret with the keys username and password.'),
  machineWide: z.boolean().optional().describe('Also set machine variables, without credentials.'),
});

const CertificatesSchema = z
  .strictObject({
    pem: z
      .string()
      .superRefine((text, context) => {
        const { problem } = readBundle(text);
        if (problem) context.addIssue(problem);
      })
      .optional()
      .describe('The certificates themselves.'),
    configMap: objectName.optional().describe("A ConfigMap in Casement's namespace that holds them."),
    key: z.string().max(253).default('ca-bundle.crt').describe('Its key. Default ca-bundle.crt.'),
  })
  .refine(({ pem, configMap }) => (pem === undefined) !== (configMap === undefined), 'needs either pem or configMap');

const location = z
  .string()
  .max(512)
  .regex(IMAGE_LOCATION, { error: 'must be a registry with an optional path, in lower case', abort: true });

const MirrorRuleSchema = z
  .strictObject({
    source: location,
    mirrors: z.array(location).min(1).describe('Tried in this order.'),
    digestOnly: z.boolean().default(false).describe('Use them only for images named by digest. Default false.'),
    neverContactSource: z.boolean().default(false).describe('Do not fall back on the source. Default false.'),
  })
  .superRefine((rule, context) => {
    for (const mirror of rule.mirrors) if (!endpointOf(rule, mirror)) context.addIssue(whyInexpressible(rule, mirror));
  });

const RegistryHostSchema = z.strictObject({
  name: z.string().max(253).regex(REGISTRY_HOST, 'must be a host name with an optional port, in lower case'),
  ca: CertificatesSchema.optional(),
});

const RegistriesSchema = z.strictObject({
  mirrors: z.array(MirrorRuleSchema).default([]),
  hosts: z
    .array(RegistryHostSchema)
    .refine((hosts) => new Set(hosts.map(({ name }) => name)).size === hosts.length, 'lists a registry twice')
    .default([])
    .describe('Registries and mirrors that need a CA, or a login when they are pulled from directly.'),
  pullSecret: objectName.optional().describe('A Secret of type kubernetes.io/dockerconfigjson, with their logins.'),
  pauseImage: image.optional(),
});

export const KubeletOverridesSchema = z.record(z.string(), z.unknown());

const KubeletSchema = z.strictObject({
  config: KubeletOverridesSchema.superRefine((overrides, context) => {
    for (const field of reservedKubeletFields(overrides))
      context.addIssue(`Casement depends on ${field}; leave it out`);
  })
    .default({})
    .describe('Fields of KubeletConfiguration, merged over those that Casement sets.'),
});

const LogsSchema = z.strictObject({
  maxSizeMiB: z.int().min(1).max(10_240).default(100).describe("Where a service's log is rotated. Default 100."),
  maxFiles: z.int().min(1).max(1000).default(5).describe('How many rotated logs each service keeps. Default 5.'),
  maxAge: DurationSchema.default('168h').describe('How long they are kept. Default 168h.'),
});

const ExporterSchema = z.strictObject({
  collectors: z
    .array(z.string().regex(/^[a-z0-9_]{1,64}$/, "must be a collector's name, such as logical_disk"))
    .min(1)
    .default(['cpu', 'logical_disk', 'net', 'os', 'service', 'system', 'container', 'memory', 'cpu_info']),
  tlsSecret: objectName.optional().describe("A Secret with tls.crt, tls.key and ca.crt. Default: the kubelet's own."),
  serverName: objectName.optional().describe('The name in that certificate, for Prometheus to check.'),
});

const NodeManagerSchema = z.strictObject({
  enabled: z.boolean().default(true).describe('Default true, on platform azure.'),
  image: image.optional().describe("Default: Microsoft's, for the cluster's minor version."),
  port: z.int().min(1).max(65535).default(10263).describe('For probes and metrics. Default 10263.'),
  exposeMetrics: z.boolean().optional().describe('Open that port. Default: only where the PodMonitor CRD exists.'),
  useInstanceMetadata: z.boolean().default(true).describe('If false, it asks the Azure API. Default true.'),
  cloudConfigSecret: objectName.default('azure-cloud-config').describe('Mounted if it exists; key cloud-config.'),
});

export const SETTINGS_FIELDS = {
  platform: PlatformSchema.optional().describe('Where the hosts run. Default none.'),
  proxy: ProxySchema.prefault({}),
  trustedCA: CertificatesSchema.optional().describe("Certificates for the hosts' root store."),
  registries: RegistriesSchema.prefault({}),
  kubelet: KubeletSchema.prefault({}),
  logs: LogsSchema.prefault({}),
  exporter: ExporterSchema.prefault({}),
  azure: z.strictObject({ nodeManager: NodeManagerSchema.prefault({}) }).prefault({}),
  monitorLabels: LabelsSchema.default({}).describe('Labels by which Prometheus selects the monitors.'),
};

export type SettingsSpec = z.infer<z.ZodObject<typeof SETTINGS_FIELDS>>;
export type CertificatesSpec = z.infer<typeof CertificatesSchema>;
