// Runs a kubeconfig's exec plugin, by Kubernetes' ExecCredential protocol.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { basename } from 'node:path';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import { z } from 'zod';
import { errorMessage } from '../../model/util/errors.js';
import { parseJson } from '../../model/util/json.js';
import type { ClusterFields, ExecFields, User } from './kubeconfig.js';
import { bearer, type Credentials } from './login.js';
import type { ApiEndpoint } from './transport.js';

const GROUP = 'client.authentication.k8s.io';
const V1 = `${GROUP}/v1`;
const V1BETA1 = `${GROUP}/v1beta1`;
/** Long enough for a person to log in with a browser. A worker must not wait for ever on a plugin that hangs. */
const PLUGIN_TIMEOUT_MS = 300_000;

export type PluginCluster = ClusterFields & { endpoint: ApiEndpoint };

const ReplySchema = z.object({
  apiVersion: z.string(),
  status: z
    .object({
      token: z.string().nullish(),
      clientCertificateData: z.string().nullish(),
      clientKeyData: z.string().nullish(),
      expirationTimestamp: z.iso.datetime({ offset: true }).nullish(),
    })
    .refine((status) => !status.clientCertificateData === !status.clientKeyData)
    .refine((status) => [status.token, status.clientKeyData].some(Boolean)),
});

function isInteractive(user: User, { apiVersion, interactiveMode }: ExecFields): boolean {
  const mode = interactiveMode || (apiVersion === V1BETA1 ? 'IfAvailable' : '');
  if (!['Never', 'IfAvailable', 'Always'].includes(mode)) {
    throw user.fault('its exec.interactiveMode must be Never, IfAvailable or Always');
  }
  const hasTerminal = isatty(0);
  if (mode === 'Always' && !hasTerminal) throw user.fault('its exec.interactiveMode is Always. Run this in a terminal');
  return mode !== 'Never' && hasTerminal;
}

function buildClusterInfo(cluster: PluginCluster): object {
  return {
    server: cluster.server,
    'tls-server-name': cluster.endpoint.serverName,
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'] || undefined,
    'certificate-authority-data': cluster.endpoint.ca && Buffer.from(cluster.endpoint.ca).toString('base64'),
    'proxy-url': cluster.endpoint.proxy && (cluster['proxy-url'] || cluster.endpoint.proxy.href),
    config: cluster.extensions.find(({ name }) => name === `${GROUP}/exec`)?.extension ?? null,
  };
}

/** Runs the plugin and returns its stdout. Its stderr is passed through, as kubectl does, and never put in an error. */
async function spawnPlugin(user: User, exec: ExecFields, cluster: PluginCluster): Promise<string> {
  const { apiVersion, command, args, installHint } = exec;
  const interactive = isInteractive(user, exec);
  const spec = { interactive, cluster: exec.provideClusterInfo ? buildClusterInfo(cluster) : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries(exec.env.map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
  };
  const program = basename(command) === command ? command : user.resolvePath(command);
  const child = spawn(program, args, { env, stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'] });
  const deadline = setTimeout(() => child.kill('SIGKILL'), PLUGIN_TIMEOUT_MS);
  const [output] = await Promise.all([text(child.stdout), once(child, 'exit')])
    .catch((error: unknown) => {
      const remedy = installHint.trim().replace(/\.$/, '') || 'Install it';
      throw user.fault(`its exec plugin ${command} does not start (${errorMessage(error)}). ${remedy}`);
    })
    .finally(() => clearTimeout(deadline));
  if (child.exitCode === 0) return output;
  const ending = child.exitCode ?? child.signalCode ?? '';
  throw user.fault(`its exec plugin ${command} ended with ${ending}. See what it printed`);
}

export async function runPlugin(user: User, exec: ExecFields, cluster: PluginCluster): Promise<Credentials> {
  const { apiVersion, command } = exec;
  if (!command) throw user.fault('its exec has no command. Add it');
  if (![V1, V1BETA1].includes(apiVersion)) throw user.fault(`its exec.apiVersion must be ${V1} or ${V1BETA1}`);
  const reply = parseJson(ReplySchema, await spawnPlugin(user, exec, cluster));
  if (reply?.apiVersion !== apiVersion) {
    const wanted = `an ExecCredential of ${apiVersion} with a token, or a certificate and its key`;
    throw user.fault(`its exec plugin ${command} did not print ${wanted}, as JSON. Check exec.apiVersion`);
  }
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = reply.status;
  return {
    ...(token && { authorization: bearer(token) }),
    ...(cert && key && { cert, key }),
    expiresAt: expirationTimestamp ? Date.parse(expirationTimestamp) : Number.MAX_SAFE_INTEGER,
  };
}
