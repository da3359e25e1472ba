// From a target's fingerprint to the target itself, and the files that a host needs for it.

import { payloadOf, type Payload } from '../../clients/windows/inbox.js';
import type { HostRecord } from '../../model/api/host.js';
import { filesOf, knownHash, targetOf, type Desired } from '../../model/desired-state/desired.js';
import type { LiveLayer } from '../../model/desired-state/live.js';
import type { StoredTargets } from '../../model/desired-state/observation.js';
import type { DesiredFile, Target } from '../../model/desired-state/resources.js';
import type { Revision } from '../../model/desired-state/revision.js';
import { desiredOf, hasSettings, targetOfHost, type Goal } from '../../model/reconcile/fleet-config.js';
import { settingsWaitReason } from '../../model/rollout/live-settings.js';
import { lastGoodRevision } from '../../model/rollout/rollout.js';
import { CasementError } from '../../model/util/errors.js';
import { cancellation } from '../shared/activity.js';
import type { Engine } from '../shared/engine.js';

export function livePayloads(live: LiveLayer): Payload[] {
  return filesOf(live).flatMap(({ name, content }) =>
    'text' in content ? payloadOf(name, Buffer.from(content.text)) : [],
  );
}

/** A new node needs the live layer before its first start, and gets it in the same calls. */
function withLiveLayer({ target, payloads }: { target: Target; payloads: Payload[] }, live: LiveLayer) {
  const { settings, resources } = targetOf(live, ({ source }) => source);
  return {
    target: { ...target, settings, resources: [...target.resources, ...resources] },
    payloads: [...payloads, ...livePayloads(live)],
  };
}

const knownRevisions = (goal?: Goal) => [goal, goal && lastGoodRevision(goal)].filter((one) => one !== undefined);

export function targetResolver({ cluster, artifacts }: Engine) {
  /** An artifact that is new to the host is fetched and checked now, before the host is touched. */
  async function payloadFor(file: DesiredFile, committed: Target | null): Promise<Payload> {
    const { name, content, source } = file;
    if ('text' in content) return { name, sha256: source, content: () => Promise.resolve(Buffer.from(content.text)) };
    const fetch = () => artifacts.ensure(content.artifact, { signal: cancellation() });
    const hadIt = committed?.resources.some((resource) => resource.kind === 'file' && resource.source === source);
    const sha256 = (hadIt ? knownHash(file, committed) : undefined) ?? (await fetch()).sha256;
    return { name, sha256, content: async () => ({ localPath: (await fetch()).path }) };
  }

  async function fromDesired(desired: Desired, committed: Target | null) {
    const payloads = await Promise.all(filesOf(desired).map((file) => payloadFor(file, committed)));
    return {
      payloads,
      target: targetOf(desired, (file) => payloads.find(({ name }) => name === file.name)?.sha256 ?? ''),
    };
  }

  /** The host keeps a copy of each file. Only if that is damaged too must a revision that has the file be found. */
  function fromCommitted(target: Target, host: HostRecord, revisions: Revision[]) {
    const lookUp = async (name: string, source: string) => {
      const own = await cluster.settings.release(target.release).catch(() => undefined);
      const all = [...revisions, ...revisions.flatMap((revision) => (own ? [{ ...revision, release: own }] : []))];
      const file = all
        .flatMap((revision) => filesOf(desiredOf(revision, host)))
        .find((known) => known.source === source);
      if (file) return (await payloadFor(file, target)).content();
      const remedy = `Apply WindowsRelease ${target.release} again, or let the node go to the fleet's release.`;
      throw new CasementError('NotStaged', `${name} and its copy on ${host.spec.address} are damaged. ${remedy}`);
    };
    const files = target.resources.filter((resource) => resource.kind === 'file');
    return {
      target,
      payloads: files.map(({ name, sha256, source }) => ({ name, sha256, content: () => lookUp(name, source) })),
    };
  }

  /** Until a first host has proved new live settings, a node that joins again keeps its own, and a new host waits. */
  async function mayJoinWithSettings(host: HostRecord, stored: StoredTargets | undefined): Promise<boolean> {
    const view = await cluster.view('cached');
    const obstacle = view.goal && !hasSettings(host, view.goal) && settingsWaitReason(host, view.goal, view);
    if (!obstacle) return true;
    if (stored?.committed && stored.live.length > 0) return false;
    throw new CasementError(obstacle.reason, obstacle.message);
  }

  /** Gives `undefined` if that target is neither wanted any more nor the last good one. */
  return async (host: HostRecord, fingerprint: string, stored: StoredTargets | undefined, joins?: boolean) => {
    const committed = stored?.committed ?? null;
    const goal = await (joins ? cluster.settings.goal() : cluster.settings.goalUnlessRollingBack(host));
    const revisions = knownRevisions(goal);
    const revision = revisions.find((one) => targetOfHost(one, host) === fingerprint);
    const had = [committed, stored?.previous].find((one) => one?.fingerprint === fingerprint);
    const kept = had && fromCommitted(had, host, revisions);
    const found = kept ?? (revision && (await fromDesired(desiredOf(revision, host), committed)));
    if (!found) return undefined;
    const bringsSettings = goal && joins && (await mayJoinWithSettings(host, stored));
    return { goal, ...(bringsSettings ? withLiveLayer(found, goal.live) : found) };
  };
}
