import type { Payload } from '../clients/windows/host.js';
import { filesOf, knownHash, targetOf, type Desired, type DesiredFile } from '../model/desired.js';
import { CasementError } from '../model/errors.js';
import type { HostRecord } from '../model/host.js';
import { costOf, liveChanges, planChanges, type Change, type Cost } from '../model/plan.js';
import type { Target } from '../model/resources.js';
import { desiredOf, targetOfFleet, type Revision } from '../model/situation.js';
import { onHost } from './connect.js';
import type { Engine } from './engine.js';
import { cancellation, claimed } from './wrap.js';

export interface Plan {
  target: Target;
  /** What a halt would name. */
  fleetTarget: string;
  changes: Change[];
  cost?: Cost;
  /** The changes that need not wait for a drain. */
  live: Change[];
  /** An earlier run left the node in mid-change. */
  unverified: boolean;
}

export function stageActivities(engine: Engine) {
  const { cluster, artifacts } = engine;

  /** An artifact that is new to the host is fetched and checked now, before the host is touched. */
  async function payloadOf(file: DesiredFile, committed: Target | null): Promise<Payload> {
    const { name, content, source } = file;
    if ('text' in content) return { name, sha256: source, content: () => Promise.resolve(Buffer.from(content.text)) };
    const fetch = () => artifacts.ensure(content.artifact, { signal: cancellation() });
    const hadIt = committed?.resources.some((resource) => resource.kind === 'file' && resource.source === source);
    const sha256 = (hadIt ? knownHash(file, committed) : undefined) ?? (await fetch()).sha256;
    return { name, sha256, content: async () => ({ localPath: (await fetch()).path }) };
  }

  async function fromDesired(desired: Desired, committed: Target | null) {
    const payloads = await Promise.all(filesOf(desired).map((file) => payloadOf(file, committed)));
    return {
      payloads,
      target: targetOf(desired, (file) => payloads.find(({ name }) => name === file.name)?.sha256 ?? ''),
    };
  }

  /** The host keeps a copy of each file. Only if that is damaged too must a revision that has the file be found. */
  function fromCommitted(target: Target, host: HostRecord, revisions: Revision[]) {
    const lookUp = async (name: string, source: string) => {
      const own = await cluster.settings.release(target.release).catch(() => undefined);
      const all = [...revisions, ...revisions.flatMap(({ facts }) => (own ? [{ facts, release: own }] : []))];
      const file = all
        .flatMap((revision) => filesOf(desiredOf(revision, host)))
        .find((known) => known.source === source);
      if (file) return (await payloadOf(file, target)).content();
      const remedy = `Apply WindowsRelease ${target.release} again, or let the node go to the fleet's release.`;
      throw new CasementError('NotStaged', `${name} and its copy on ${host.spec.address} are damaged. ${remedy}`);
    };
    const files = target.resources.filter((resource) => resource.kind === 'file');
    return {
      target,
      payloads: files.map(({ name, sha256, source }) => ({ name, sha256, content: () => lookUp(name, source) })),
    };
  }

  return {
    /**
     * Puts a target's files on the host, verified, beside those in use, and plans the switch. Gives `undefined` if
     * that target is neither wanted any more nor the last good one.
     */
    stageFiles: claimed(
      engine,
      async ({ host }, fingerprint: string, committed: Target | null): Promise<Plan | undefined> => {
        const goal = await cluster.settings.goal();
        const { lastGood } = goal.fleet.status;
        const revisions = [goal, ...(lastGood ? [lastGood] : [])];
        const desired = revisions
          .map((revision) => desiredOf(revision, host))
          .find((one) => one.fingerprint === fingerprint);
        const kept = committed?.fingerprint === fingerprint ? fromCommitted(committed, host, revisions) : undefined;
        const found = kept ?? (desired && (await fromDesired(desired, committed)));
        if (!found) return undefined;
        const { target, payloads } = found;
        const observed = await onHost(cluster, host, cancellation(), (windows) => windows.stage(target, payloads));
        const changes = planChanges(target, observed);
        const unverified = host.status.unverified ?? false;
        return {
          target,
          fleetTarget: targetOfFleet(goal),
          changes,
          cost: costOf(changes),
          live: liveChanges(changes),
          unverified,
        };
      },
    ),
  };
}
