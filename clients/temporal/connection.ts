import { Client, Connection, isGrpcServiceError, type ConnectionOptions } from '@temporalio/client';
import { loadClientConfigProfile, toClientOptions } from '@temporalio/envconfig';
import { CasementError, errorMessage } from '../../model/util/errors.js';
import { Kube } from '../kube/client.js';
import { BuiltInTemporal } from './built-in.js';
import { checkTls, cleanApiKey } from './credentials.js';
import { explainConnectionError, type GrpcStatus } from './errors.js';
import { Tunnel } from './tunnel.js';

const CONNECT_MS = 5000;
const DIAGNOSE_MS = 2000;

export interface TemporalFlags {
  temporalAddress?: string;
  temporalNamespace?: string;
  temporalProfile?: string;
  /** These three locate the built-in Temporal. */
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

/** Reads Temporal's variables and profiles, which flags override. With no address, a worker uses the default one. */
export function temporalOptions(flags: TemporalFlags) {
  try {
    const profile = loadClientConfigProfile({ profile: flags.temporalProfile });
    const { connectionOptions, namespace } = toClientOptions({ ...profile, apiKey: cleanApiKey(profile.apiKey) });
    const { tls } = connectionOptions;
    if (tls && tls !== true) checkTls(profile, tls);
    const address = [flags.temporalAddress, profile.address].find(Boolean);
    if (address?.includes('/')) throw new Error('the address must be HOST:PORT. For TLS, set TEMPORAL_TLS=true.');
    return {
      hasAddress: address !== undefined,
      connection: { ...connectionOptions, address: address ?? 'localhost:7233' },
      namespace: flags.temporalNamespace ?? namespace ?? 'default',
    };
  } catch (cause) {
    throw new CasementError('Usage', `Cannot read Temporal's configuration: ${errorMessage(cause)}`);
  }
}

/**
 * Resolves once Temporal has accepted the credentials for a namespace that it has. With no address, it is the
 * built-in Temporal of the kubeconfig's cluster, and closing the client's connection ends the port-forward too.
 */
export async function connectTemporal(flags: TemporalFlags): Promise<Client> {
  return temporalOptions(flags).hasAddress ? connectDirectly(flags) : connectBuiltIn(flags);
}

/** Connects without a port-forward, as workers must, since their SDK connects again from `temporalOptions`. */
export async function connectDirectly(flags: TemporalFlags): Promise<Client> {
  const { connection: options, namespace } = temporalOptions(flags);
  try {
    return await connect(options, namespace);
  } catch (error) {
    const answer = findGrpcError(error) ??
      (await diagnose(options, namespace)) ?? { code: 0, details: errorMessage(error) };
    const { address, tls, apiKey } = options;
    throw explainConnectionError(answer, { address, namespace, usesTls: Boolean(tls), hasApiKey: Boolean(apiKey) });
  }
}

async function connectBuiltIn(flags: TemporalFlags): Promise<Client> {
  const kube = Kube.load(flags.kubeconfig, flags.context);
  const temporal = new BuiltInTemporal(kube, flags.namespace ?? 'casement');
  let tunnel: Tunnel | undefined;
  const closeTunnel = () => {
    tunnel?.close();
    kube.close();
  };
  try {
    tunnel = await Tunnel.open(temporal, (line) => process.stderr.write(`◎ ${line}\n`));
    const options = { address: tunnel.address, channelArgs: { 'grpc.enable_http_proxy': 0 } };
    const client = await connect(options, flags.temporalNamespace ?? tunnel.temporalNamespace);
    const close = client.connection.close.bind(client.connection);
    client.connection.close = () => close().finally(closeTunnel);
    return client;
  } catch (error) {
    const cause = tunnel?.fault ?? error;
    closeTunnel();
    throw cause instanceof CasementError
      ? cause
      : temporal.doesNotServe(findGrpcError(cause)?.details ?? errorMessage(cause));
  }
}

async function connect(options: ConnectionOptions, namespace: string): Promise<Client> {
  const connection = await Connection.connect({ ...options, connectTimeout: CONNECT_MS });
  try {
    await askForNamespace(connection, namespace, CONNECT_MS);
    return new Client({ connection, namespace });
  } catch (error) {
    await connection.close();
    throw error;
  }
}

function askForNamespace(connection: Connection, namespace: string, withinMs: number): Promise<unknown> {
  const ask = () => connection.workflowService.describeNamespace({ namespace });
  return connection.withDeadline(Date.now() + withinMs, ask);
}

function findGrpcError(error: unknown): GrpcStatus | undefined {
  if (isGrpcServiceError(error)) return error;
  return error instanceof Error ? findGrpcError(error.cause) : undefined;
}

/** Finds out why connecting failed, with one call that is not retried. The SDK itself reports only a timeout. */
async function diagnose(options: ConnectionOptions, namespace: string): Promise<GrpcStatus | undefined> {
  let connection: Connection | undefined;
  try {
    // Use a new socket, because one that is shared with the first attempt no longer has its error.
    const channelArgs = { 'grpc.use_local_subchannel_pool': 1 };
    connection = Connection.lazy({ ...options, channelArgs, interceptors: [] });
    await askForNamespace(connection, namespace, DIAGNOSE_MS);
    return undefined;
  } catch (error) {
    return findGrpcError(error);
  } finally {
    await connection?.close();
  }
}
