import { CasementError } from '../../model/util/errors.js';

/** gRPC's status codes. */
const CODES = { notFound: 5, permissionDenied: 7, unauthenticated: 16 };

export interface Attempt {
  address: string;
  namespace: string;
  usesTls: boolean;
  hasApiKey: boolean;
}

export interface GrpcStatus {
  code: number;
  details: string;
}

/** Advice by the text of OpenSSL's and Node's errors, which gRPC passes on with no code. No logic depends on it. */
const TLS_REMEDIES: [RegExp, string][] = [
  [/altnames|does not match/i, 'Its certificate is for another name: set TEMPORAL_TLS_SERVER_NAME.'],
  [/self.signed|unable to (verify|get)/i, 'Its CA is not trusted: set TEMPORAL_TLS_SERVER_CA_CERT_PATH.'],
  [/certificate (has expired|is not yet valid)/i, "Renew its certificate, or correct this machine's clock."],
  [/wrong version number|packet length too long/i, 'It does not speak TLS: set TEMPORAL_TLS=false.'],
];
const NO_LISTENER = /ECONNREFUSED|ENOTFOUND|EHOSTUNREACH|ENETUNREACH|ETIMEDOUT|resolution failed|deadline/i;

function remedyFor(details: string, { usesTls }: Attempt): string {
  if (NO_LISTENER.test(details)) return 'Check that it runs, and set TEMPORAL_ADDRESS or --temporal-address.';
  if (!usesTls) return 'If it needs TLS, set TEMPORAL_TLS=true. Otherwise check TEMPORAL_ADDRESS.';
  const known = TLS_REMEDIES.find(([words]) => words.test(details));
  return known?.[1] ?? 'If it needs mTLS, name a certificate that it accepts in TEMPORAL_TLS_CLIENT_CERT_PATH.';
}

export function explainConnectionError({ code, details }: GrpcStatus, attempt: Attempt): CasementError {
  const { address, namespace, hasApiKey } = attempt;
  if (code === CODES.notFound) {
    const remedy = `Correct TEMPORAL_NAMESPACE, or run: temporal operator namespace create --namespace ${namespace}`;
    return new CasementError('TemporalRefused', `Temporal at ${address} has no namespace "${namespace}". ${remedy}`);
  }
  if (code === CODES.unauthenticated || code === CODES.permissionDenied) {
    const remedy = hasApiKey
      ? 'Check that TEMPORAL_API_KEY is right, has not expired, and may use that namespace.'
      : 'Check TEMPORAL_NAMESPACE, and set TEMPORAL_API_KEY or a client certificate that may use it.';
    const message = `Temporal at ${address} refuses access to namespace "${namespace}" (${details}). ${remedy}`;
    return new CasementError('TemporalRefused', message);
  }
  const why = details.replace(/^No connection established\. Last error: (null)?|\.? Resolution note:.*$/gs, '').trim();
  const message = `Cannot reach Temporal at ${address}. ${remedyFor(details, attempt)}${why && ` (${why})`}`;
  return new CasementError('TemporalUnreachable', message);
}
