// Collects what someone needs to diagnose a cluster remotely. A part that fails is listed, and stops no other.

import { text } from 'node:stream/consumers';
import type { Client } from '@temporalio/client';
import { onHost } from '../../activities/host/connect.js';
import type { Cluster } from '../../clients/cluster/cluster.js';
import { WINDOWS_NODES } from '../../clients/cluster/nodes.js';
import * as kinds from '../../clients/kube/resources.js';
import { displayName, type HostRecord } from '../../model/api/host.js';
import { clusterTaskQueue } from '../../model/contract/names.js';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import { computeStatus } from '../../model/status/status.js';
import { errorMessage } from '../../model/util/errors.js';
import { jsonText } from '../../model/util/json.js';
import { redact, secretsIn } from '../../model/util/redaction.js';
import { eachHost } from './each-host.js';

const MAX_HISTORIES = 100;
const HOST_LINES = 300;
const WORKER_LINES = '5000';
const WORKER_LOG_MS = 30_000;

const fileName = (name: string) => name.replace(/[^\w.-]+/g, '_');

/** Drops managedFields and kubectl's last-applied annotation, which repeats the whole spec. */
function tidy({ metadata, ...rest }: KubeObject) {
  const annotations = { ...metadata.annotations, 'kubectl.kubernetes.io/last-applied-configuration': undefined };
  return { ...rest, metadata: { ...metadata, annotations, managedFields: undefined } };
}

/** Decodes a history's payloads to text, so that people can read them and secrets can be redacted. */
function decodePayloads(history: unknown): unknown {
  return JSON.parse(JSON.stringify(history), (field, value: unknown) =>
    field === 'data' && typeof value === 'string' ? Buffer.from(value, 'base64').toString() : value,
  );
}

export class SupportBundle {
  /** What is not in the bundle, and why. */
  readonly missing: string[] = [];
  private readonly parts = new Map<string, string>();
  private secrets: string[] = [];

  constructor(private readonly cluster: Cluster) {}

  /** Returns each file's path and content, with secrets redacted. */
  files(): [string, string][] {
    const all = new Map([...this.parts, ['missing.txt', this.missing.map((line) => `${line}\n`).join('')]]);
    return [...all].map(([path, content]) => [path, redact(content, this.secrets)]);
  }

  addJson(path: string, read: () => Promise<unknown>): Promise<void> {
    return this.attempt(path, async () => this.parts.set(path, jsonText(await read())));
  }

  /** Adds the cluster's objects. The host list is added as parsed, since people write passwords into the ConfigMap. */
  async addState(): Promise<void> {
    const { kube, namespace, settings } = this.cluster;
    await this.attempt("the values of the namespace's Secrets, to look for", async () => {
      const fleets = await kube
        .of(kinds.WindowsFleets, namespace)
        .list()
        .catch(() => []);
      this.secrets = secretsIn([], fleets);
      this.secrets = secretsIn(
        (await kube.of(kinds.Secrets, namespace).list()).map(({ data = {} }) => data),
        fleets,
      );
    });
    const own = [kinds.WindowsFleets, kinds.WindowsReleases, kinds.WindowsHosts, kinds.Leases, kinds.Events];
    await Promise.all([
      ...own.map((kind) =>
        this.addJson(`state/${kind.plural}.json`, async () =>
          (await kube.of<KubeObject>(kind, namespace).list()).map(tidy),
        ),
      ),
      this.addJson('state/nodes.json', async () => (await kube.of(kinds.Nodes).list(WINDOWS_NODES)).map(tidy)),
      this.addJson('state/windows-instances.json', () => settings.instances()),
      this.addJson('state/server-version.json', () => kube.transport.json({ method: 'GET', path: '/version' })),
    ]);
  }

  /** Adds the histories of the latest open runs and the latest closed ones. */
  addHistories(usingClient: (work: (client: Client) => Promise<void>) => Promise<void>): Promise<void> {
    return this.attempt('histories', () =>
      usingClient(async (client) => {
        for (const status of ['=', '!=']) {
          const query = `TaskQueue = "${clusterTaskQueue(this.cluster.name)}" AND ExecutionStatus ${status} "Running"`;
          await this.addRuns(client, query);
        }
      }),
    );
  }

  async addHostLogs(isWanted: (host: HostRecord) => boolean): Promise<void> {
    const add = (host: HostRecord) =>
      this.attempt(`the logs of ${displayName(host)}`, () =>
        onHost(this.cluster, host, undefined, async (windows) => {
          const folder = `hosts/${fileName(displayName(host))}`;
          for (const { service, lines } of await windows.logs(HOST_LINES))
            this.parts.set(`${folder}/${fileName(service)}.log`, `${lines.join('\n')}\n`);
          this.parts.set(`${folder}/observed.json`, jsonText(await windows.inspect()));
        }),
      );
    await this.attempt("the hosts' logs", async () => {
      const hosts = computeStatus(await this.cluster.snapshot()).hosts.flatMap(({ host, stuckSince }) =>
        isWanted(host) || stuckSince !== undefined ? host : [],
      );
      await eachHost(hosts, add);
    });
  }

  addWorkerLogs(): Promise<void> {
    const pods = this.cluster.kube.of(kinds.Pods, this.cluster.namespace);
    return this.attempt("the workers' logs", async () => {
      const workers = await pods.list({ labelSelector: 'app.kubernetes.io/name=casement' });
      if (workers.length === 0) throw new Error('no worker runs as a pod in this namespace');
      for (const { name } of workers.map(({ metadata }) => metadata)) {
        const add = async (path: string, previous?: string) => {
          const request = {
            method: 'GET',
            path: `${pods.path}/${name}/log`,
            query: { container: 'worker', tailLines: WORKER_LINES, previous },
          } as const;
          this.parts.set(path, await text(await pods.transport.open(request, AbortSignal.timeout(WORKER_LOG_MS))));
        };
        await this.attempt(`the log of ${name}`, () => add(`workers/${name}.log`));
        // A previous log exists only after a restart.
        await add(`workers/${name}.previous.log`, 'true').catch(() => undefined);
      }
    });
  }

  private async addRuns(client: Client, query: string): Promise<void> {
    let left = MAX_HISTORIES;
    for await (const { workflowId, runId } of client.workflow.list({ query })) {
      if (left-- === 0) return void this.missing.push(`histories beyond the latest ${MAX_HISTORIES} where ${query}`);
      const history = () => client.workflow.getHandle(workflowId, runId).fetchHistory();
      await this.addJson(`histories/${fileName(workflowId)}_${runId}.json`, async () =>
        decodePayloads(await history()),
      );
    }
  }

  private async attempt(what: string, work: () => Promise<unknown>): Promise<void> {
    await work().catch((error: unknown) => this.missing.push(`${what}: ${errorMessage(error)}`));
  }
}
