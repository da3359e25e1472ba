import type { Client } from '@temporalio/client';
import { InvalidArgumentError, Option, type Command } from 'commander';
import type { Cluster } from '../clients/cluster/cluster.js';
import type { TemporalFlags } from '../clients/temporal/connection.js';

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
  cluster: string;
  namespace: string;
}

export type EngineFlags = ClusterFlags & TemporalFlags;

export interface OutputFlags {
  output?: 'text' | 'json';
}

function dnsLabel(text: string): string {
  if (/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(text)) return text;
  throw new InvalidArgumentError('Use lower-case letters, digits and "-".');
}

export function withCluster(command: Command): Command {
  const named = (flags: string, description: string, variable: string, fallback: string) =>
    new Option(flags, description).env(variable).default(fallback).argParser(dnsLabel);
  return command
    .option('--kubeconfig <file>', 'instead of KUBECONFIG, ~/.kube/config or the in-cluster account')
    .option('--context <name>', "instead of the kubeconfig's current context")
    .addOption(named('--cluster <name>', "this cluster's name in Temporal", 'CASEMENT_CLUSTER', 'default'))
    .addOption(named('--namespace <name>', "where Casement's objects are", 'CASEMENT_NAMESPACE', 'casement'));
}

export function withTemporal(command: Command): Command {
  return withCluster(command)
    .option('--temporal-address <host:port>', 'instead of TEMPORAL_ADDRESS')
    .option('--temporal-namespace <name>', 'instead of TEMPORAL_NAMESPACE')
    .option('--temporal-profile <name>', 'instead of TEMPORAL_PROFILE');
}

export function withOutput(command: Command): Command {
  return command.addOption(new Option('-o, --output <format>', 'what goes to stdout').choices(['text', 'json']));
}

/** The clients are loaded only now, so that help and offline commands start quickly. */
export async function usingCluster<T>(flags: ClusterFlags, work: (cluster: Cluster) => Promise<T>): Promise<T> {
  const [{ Kube }, clients] = await Promise.all([
    import('../clients/kube/client.js'),
    import('../clients/cluster/cluster.js'),
  ]);
  const kube = Kube.load(flags.kubeconfig, flags.context);
  try {
    return await work(new clients.Cluster(kube, flags.cluster, flags.namespace));
  } finally {
    kube.close();
  }
}

export async function usingTemporal<T>(flags: TemporalFlags, work: (client: Client) => Promise<T>): Promise<T> {
  const client = await (await import('../clients/temporal/connection.js')).connectTemporal(flags);
  try {
    return await work(client);
  } finally {
    await client.connection.close();
  }
}
