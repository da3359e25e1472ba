// Finds out which machine a host is, and whether it can be a node.

import { Nodes } from '../../clients/kube/resources.js';
import { hostSettings, type Timeouts } from '../../model/api/host-settings.js';
import { displayName, type HostRecord } from '../../model/api/host.js';
import { buildNodeIdentity, preflight, type NodeIdentity } from '../../model/checks/preflight.js';
import type { Run } from '../../model/contract/progress.js';
import { readHostId, type Observation } from '../../model/desired-state/observation.js';
import { CloneError } from '../../model/identity/clones.js';
import { assertNodeIsAbandoned, hasLostManifest } from '../../model/identity/same-machine.js';
import { belongsTo, hasAnyAddress, recordOnNode } from '../../model/kubernetes/node.js';
import { platformWarning } from '../../model/platforms/platforms.js';
import type { DesiredConfig } from '../../model/reconcile/fleet-config.js';
import { inspectedStatus, planRun, planRunWhileFrozen, type RunPlan } from '../../model/reconcile/inspection.js';
import { CasementError } from '../../model/util/errors.js';
import { withHostLock, type LockedHost } from '../locking/host-lock.js';
import type { Engine } from '../common/engine.js';
import { connectAndVerify } from './contact.js';
import {
  findDuplicate,
  moveKnownHost,
  recordCloneConflict,
  refuseDuplicateName,
  recordIdentity,
} from './duplicates.js';

export interface Inspection extends RunPlan {
  nodeName: string;
  timeouts: Timeouts;
}

type Redirect =
  /** The machine already has a record, which has taken over this address. */
  | { movedTo: string }
  /** The machine was rebuilt under a new name. Its former Node must be deleted before it is inspected again. */
  | { formerNode: string };

export function identityActivities(engine: Engine) {
  const { cluster } = engine;

  /** Throws if a Node of that name is another machine's, judged by its annotations or, for a former node, its address. */
  async function assertNameIsFree(host: HostRecord, observed: Observation, identity: NodeIdentity): Promise<void> {
    const [node, id] = [await cluster.kube.of(Nodes).get(identity.nodeName), readHostId(observed)];
    if (!node || belongsTo(node, host) || recordOnNode(node)?.spec.id === id) return;
    if ((observed.manifest ?? hasLostManifest(observed)) && hasAnyAddress(node, identity.addresses)) return;
    const duplicate = await findDuplicate(cluster, host, id, identity.nodeName);
    if (duplicate?.spec.id === id) return;
    if (duplicate) await refuseDuplicateName(cluster, host, duplicate);
    const remedy = 'Rename the host, or delete that Node if its machine has gone.';
    throw new CasementError(
      'NodeNameTaken',
      `${host.spec.address} calls itself ${identity.nodeName}, but another machine's Node has that name. ${remedy}`,
    );
  }

  /** Runs preflight and records who the host is, unless something else must happen first. */
  async function identify(reached: Awaited<ReturnType<typeof connectAndVerify>>, desired: DesiredConfig) {
    const { host, observed, place } = reached;
    const [node, id] = [await cluster.nodes.of(host), readHostId(observed)];
    const reported = preflight({ ...reached, clusterId: desired.facts.id, now: Date.now() });
    // Only the manifest remembers the name under which a renamed computer joined.
    const identity =
      node && hasLostManifest(observed)
        ? buildNodeIdentity(observed.facts, { ...reported, nodeName: node.metadata.name }, place, host.status)
        : reported;
    if (host.spec.id) assertNodeIsAbandoned(host, observed, node);
    await assertNameIsFree(host, observed, identity);
    const hasFormerNode = host.spec.repinned && node && node.metadata.name !== identity.nodeName;
    if (
      hasFormerNode &&
      !node.metadata.deletionTimestamp &&
      !(await findDuplicate(cluster, host, id, identity.nodeName))
    )
      return { formerNode: node.metadata.name };
    const duplicate = await recordIdentity(cluster, host, id, identity.nodeName);
    if (duplicate)
      return duplicate.spec.id === id
        ? moveKnownHost(cluster, duplicate, host, observed)
        : refuseDuplicateName(cluster, host, duplicate);
    return identity;
  }

  async function plan(run: Run, host: HostRecord, observed: Observation): Promise<Inspection> {
    const snapshot = await cluster.snapshotForHost(host);
    const desired = snapshot.desired ?? (await cluster.settings.desiredConfig());
    const { timeouts } = hostSettings(desired.fleet.spec, host);
    return {
      nodeName: displayName(host),
      timeouts,
      ...planRun({ run, host, observed, desired, snapshot }),
    };
  }

  /** Plans a rollback when the desired configuration cannot be read. It needs only the host's ID and manifest. */
  async function planRollback({ step, host }: LockedHost): Promise<Inspection | undefined> {
    if (step.action !== 'upgrade') return undefined;
    const { spec } = await cluster.settings.fleetOrLastValid();
    const { observed } = await connectAndVerify(cluster, host, spec.ssh.retryFor);
    const rollback = planRunWhileFrozen(host, observed, await cluster.snapshotForHost(host));
    return rollback && { nodeName: displayName(host), timeouts: hostSettings(spec, host).timeouts, ...rollback };
  }

  return {
    /** Connects, runs preflight, records what it finds and plans the run. It changes neither the host nor a Node. */
    inspectHost: withHostLock(engine, async (work): Promise<Inspection | Redirect> => {
      const wanted = await cluster.settings.desiredUnlessRollingBack(work.host);
      const rollback = wanted ? undefined : await planRollback(work);
      if (rollback) return rollback;
      const [desired, key] = [wanted ?? (await cluster.settings.desiredConfig()), await cluster.settings.privateKey()];
      const notingClones = async (error: unknown): Promise<never> => {
        if (error instanceof CloneError) await recordCloneConflict(cluster, work.host, error);
        throw error;
      };
      const reached = await connectAndVerify(cluster, work.host, desired.fleet.spec.ssh.retryFor, desired).catch(
        notingClones,
      );
      const { host, observed, place, loggedInWith } = reached;
      const identity = await identify(reached, desired).catch(notingClones);
      if ('movedTo' in identity || 'formerNode' in identity) return identity;

      await cluster.hosts.updateStatus(host.name, {
        ...identity,
        ...inspectedStatus(host, observed, desired, await cluster.nodes.of(host)),
        imageWarning: platformWarning(place),
        // A login with the present key does not finish a rotation, since the old key may still have to be removed.
        key: loggedInWith === key.fingerprint ? (host.status.key ?? loggedInWith) : loggedInWith,
      });
      return plan(work.step, await cluster.hosts.updateSpec(host.name, { repinned: undefined }), observed);
    }),
  };
}
