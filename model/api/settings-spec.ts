// The part of a WindowsFleet's spec that configures its nodes.

import { z } from 'zod';
import { PAUSE_IMAGE } from '../desired-state/components/containerd.js';
import { PROXY_URL } from '../desired-state/components/proxy.js';
import {
  mirrorEndpoint,
  IMAGE_LOCATION,
  REGISTRY_HOST,
  whyUnsupportedMirror,
} from '../desired-state/components/registries.js';
import { readBundle } from '../desired-state/components/trust.js';
import { DurationSchema } from './duration.js';
import { offByDefault, onByDefault, optionalBoolean } from './fields.js';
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
  httpProxy: proxyUrl.optional().describe('The URL of the proxy for HTTP. The services get it as HTTP_PROXY.'),
  httpsProxy: proxyUrl.optional().describe('The URL of the proxy for HTTPS. The services get it as HTTPS_PROXY.'),
  noProxy: z
    .string()
    .max(8192)
    .regex(/^[ ,A-Za-z0-9.*:/_[\]-]*$/, 'must be names, addresses and networks on one line, with commas between them')
    .optional()
    .describe('The names, addresses and networks that are reached directly, separated by commas.'),
  credentialsSecret: objectName
    .optional()
    .describe('The Secret that holds the login for the proxy, under username and password.'),
  machineWide: optionalBoolean(
    'If true, Casement also sets the variables for the whole machine, without the login. If unset, it is true on OpenShift and false elsewhere.',
  ),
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
      .describe('The certificates in PEM form. Give either pem or configMap.'),
    configMap: objectName.optional().describe('The ConfigMap that holds the certificates.'),
    key: z.string().max(253).default('ca-bundle.crt').describe('The key of the certificates in that ConfigMap.'),
  })
  .refine(({ pem, configMap }) => (pem === undefined) !== (configMap === undefined), 'needs either pem or configMap');

const location = z
  .string()
  .max(512)
  .regex(IMAGE_LOCATION, { error: 'must be a registry with an optional path, in lower case', abort: true });

const MirrorRuleSchema = z
  .strictObject({
    source: location.describe(
      'The registry whose images are mirrored, such as docker.io. Use lower case, and no wildcard.',
    ),
    mirrors: z
      .array(location)
      .min(1)
      .describe('The mirrors, each a registry with an optional path. They are tried in this order.'),
    digestOnly: offByDefault('If true, the mirrors are used only for images that are named by digest.'),
    neverContactSource: offByDefault('If true, the source is not tried when the mirrors fail.'),
  })
  .superRefine((rule, context) => {
    for (const mirror of rule.mirrors)
      if (!mirrorEndpoint(rule, mirror)) context.addIssue(whyUnsupportedMirror(rule, mirror));
  });

const RegistryHostSchema = z.strictObject({
  name: z
    .string()
    .max(253)
    .regex(REGISTRY_HOST, 'must be a host name with an optional port, in lower case')
    .describe('The host name of the registry in lower case, with an optional port.'),
  ca: CertificatesSchema.optional().describe("The CAs that verify this registry's certificate."),
});

const RegistriesSchema = z.strictObject({
  mirrors: z.array(MirrorRuleSchema).default([]).describe('The rules that send pulls to mirrors.'),
  hosts: z
    .array(RegistryHostSchema)
    .refine((hosts) => new Set(hosts.map(({ name }) => name)).size === hosts.length, 'lists a registry twice')
    .default([])
    .describe('The registries and mirrors that need a CA, and the registries that need a login for direct pulls.'),
  pullSecret: objectName
    .optional()
    .describe('The Secret of type kubernetes.io/dockerconfigjson that holds the logins.'),
  pauseImage: image.optional().describe(`The image of each pod's sandbox. If unset, it is ${PAUSE_IMAGE}.`),
});

/** A node would not join, or would not stay joined, with another value in one of these. */
const RESERVED_KUBELET_FIELDS = [
  'apiVersion',
  'kind',
  'authentication.x509',
  'containerRuntimeEndpoint',
  'registerNode',
  'registerWithTaints',
  'rotateCertificates',
  'serverTLSBootstrap',
  'tlsCertFile',
  'tlsPrivateKeyFile',
];

export const KubeletOverridesSchema = z.record(z.string(), z.unknown());

const KubeletSchema = z.strictObject({
  config: KubeletOverridesSchema.superRefine((overrides, context) => {
    const inner = Object.keys(overrides.authentication ?? {}).map((field) => `authentication.${field}`);
    for (const field of [...Object.keys(overrides), ...inner])
      if (RESERVED_KUBELET_FIELDS.includes(field)) context.addIssue(`Casement depends on ${field}; leave it out`);
  })
    .default({})
    .describe('Fields of KubeletConfiguration. They are merged over the fields that Casement sets, at every depth.'),
});

const LogsSchema = z.strictObject({
  maxSizeMiB: z.int().min(1).max(10_240).default(100).describe('The size at which the log of a service is rotated.'),
  maxFiles: z.int().min(1).max(1000).default(5).describe('How many rotated logs each service keeps.'),
  maxAge: DurationSchema.default('168h').describe('How long rotated logs are kept.'),
});

const ExporterSchema = z.strictObject({
  collectors: z
    .array(z.string().regex(/^[a-z0-9_]{1,64}$/, "must be a collector's name, such as logical_disk"))
    .min(1)
    .default(['cpu', 'logical_disk', 'net', 'os', 'service', 'system', 'container', 'memory', 'cpu_info'])
    .describe('The collectors that windows_exporter runs.'),
  tlsSecret: objectName
    .optional()
    .describe(
      "The Secret that holds the exporter's tls.crt and tls.key, and ca.crt for Prometheus. If unset, the exporter uses the kubelet's serving certificate.",
    ),
  serverName: objectName
    .optional()
    .describe("The name that Prometheus expects in that certificate. If unset, it expects the node's address."),
});

const NodeManagerSchema = z.strictObject({
  enabled: onByDefault(
    'If false, Casement deletes the DaemonSet, its ConfigMap and its PodMonitor. Something else must then initialise new nodes.',
  ),
  image: image
    .optional()
    .describe(
      "The image of the node manager. If unset, Casement uses Microsoft's image for the API server's minor version. An image that you set does not follow the cluster's version.",
    ),
  port: z.int().min(1).max(65535).default(10263).describe('The port of the probes and of /metrics.'),
  exposeMetrics: optionalBoolean(
    "If true, the port is opened in each host's firewall. If unset, it is opened only where the PodMonitor CRD exists.",
  ),
  useInstanceMetadata: onByDefault(
    'If false, the node manager asks the Azure API instead of instance metadata, and needs cloudConfigSecret.',
  ),
  cloudConfigSecret: objectName
    .default('azure-cloud-config')
    .describe('The Secret that holds azure.json, under cloud-config. It is mounted if it exists.'),
});

export const SETTINGS_FIELDS = {
  platform: PlatformSchema.optional().describe(
    'Where the hosts run. If unset, it is none, or on OpenShift the platform of the cluster.',
  ),
  proxy: ProxySchema.prefault({}).describe("The proxy that the nodes' services use."),
  trustedCA: CertificatesSchema.optional().describe('The CAs that Casement adds to the root store of each host.'),
  registries: RegistriesSchema.prefault({}).describe('Where the nodes pull images from.'),
  kubelet: KubeletSchema.prefault({}).describe('The configuration of the kubelet.'),
  logs: LogsSchema.prefault({}).describe("How the logs of the nodes' services are rotated."),
  exporter: ExporterSchema.prefault({}).describe('The settings of windows_exporter. They apply if the release has it.'),
  azure: z
    .strictObject({
      nodeManager: NodeManagerSchema.prefault({}).describe('The DaemonSet that initialises each Node on Azure.'),
    })
    .prefault({})
    .describe('The settings that apply on the platform azure.'),
  monitorLabels: LabelsSchema.default({}).describe(
    'The labels of the ServiceMonitor and PodMonitor that Casement creates. Your Prometheus may select monitors by them.',
  ),
};

export type SettingsSpec = z.infer<z.ZodObject<typeof SETTINGS_FIELDS>>;
export type CertificatesSpec = z.infer<typeof CertificatesSchema>;
