// What a test can ask of the programs that are running on a host.

import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { TLSSocket } from 'node:tls';
import type { Machine } from '../host/index.js';
import { pipes, type Cri } from '../programs/cri.js';
import { matchesImage } from '../programs/kubelet/credential-providers.js';
import { credentialProviders } from '../programs/kubelet/kubelet.js';
import { isLoopback, type Reply } from '../programs/listening.js';
import { runningPrograms, type Process } from '../programs/process.js';
import type { ProgramIdentity } from '../programs/program-file.js';
import { proxyFor } from '../programs/proxy.js';
import type { KeyPair } from '../util/pki.js';

type Host = { machine: Machine };

/** Its `context` has the arguments and environment that it started with, and `log(text)` makes it log. */
export function runningProgram({ machine }: Host, name: ProgramIdentity['name']): Process {
  const found = [...runningPrograms(machine).values()].find(
    (self) => self.identity.name === name && !self.signal.aborted,
  );
  if (!found) throw new Error(`No ${name} is running on ${machine.hostname}.`);
  return found;
}

/** The proxy through which a running program would reach a URL, if any. */
export function programProxy(host: Host, name: ProgramIdentity['name'], url: string): string | undefined {
  return proxyFor(runningProgram(host, name).context.env, url);
}

/** The program that the running kubelet would ask for an image's credentials, if any. */
export function credentialProviderFor(host: Host, image: string): string | undefined {
  const providers = credentialProviders.get(runningProgram(host, 'kubelet'));
  return providers?.find(({ matchImages }) => matchImages.some((pattern) => matchesImage(pattern, image)))?.program;
}

export const pull = (host: Host, image: string) => runtimeOn(host).pull(image);

/** As the running containerd read it at its start. */
export const pauseImage = (host: Host) => runtimeOn(host).images.pause;

function runtimeOn({ machine }: Host): Cri {
  const runtime = [...pipes(machine).values()].find((cri) => cri.serving());
  if (!runtime) throw new Error(`No containerd with a CRI plugin is running on ${machine.hostname}.`);
  return runtime;
}

export interface Visit {
  port: number;
  path: string;
  /** HTTP with no TLS. */
  plain?: boolean;
  /** The server's certificate is checked only if this is given, and then for `servername` or else its address. */
  ca?: string;
  servername?: string;
  client?: KeyPair;
  token?: string;
}

/** A GET from outside the host. Rejects when the firewall, the port or the handshake is shut. */
export async function visit(
  { machine }: Host,
  { plain, client, token, ...where }: Visit,
): Promise<Reply & { certificate?: string }> {
  const host = machine.addresses.findLast(isLoopback);
  if (!host) throw new Error(`${machine.hostname} has no loopback address.`);
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const options = { ...where, ...client, host, headers, agent: false, rejectUnauthorized: where.ca !== undefined };
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    (plain ? http : https).get(options, resolve).on('error', reject);
  });
  const { socket } = response;
  const certificate = socket instanceof TLSSocket ? socket.getPeerX509Certificate()?.toString() : undefined;
  return { status: response.statusCode ?? 0, body: await text(response), certificate };
}
