// First contact: who a host is, and whether it can be a node.

import { Nodes } from '../../clients/kube/resources.js';
import { milliseconds } from '../../model/api/duration.js';
import { displayName, type HostRecord, type HostStatus } from '../../model/api/host.js';
import { isUnverified, mayLackCredentials } from '../../model/api/operation.js';
import { identityOf, preflight, type NodeIdentity } from '../../model/checks/preflight.js';
import { NODE_MANAGER_SERVICE } from '../../model/contract/names.js';
import type { Run } from '../../model/contract/progress.js';
import { hostIdOf, type Observation } from '../../model/desired-state/observation.js';
import { planChanges, previewChanges } from '../../model/desired-state/plan.js';
import { summaryOf, type TargetSummary } from '../../model/desired-state/resources.js';
import { changedMachineId, CloneError } from '../../model/identity/clones.js';
import { assertNodeIsAbandoned, hasLostManifest } from '../../model/identity/same-machine.js';
import { belongsTo, hasAddressOf, recordOnNode } from '../../model/kubernetes/node.js';
import { isReady, type Node } from '../../model/kubernetes/objects.js';
import { platformWarning } from '../../model/platforms/platforms.js';
import {
  desiredOf,
  hasJoined,
  hasLooseEnds,
  hasSettings,
  isUpToDate,
  nodeOf,
  type FleetView,
  type Goal,
} from '../../model/reconcile/fleet-config.js';
import { causedHalt } from '../../model/reconcile/next-step.js';
import { chooseCourse, type Course } from '../../model/reconcile/revision-decision.js';
import { isKeyDue, KEY_CHANGE } from '../../model/reconcile/ssh-keys.js';
import { isKeyChangeDue, isServiceSuperseded, mayApplyLayer, settingsAreDue } from '../../model/rollout/first-host.js';
import { mayGoBack, refusalFor } from '../../model/rollout/gates.js';
import { CasementError } from '../../model/util/errors.js';
import { listSome } from '../../model/util/text.js';
import { beginProbation } from '../../model/verification/probation.js';
import { withHostLock } from '../locking/host-lock.js';
import { activity, cancellation } from '../shared/activity.js';
import type { Engine } from '../shared/engine.js';
import { onHost } from './connect.js';
import { contact } from './contact.js';
import { findRival, moveOnto, noteClone, refuseNamesake, takeIdentity } from './duplicates.js';

export interface Inspection {
  nodeName: string;
  course: Course;
  /** A Node from before may still have pods, even if the host must join afresh. */
  hasNode: boolean;
  /** Its Node is not Ready. */
  isDown: boolean;
  committed: TargetSummary | null;
  /** What it goes back to if a change fails: the last state that has passed. */
  fallback?: TargetSummary;
  /** Its probation is not over, and comes before anything else. */
  isOnProbation: boolean;
  timeouts: Timeouts;
  /** Set when the settings that need no restart are to be applied now. It names what differs, if anything does. */
  settings?: { changes?: string; isNew?: boolean };
  /** Nothing on it is half done, so the run may be left off while it stages. */
  mayYield?: boolean;
  /** It may have one from an earlier run. */
  hasSlot?: boolean;
}

export interface Timeouts {
  readyMs: number;
  rebootMs: number;
  settleMs: number;
}

/** The host's own word outranks its record, which may be rebuilt or come from a backup. */
function verifiedState({ status }: HostRecord, { manifest }: Observation): HostStatus {
  const { fingerprint, release, kubernetesVersion, containerdVersion } = manifest?.committed ?? {};
  const wasCutOff = mayLackCredentials({ status });
  return { target: wasCutOff ? undefined : fingerprint, release, kubernetesVersion, containerdVersion };
}

/** The host keeps its previous state until its probation ends, so a rebuilt record gets both back. */
function lostProbation({ status }: HostRecord, { manifest, facts }: Observation, goal: Goal, node?: Node): HostStatus {
  if (!manifest?.previous) return {};
  return {
    ...(!status.previousTarget && { previousTarget: manifest.previous.fingerprint }),
    ...(!status.operation && { operation: beginProbation(goal.fleet.spec, node, Date.parse(facts.now), Date.now()) }),
  };
}

const hasNodeManagerService = ({ facts }: Observation) =>
  facts.services.some(({ name }) => name === NODE_MANAGER_SERVICE) || undefined;

const hasOldKey = (observed: Observation) => (observed.hasOldKey ? true : undefined);

function dueSettings(run: Run, host: HostRecord, observed: Observation, view: FleetView): Inspection['settings'] {
  const key = isKeyChangeDue(run, host, view) ? [KEY_CHANGE] : [];
  if (!view.goal || !mayApplyLayer(run, host, view))
    return key.length > 0 ? { changes: KEY_CHANGE, isNew: true } : undefined;
  const changes = [...previewChanges(view.goal.live, observed).map(({ summary }) => summary), ...key];
  if (isServiceSuperseded(host, view)) changes.push(`remove service ${NODE_MANAGER_SERVICE}`);
  const isDue = settingsAreDue(run, host, view);
  if (changes.length > 0) return { changes: listSome(changes), isNew: isDue };
  return isDue ? {} : undefined;
}

/** A host that the rollout refuses to advance is judged by the state that it has. */
function hasNoDrift(host: HostRecord, goal: Goal, observed: Observation): boolean {
  const committed = observed.manifest?.committed;
  if (!committed || committed.fingerprint !== host.status.target || hostIdOf(observed) !== host.spec.id) return false;
  const changes = isUpToDate(host, goal)
    ? previewChanges(desiredOf(goal, host), observed)
    : planChanges(committed, observed);
  const isKnown =
    changedMachineId(observed) === host.status.machineId &&
    hasNodeManagerService(observed) === host.status.hasNodeManagerService &&
    hasOldKey(observed) === host.status.hasOldKey;
  return isKnown && changes.length + previewChanges(goal.live, observed).length === 0;
}

function isAtRest(run: Run, host: HostRecord, node: Node, goal: Goal): boolean {
  const stays = !run.byHand && !isUpToDate(host, goal) && refusalFor(host, node, goal) !== undefined;
  const hasFailed = host.status.lastFailure && !(stays && causedHalt(host, goal));
  return (stays || isUpToDate(host, goal)) && hasSettings(host, goal) && !hasFailed;
}

export function identityActivities(engine: Engine) {
  const { cluster } = engine;

  /** A Node of that name must be this machine's: by its marks, or by its address if the machine has been that node. */
  async function assertNameIsFree(host: HostRecord, observed: Observation, identity: NodeIdentity): Promise<void> {
    const [node, id] = [await cluster.kube.of(Nodes).get(identity.nodeName), hostIdOf(observed)];
    if (!node || belongsTo(node, host) || recordOnNode(node)?.spec.id === id) return;
    if ((observed.manifest ?? hasLostManifest(observed)) && hasAddressOf(node, identity.addresses)) return;
    const rival = await findRival(cluster, host, id, identity.nodeName);
    if (rival?.spec.id === id) return;
    if (rival) await refuseNamesake(cluster, host, rival);
    const remedy = 'Rename the host, or delete that Node if its machine has gone.';
    throw new CasementError(
      'NodeNameTaken',
      `${host.spec.address} calls itself ${identity.nodeName}, but another machine's Node has that name. ${remedy}`,
    );
  }

  /** Runs preflight, and records who the host is. Gives where its entry went, if the machine has a record already. */
  async function identify(reached: Awaited<ReturnType<typeof contact>>, goal: Goal) {
    const { host, observed, place } = reached;
    const [node, id] = [await cluster.nodes.of(host), hostIdOf(observed)];
    const told = preflight({ ...reached, clusterId: goal.facts.id, now: Date.now() });
    // Only the manifest remembers the name under which a renamed computer joined.
    const identity =
      node && hasLostManifest(observed)
        ? identityOf(observed.facts, { ...told, nodeName: node.metadata.name }, place, host.status)
        : told;
    if (host.spec.id) assertNodeIsAbandoned(host, observed, node);
    await assertNameIsFree(host, observed, identity);
    const rival = await takeIdentity(cluster, host, id, identity.nodeName);
    if (rival)
      return rival.spec.id === id ? moveOnto(cluster, rival, host, observed) : refuseNamesake(cluster, host, rival);
    // A rebuilt machine with a new name leaves its old Node to nobody.
    if (host.spec.repinned && host.status.nodeName !== identity.nodeName) await cluster.nodes.delete(host);
    return identity;
  }

  async function setCourse(run: Run, host: HostRecord, observed: Observation): Promise<Inspection> {
    const view = await cluster.viewOf(host);
    const goal = view.goal ?? (await cluster.settings.goal());
    const node = nodeOf(host, view.nodes);
    const { committed, previous } = observed.manifest ?? {};
    const goesBack = mayGoBack(host, node, goal);
    // The state that it is leaving is no place to return to.
    const fallback = goesBack ? undefined : (previous ?? committed);
    const course = chooseCourse({ run, host, observed, goal, view });
    const { readyTimeout, rebootTimeout, settleFor } = goal.fleet.spec.node;
    const timeouts = {
      readyMs: milliseconds(readyTimeout),
      rebootMs: milliseconds(rebootTimeout),
      settleMs: milliseconds(settleFor),
    };
    const settings = dueSettings(run, host, observed, view);
    const state = { hasNode: node !== undefined, mayYield: course.purpose === 'advance' && !isUnverified(host) };
    return {
      nodeName: displayName(host),
      course,
      isDown: !isReady(node),
      committed: committed ? summaryOf(committed) : null,
      fallback: fallback ? summaryOf(fallback) : undefined,
      isOnProbation: !!previous && course.purpose !== 'rollback' && !isUnverified(host) && !goesBack,
      timeouts,
      settings,
      ...state,
      hasSlot: view.slotHolders.includes(host.name),
    };
  }

  return {
    /** Connects, identifies the host, runs preflight and chooses its target. It changes nothing there. */
    inspectHost: withHostLock(engine, async (work): Promise<Inspection | { movedTo: string }> => {
      const [goal, key] = await Promise.all([cluster.settings.goal(), cluster.settings.privateKey()]);
      const notingClones = async (error: unknown): Promise<never> => {
        if (error instanceof CloneError) await noteClone(cluster, work.host, error);
        throw error;
      };
      const reached = await contact(cluster, work.host, goal.fleet.spec.ssh.retryFor, goal).catch(notingClones);
      const { host, observed, place, loggedInWith } = reached;
      const identity = await identify(reached, goal).catch(notingClones);
      if ('movedTo' in identity) return identity;

      await cluster.hosts.updateStatus(host.name, {
        ...identity,
        machineId: changedMachineId(observed),
        conflictsWith: undefined,
        ...verifiedState(host, observed),
        ...lostProbation(host, observed, goal, await cluster.nodes.of(host)),
        hasNodeManagerService: hasNodeManagerService(observed),
        imageWarning: platformWarning(place),
        // That the present key works does not yet mean that the one before it has been dealt with.
        key: loggedInWith === key.fingerprint ? (host.status.key ?? loggedInWith) : loggedInWith,
        hasOldKey: hasOldKey(observed),
      });
      return setCourse(work.step, await cluster.hosts.updateSpec(host.name, { repinned: undefined }), observed);
    }),

    /** Takes no claim and writes nothing. Any doubt is `false`, which leaves the reporting to a claimed run. */
    isConverged: activity(async (run: Run): Promise<boolean> => {
      const [host, goal] = await Promise.all([cluster.hosts.get(run.host), cluster.settings.goal()]);
      const [node, holders] = await Promise.all([cluster.nodes.of(host), cluster.slots.holders()]);
      if (!hasJoined(host, node) || !isAtRest(run, host, node, goal) || hasLooseEnds(host, node)) return false;
      const keyFingerprint = (await cluster.settings.privateKey()).fingerprint;
      if (holders.includes(host.name) || isKeyDue(host, { keyFingerprint })) return false;
      if (host.status.hasNodeManagerService && isServiceSuperseded(host, await cluster.view('cached'))) return false;
      const observed = await onHost(cluster, host, cancellation(), (windows) => windows.inspect()).catch(
        () => undefined,
      );
      return observed !== undefined && hasNoDrift(host, goal, observed);
    }),
  };
}
