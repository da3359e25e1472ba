import { isIP } from 'node:net';
import { z } from 'zod';
import { DURATION, QUANTITY, words } from '../flags.js';

const duration = z.string().regex(DURATION, 'must be a duration');
const quantity = z.string().regex(QUANTITY, 'must be a quantity');
const port = z.int().min(0).max(65535);
const ip = z.string().refine((text) => isIP(text) !== 0, 'must be an IP address');

const reserved = z.partialRecord(z.enum(['cpu', 'memory', 'ephemeral-storage', 'pid']), quantity);
const SIGNALS = words(`memory.available allocatableMemory.available nodefs.available nodefs.inodesFree imagefs.available
  imagefs.inodesFree containerfs.available containerfs.inodesFree pid.available`);
const threshold = z.union([quantity, z.string().regex(/^[0-9]+(\.[0-9]+)?%$/)]);
const bySignal = <Value extends z.ZodType>(value: Value) => z.partialRecord(z.enum(SIGNALS), value);

export const TaintSchema = z.strictObject({
  key: z.string().min(1),
  value: z.string().optional(),
  effect: z.enum(['NoSchedule', 'PreferNoSchedule', 'NoExecute']),
  timeAdded: z.string().nullish(),
});

function fields(type: z.ZodType, names: string): Record<string, z.ZodType> {
  return Object.fromEntries(words(names).map((name) => [name, type.nullish()]));
}

/** Fields that the stand-in checks and does not act on. */
const INERT_FIELDS = {
  ...fields(
    z.boolean(),
    `enableDebuggingHandlers enableContentionProfiling singleProcessOOMKill runOnce cpuCFSQuota
    serializeImagePulls mergeDefaultEvictionSettings enableControllerAttachDetach protectKernelDefaults
    makeIPTablesUtilChains failSwapOn kernelMemcgNotification enableSystemLogHandler enableSystemLogQuery
    enableProfilingHandler enableDebugFlagsHandler seccompDefault localStorageCapacityIsolation failCgroupV1`,
  ),
  ...fields(
    z.int(),
    `registryPullQPS registryBurst eventRecordQPS eventBurst oomScoreAdj nodeLeaseDurationSeconds podPidsLimit
    imageGCHighThresholdPercent imageGCLowThresholdPercent nodeStatusMaxImages maxOpenFiles kubeAPIQPS kubeAPIBurst
    maxParallelImagePulls evictionMaxPodGracePeriod iptablesMasqueradeBit iptablesDropBit
    containerLogMaxFiles containerLogMaxWorkers`,
  ),
  ...fields(
    duration,
    `syncFrequency fileCheckFrequency httpCheckFrequency streamingConnectionIdleTimeout nodeStatusUpdateFrequency
    nodeStatusReportFrequency imageMinimumGCAge imageMaximumGCAge volumeStatsAggPeriod cpuManagerReconcilePeriod
    runtimeRequestTimeout cpuCFSQuotaPeriod evictionPressureTransitionPeriod containerLogMonitorInterval
    shutdownGracePeriod shutdownGracePeriodCriticalPods`,
  ),
  ...fields(
    z.string(),
    `podLogsDir staticPodURL tlsCertFile tlsPrivateKeyFile tlsMinVersion imagePullCredentialsVerificationPolicy
    clusterDomain kubeletCgroups systemCgroups cgroupRoot cgroupDriver cpuManagerPolicy memoryManagerPolicy
    topologyManagerPolicy topologyManagerScope hairpinMode podCIDR contentType configMapAndSecretChangeDetectionStrategy
    reservedSystemCPUs showHiddenMetricsForVersion systemReservedCgroup kubeReservedCgroup volumePluginDir
    imageServiceEndpoint`,
  ),
  ...fields(z.array(z.string()), 'tlsCipherSuites preloadedImagesVerificationAllowlist allowedUnsafeSysctls'),
  ...fields(z.array(z.object({})), 'shutdownGracePeriodByPodPriority reservedMemory'),
  ...fields(
    z.record(z.string(), z.unknown()),
    `staticPodURLHeader cpuManagerPolicyOptions topologyManagerPolicyOptions qosReserved memorySwap logging tracing
    crashLoopBackOff userNamespaces`,
  ),
  ...fields(port, 'readOnlyPort healthzPort'),
  ...fields(ip, 'healthzBindAddress'),
  ...fields(z.array(ip), 'clusterDNS'),
  ...fields(quantity, 'containerLogMaxSize'),
  ...fields(z.number(), 'memoryThrottlingFactor'),
  ...fields(bySignal(threshold), 'evictionSoft evictionMinimumReclaim'),
  ...fields(bySignal(duration), 'evictionSoftGracePeriod'),
};

/** The defaults are the real kubelet's, which suit Linux. */
export const KubeletConfigSchema = z.strictObject({
  ...INERT_FIELDS,
  apiVersion: z.literal('kubelet.config.k8s.io/v1beta1'),
  kind: z.literal('KubeletConfiguration'),
  authentication: z
    .strictObject({
      x509: z.strictObject({ clientCAFile: z.string().default('') }).prefault({}),
      webhook: z.strictObject({ enabled: z.boolean(), cacheTTL: duration }).partial().optional(),
      anonymous: z.strictObject({ enabled: z.boolean() }).partial().optional(),
    })
    .prefault({}),
  authorization: z
    .strictObject({
      mode: z.enum(['AlwaysAllow', 'Webhook']),
      webhook: z.strictObject({ cacheAuthorizedTTL: duration, cacheUnauthorizedTTL: duration }).partial(),
    })
    .partial()
    .optional(),
  cgroupsPerQOS: z.boolean().default(true),
  enforceNodeAllocatable: z.array(z.string()).default(['pods']),
  resolvConf: z.string().default('/etc/resolv.conf'),
  containerRuntimeEndpoint: z.string().default('unix:///run/containerd/containerd.sock'),
  staticPodPath: z.string().default(''),
  rotateCertificates: z.boolean().default(false),
  serverTLSBootstrap: z.boolean().default(false),
  registerNode: z.boolean().default(true),
  registerWithTaints: z.array(TaintSchema).default([]),
  maxPods: z.int().min(0).default(110),
  podsPerCore: z.int().min(0).nullish(),
  systemReserved: reserved.nullish(),
  kubeReserved: reserved.nullish(),
  evictionHard: bySignal(threshold).nullish(),
  featureGates: z.record(z.string(), z.boolean()).nullish(),
  enableServer: z.boolean().default(true),
  address: ip.default('0.0.0.0'),
  port: port.default(10250),
  providerID: z.string().default(''),
});

export type KubeletConfig = z.infer<typeof KubeletConfigSchema>;

/** An unknown field is an error here, where the real kubelet logs it and goes on. */
export function decodeKubeletConfig(document: unknown): KubeletConfig {
  const result = KubeletConfigSchema.safeParse(document);
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => [path.join('.'), message].filter(Boolean).join(': '));
  throw new Error(`strict decoding error: ${problems.join('; ')}`);
}
