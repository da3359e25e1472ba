// Collects a lab's secrets, and everything in which none of them may show.

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { Events, Leases, Nodes, WindowsFleets, WindowsHosts, type ApiResource } from '../../clients/kube/resources.js';
import { follow } from '../../lab/judges/follow.js';
import { NAMESPACE } from '../../lab/names.js';
import { labPaths } from '../../lab/paths.js';
import { PATHS } from '../../model/desired-state/paths.js';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import { eventsOf, onDrive, readDrive } from './engine.js';
import type { Lab, LabHost } from './lab.js';
import { allRuns, sdkLog } from './sdk.js';

/** Single lines, so that a key is found however its line breaks were written. A short last line holds no secret. */
export function keyLines(text: string): string[] {
  const blocks = text.match(/-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]+/g) ?? [];
  return blocks.flatMap((block) => block.match(/[A-Za-z0-9+/]{64,}/g) ?? []);
}

/** Scans the hosts' drives before each command and each change, since a token is there only for a while. */
export function collectHostSecrets(
  hosts: readonly LabHost[],
  found = { tokens: new Set<string>(), kubeletKeys: new Set<string>() },
) {
  for (const host of hosts) {
    const scan = () => {
      const kubeconfig = onDrive(host, PATHS.bootstrapKubeconfig) ? readDrive(host, PATHS.bootstrapKubeconfig) : '';
      // The signature is what makes a token worth having.
      const signature = /eyJ[\w-]+\.[\w-]+\.([\w-]+)/.exec(kubeconfig)?.[1];
      if (signature) found.tokens.add(signature);
      const folder = host.machine.realPath(PATHS.kubeletCertificates);
      for (const name of existsSync(folder) ? readdirSync(folder) : []) {
        for (const line of keyLines(readFileSync(join(folder, name), 'utf8'))) found.kubeletKeys.add(line);
      }
    };
    // PowerShell is another process, and may delete a file between a listing and a read.
    const scanSafely = () => ignoringMissing(scan);
    host.onExec(scanSafely);
    host.onChange(scanSafely);
  }
  return found;
}

function ignoringMissing(read: () => void): void {
  try {
    read();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
  }
}

/** Every string in a value, with bytes read as text. */
function textsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  if (value instanceof Uint8Array) return [Buffer.from(value).toString()];
  if (value instanceof Error) return textsIn([value.message, value.stack, value.cause]);
  return value && typeof value === 'object' ? Object.entries(value).flat().flatMap(textsIn) : [];
}

/** A command line, the script encoded in it, and the request encoded in that. */
function unfold(command: string): string[] {
  const script = Buffer.from(/-EncodedCommand (\S+)/.exec(command)?.[1] ?? '', 'base64').toString('utf16le');
  const inner = script.match(/[A-Za-z0-9+/]{24,}/g) ?? [];
  return [command, script, ...inner.map((encoded) => Buffer.from(encoded, 'base64').toString())];
}

/** Keeps every version of the objects from now on, since a status shows a message only for a moment. */
export async function recordPlaces(lab: Lab, client: Client) {
  const [events, statuses, annotations] = [new Set<string>(), new Set<string>(), new Set<string>()];
  const keep = (kept: Set<string>, value: unknown) => textsIn(value).forEach((text) => kept.add(text));
  // Each change shows all the objects again, and only one of them is new.
  const seen = new WeakSet<KubeObject>();
  const isNew = (object: KubeObject) => !seen.has(object) && seen.add(object);
  const watch = (resource: ApiResource<KubeObject>, namespace: string | undefined, take: (object) => void) =>
    follow(lab.kube.of(resource, namespace), {}, { observe: (objects) => objects.filter(isNew).forEach(take) });
  const keepMarks = ({ status, metadata }) => {
    keep(statuses, status);
    keep(annotations, metadata.annotations);
  };
  const followers = await Promise.all([
    watch(Events, undefined, (event) => keep(events, event)),
    watch(Nodes, undefined, keepMarks),
    ...[WindowsHosts, WindowsFleets, Leases].map((resource) => watch(resource, NAMESPACE, keepMarks)),
  ]);

  async function read(): Promise<Record<string, string[]>> {
    const { logs } = labPaths(lab.dir);
    const engineLogs = readdirSync(logs).filter((name) => /^(worker|bridge)-/.test(name));
    const histories = await Promise.all((await allRuns(client)).map(({ handle }) => handle.fetchHistory()));
    return {
      histories: textsIn(histories),
      logs: [...engineLogs.map((name) => readFileSync(join(logs, name), 'utf8')), ...textsIn(sdkLog)],
      events: [...events],
      statuses: [...statuses],
      annotations: [...annotations],
      commands: lab.hosts.flatMap((host) => eventsOf(host, 'exec')).flatMap(({ command = '' }) => unfold(command)),
    };
  }

  return { read, stop: () => Promise.all(followers.map((follower) => follower.stop())) };
}

/** In base64 a secret reads in one of three ways, by its offset. The characters that its neighbours share are cut. */
function formsOf(secret: string): string[] {
  const encoded = [0, 1, 2].map((offset) => {
    const bytes = Buffer.concat([Buffer.alloc(offset), Buffer.from(secret)]);
    return bytes.toString('base64').slice(Math.ceil((offset * 4) / 3), Math.floor((bytes.length * 4) / 3));
  });
  return [secret, ...encoded];
}

/** Names the places that hold any of these secrets. */
export function placesWith(places: Record<string, string[]>, secrets: Iterable<string>): string[] {
  const forms = [...secrets].flatMap(formsOf);
  return Object.entries(places).flatMap(([place, texts]) => {
    const all = [...new Set(texts)].join('\n');
    return forms.some((form) => all.includes(form)) ? [place] : [];
  });
}
