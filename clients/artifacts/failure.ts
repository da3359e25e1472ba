import { errorMessage } from '../../model/util/errors.js';

const UNKNOWN_CA = /SELF_SIGNED|^UNABLE_TO_(GET_ISSUER|VERIFY_LEAF)/;

export const errorCode = (error: unknown) => (error as NodeJS.ErrnoException).code ?? '';

export const isRetryableStatus = (status: number) => status >= 500 || status === 408 || status === 429;

/** Describes why a connection failed, as a phrase to put in brackets. */
export function describeFailure(error: unknown): string {
  const code = errorCode(error);
  if (code === 'ECONNRESET') return 'the connection was cut';
  // Node gives every TLS failure on a write the code EPROTO, so only OpenSSL's text tells this one apart.
  if (errorMessage(error).includes('wrong version number')) return 'it does not speak https';
  if (UNKNOWN_CA.test(code)) return `${errorMessage(error)}; NODE_EXTRA_CA_CERTS adds a private CA`;
  // A name with several addresses fails as an AggregateError, whose message is empty.
  return errorMessage(error) || code;
}
