// Why a machine does not serve, in its provider's own words where there are any.

import { isCordoned } from '../kubernetes/node.js';
import { isReady, readyCondition, type Condition, type Node } from '../kubernetes/objects.js';
import { conditionOf } from './availability.js';
import type { Conditioned } from './cluster-api.js';
import { listAt, textAt } from './fields.js';
import { runsOtherVersion, type Member, type Pool } from './pool.js';
import { hidePasswords } from './providers/passwords.js';

const MOST_CHARS = 400;

/** For these, True is the news. */
const ABNORMAL = ['Deleting', 'Paused', 'ScalingUp', 'ScalingDown', 'Remediating', 'Updating', 'RollingOut'];
/** These repeat others, or tell of no fault. */
const SUMMARIES = ['Available', 'UpToDate', 'MachinesUpToDate', 'MachinesReady'];

const oneLine = (text: string) => text.replace(/\s+/g, ' ').trim().replace(/\.$/, '').slice(0, MOST_CHARS);

/** The objects whose password a message may quote: Cluster API relays the provider's words on its own objects. */
const sourcesOf = ({ server, template }: Member): unknown[] => [server, template];

const quote = (message: string, sources: unknown[]) => oneLine(hidePasswords(message, ...sources));

/** v1beta1 keeps the newer conditions beside its own. */
function complaintsOf(object: Conditioned | undefined, sources: unknown[]): string[] {
  const conditions = [...listAt(object, 'status.conditions'), ...listAt(object, 'status.v1beta2.conditions')];
  const said = (conditions as Condition[])
    .filter(({ type, status }) => !SUMMARIES.includes(type) && (status === 'True') === ABNORMAL.includes(type))
    .sort((a, b) => Number(a.type === 'Ready') - Number(b.type === 'Ready'))
    .flatMap(({ message }) => (message ? quote(message, sources) : []));
  return [...new Set(said)];
}

/** The provider has given up on the machine. */
export function failureOf(member: Member): string | undefined {
  const [message] = [member.server, member.machine].flatMap(
    (object) =>
      textAt(object, 'status.failureMessage') ?? textAt(object, 'status.deprecated.v1beta1.failureMessage') ?? [],
  );
  return message && quote(message, sourcesOf(member));
}

function unavailabilityOf(member: Member): string {
  const ready = conditionOf(member.machine, 'Ready');
  if (ready?.status !== 'True' && ready?.message) return quote(ready.message, sourcesOf(member));
  return 'Cluster API has yet to say so, or minReadySeconds has not passed';
}

function troubleOfNode(member: Member, node: Node): string | undefined {
  const { machine, isAvailable, works } = member;
  const its = `its Node ${node.metadata.name}`;
  if (!isReady(node))
    return `${its} is not Ready: ${oneLine(readyCondition(node)?.message ?? 'it has not reported yet')}`;
  if (runsOtherVersion(machine, node)) {
    return `${its} runs ${node.status?.nodeInfo?.kubeletVersion ?? ''}, and the deployment asks for ${machine.spec.version ?? ''}`;
  }
  if (!isAvailable) return `${its} is Ready, but the machine is not available: ${unavailabilityOf(member)}`;
  if (!works) return `${its} is Ready, but not yet initialised`;
  return isCordoned(node) ? `${its} is cordoned` : undefined;
}

function troubleWithoutNode(member: Member): string {
  const { machine, server } = member;
  const [fromProvider] = complaintsOf(server, sourcesOf(member));
  if (fromProvider) return `${server?.kind ?? 'the provider'} says: ${fromProvider}`;
  if (machine.status?.nodeRef) return `its Node ${machine.status.nodeRef.name} is not in this cluster`;
  const [fromMachine] = complaintsOf(machine, sourcesOf(member));
  const state = machine.spec.providerID
    ? 'its server runs, but no Node has joined (check that the image has this Kubernetes version, and the network)'
    : 'the provider has made no server yet';
  return fromMachine ? `${state}; Cluster API says: ${fromMachine}` : state;
}

/** `undefined` for a machine that serves. */
export function troubleOf(member: Member): string | undefined {
  if (member.isDeleting) {
    const deleting = conditionOf(member.machine, 'Deleting')?.message;
    const why = deleting
      ? quote(deleting, sourcesOf(member))
      : [member.server, member.machine].flatMap((object) => complaintsOf(object, sourcesOf(member)))[0];
    return why ? `it is being deleted: ${why}` : 'it is being deleted';
  }
  const failure = member.works ? undefined : failureOf(member);
  if (failure) return `the provider has given up: ${failure}`;
  return member.node ? troubleOfNode(member, member.node) : troubleWithoutNode(member);
}

export function describeTroubles(members: Member[]): string {
  const shown = members.slice(0, 3).map((member) => `${member.name} (${troubleOf(member) ?? 'it serves'})`);
  return shown.join(', ') + (members.length > shown.length ? ` and ${members.length - shown.length} more` : '');
}

/** Why Cluster API has not made a machine that it owes. */
export function shortfallOf({ currentSet, deployment, template, members }: Pool): string {
  const said = complaintsOf(currentSet ?? deployment, [template, ...members.flatMap(sourcesOf)]).slice(0, 2);
  return `Cluster API to make a Machine${said.length > 0 ? ` (${said.join('; ')})` : ''}`;
}
