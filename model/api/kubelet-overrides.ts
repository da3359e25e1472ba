/** A node would not join, or would not stay joined, with another value in one of these. */
const RESERVED = [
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

/** Lists the fields of these overrides that users may not set. */
export function reservedKubeletFields(overrides: Record<string, unknown>): string[] {
  const inner = Object.keys(overrides.authentication ?? {}).map((field) => `authentication.${field}`);
  return [...Object.keys(overrides), ...inner].filter((field) => RESERVED.includes(field));
}
