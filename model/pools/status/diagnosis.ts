// Explains why a machine is not in service, quoting its provider where possible.

import { readyCondition, type Condition, type KubeObject, type Node } from '../../kubernetes/objects.js';
import { listSome } from '../../util/text.js';
import { findCondition } from '../cluster-api/objects.js';
import { listAt, textAt } from '../fields.js';
import { runsOtherVersion, type Member, type Pool } from '../pool.js';
import { hidePasswords } from '../providers/index.js';

const MAX_MESSAGE_LENGTH = 400;

/** These conditions are worth reporting when they are True. All others are worth reporting when they are not. */
const ABNORMAL = ['Deleting', 'Paused', 'ScalingUp', 'ScalingDown', 'Remediating', 'Updating', 'RollingOut'];
/** These conditions only summarize others, so they are not reported. */
const SUMMARIES = ['Available', 'UpToDate', 'MachinesUpToDate', 'MachinesReady'];

const oneLine = (text: string) => text.replace(/\s+/g, ' ').trim().replace(/\.$/, '').slice(0, MAX_MESSAGE_LENGTH);

/** Cluster API copies the provider's messages to its own objects, so those may quote a password of these too. */
const passwordSources = ({ infraMachine, template }: Member): unknown[] => [infraMachine, template];

const quote = (message: string, sources: unknown[]) => oneLine(hidePasswords(message, ...sources));

/** Returns the messages of abnormal conditions, that of Ready last. v1beta1 has the newer ones in `status.v1beta2`. */
function conditionMessages(object: KubeObject | undefined, sources: unknown[]): string[] {
  const conditions = [...listAt(object, 'status.conditions'), ...listAt(object, 'status.v1beta2.conditions')];
  const messages = (conditions as Condition[])
    .filter(({ type, status }) => !SUMMARIES.includes(type) && (status === 'True') === ABNORMAL.includes(type))
    .sort((a, b) => Number(a.type === 'Ready') - Number(b.type === 'Ready'))
    .flatMap(({ message }) => (message ? quote(message, sources) : []));
  return [...new Set(messages)];
}

/** Returns the message of a terminal failure, which means that the provider has given up on the machine. */
export function terminalFailure(member: Member): string | undefined {
  const [message] = [member.infraMachine, member.machine].flatMap(
    (object) =>
      textAt(object, 'status.failureMessage') ?? textAt(object, 'status.deprecated.v1beta1.failureMessage') ?? [],
  );
  return message && quote(message, passwordSources(member));
}

function whyUnavailable(member: Member): string {
  const ready = findCondition(member.machine, 'Ready');
  if (ready?.status !== 'True' && ready?.message) return quote(ready.message, passwordSources(member));
  return 'Cluster API has not reported it as available, or minReadySeconds has not passed';
}

function diagnoseNode(member: Member, node: Node): string | undefined {
  const { machine, isDown, isAvailable, works, isInService } = member;
  const subject = `its Node ${node.metadata.name}`;
  if (isDown) return `${subject} is not Ready: ${oneLine(readyCondition(node)?.message ?? 'it has not reported yet')}`;
  if (runsOtherVersion(machine, node))
    return `${subject} runs ${node.status?.nodeInfo?.kubeletVersion ?? ''}, and the deployment asks for ${machine.spec.version ?? ''}`;
  if (!isAvailable) return `${subject} is Ready, but the machine is not available: ${whyUnavailable(member)}`;
  if (!works) return `${subject} is Ready, but not yet initialised`;
  return isInService ? undefined : `${subject} is cordoned`;
}

function diagnoseWithoutNode(member: Member): string {
  const { machine, infraMachine } = member;
  const [fromProvider] = conditionMessages(infraMachine, passwordSources(member));
  if (fromProvider) return `${infraMachine?.kind ?? 'the provider'} says: ${fromProvider}`;
  if (machine.status?.nodeRef) return `its Node ${machine.status.nodeRef.name} is not in this cluster`;
  const [fromMachine] = conditionMessages(machine, passwordSources(member));
  const state = machine.spec.providerID
    ? 'its server runs, but no Node has joined (check that the image has this Kubernetes version, and the network)'
    : 'the provider has not created a server yet';
  return fromMachine ? `${state}; Cluster API says: ${fromMachine}` : state;
}

/** Explains why a machine is not in service. Returns `undefined` if it is. */
export function diagnose(member: Member): string | undefined {
  if (member.isDeleting) {
    const sources = passwordSources(member);
    const deleting = findCondition(member.machine, 'Deleting')?.message;
    const [other] = [member.infraMachine, member.machine].flatMap((object) => conditionMessages(object, sources));
    const why = deleting ? quote(deleting, sources) : other;
    return why ? `it is being deleted: ${why}` : 'it is being deleted';
  }
  const failure = member.works ? undefined : terminalFailure(member);
  if (failure) return `the provider has given up: ${failure}`;
  return member.node ? diagnoseNode(member, member.node) : diagnoseWithoutNode(member);
}

/** Names the first three machines, each with the reason why it is not in service. */
export const describeMachines = (members: Member[]) =>
  listSome(members.map((member) => `${member.name} (${diagnose(member) ?? 'it is in service'})`));

/** Describes the wait for a Machine that Cluster API has not created yet, in words that follow "Waiting for". */
export function describeMissingMachine({ currentSet, deployment, template, members }: Pool): string {
  const messages = conditionMessages(currentSet ?? deployment, [template, ...members.flatMap(passwordSources)]);
  return `Cluster API to create a Machine${messages.length > 0 ? ` (${messages.slice(0, 2).join('; ')})` : ''}`;
}
