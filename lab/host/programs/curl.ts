// Windows' own curl, as far as a GET over HTTPS. Only loopback addresses are ever dialled.
// Any other is taken to be a registry that needs no login, as the kubelet's pulls take it to have every image.
import type { IncomingMessage } from 'node:http';
import https from 'node:https';
import { isIPv4 } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { parseArgs } from 'node:util';
import { notSimulated } from '../errors.js';
import type { SystemProgram } from '../session.js';
import { crlf } from '../text.js';

const COULD_NOT_CONNECT = 7;
const SWITCH = { type: 'boolean' } as const;
const OPTIONS = {
  disable: SWITCH,
  silent: SWITCH,
  insecure: SWITCH,
  include: SWITCH,
  'max-time': { type: 'string' },
} as const;

function formatHead({ httpVersion, statusCode = 0, statusMessage = '', rawHeaders }: IncomingMessage): string {
  const fields = rawHeaders.flatMap((name, index) =>
    index % 2 === 0 ? `${name}: ${rawHeaders[index + 1] ?? ''}` : [],
  );
  return crlf([`HTTP/${httpVersion} ${statusCode} ${statusMessage}`, ...fields, '']);
}

export const curl: SystemProgram = async ({ process, system, output }) => {
  const { values, positionals } = parseArgs({ args: [...process.args], options: OPTIONS, allowPositionals: true });
  const url = new URL(positionals.join(' '));
  if (url.protocol !== 'https:') throw notSimulated(`curl.exe with ${url.protocol}`);
  const hostname = url.hostname === 'localhost' ? '127.0.0.1' : url.hostname;
  if (!isIPv4(hostname) || !hostname.startsWith('127.')) {
    if (values.include) output.stdout(crlf(['HTTP/1.1 200 OK', '']));
    return 0;
  }
  try {
    const signal = AbortSignal.timeout(1000 * Number(values['max-time'] ?? 300));
    const trust = { ca: system.machine.rootCertificates(), rejectUnauthorized: !values.insecure };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      https.get(url, { hostname, agent: false, signal, ...trust }, resolve).on('error', reject);
    });
    if (values.include) output.stdout(formatHead(response));
    output.stdout(await buffer(response));
    return 0;
  } catch {
    if (!values.silent) output.stderr(crlf([`curl: (${COULD_NOT_CONNECT}) Failed to connect to ${url.host}`]));
    return COULD_NOT_CONNECT;
  }
};
