import { isReady, readyCondition, type Node } from '../../../model/kubernetes/objects.js';
import { timestamp } from '../../programs/kubelet/conditions.js';
import { differences, rolloutAfter } from '../fields.js';
import type { ApiVersion } from '../kinds.js';
import type { Machine, MachineDeployment, MachineSet, PoolCondition, ProviderObject, Report } from '../objects.js';
import { summary } from './replica-status.js';
import { condition, findCondition, readReports, shapedStatus } from './status.js';
import { createdAt } from './world.js';

/** What a deletion is waiting for. */
export interface Deletion {
  reason: string;
  message: string;
  /** When the drain, or the wait for volumes, began. */
  times?: NonNullable<Machine['status']>['deletion'];
}

export interface MachineFacts {
  config: ProviderObject | undefined;
  infrastructure: ProviderObject | undefined;
  set: MachineSet | undefined;
  deployment: MachineDeployment | undefined;
  node: Node | undefined;
  deletion?: Deletion;
}

export function machineStatus(version: ApiVersion, machine: Machine, facts: MachineFacts) {
  const { spec, status: before = {} } = machine;
  const { failureReason, failureMessage, addresses = before.addresses } = facts.infrastructure?.status ?? {};
  const [bootstrapped, provisioned] = [spec.bootstrap.dataSecretName !== undefined, spec.providerID !== undefined];
  const initialization =
    version === 'v1beta1'
      ? { bootstrapReady: bootstrapped, infrastructureReady: provisioned }
      : { initialization: { bootstrapDataSecretCreated: bootstrapped, infrastructureProvisioned: provisioned } };
  const node = nodeFields(version, machine, facts.node);
  const phase = machinePhase({
    Deleting: facts.deletion !== undefined,
    Failed: version === 'v1beta1' && failureMessage !== undefined,
    Running: node.nodeRef !== undefined,
    Provisioned: provisioned,
    Provisioning: bootstrapped,
  });
  const times = facts.deletion?.times;
  const { modern, legacy } = machineConditions(version, machine, facts);
  const reports = { modern: { conditions: modern }, legacy: { conditions: legacy, failureReason, failureMessage } };
  return {
    phase,
    lastUpdated: phase === before.phase ? before.lastUpdated : timestamp(),
    addresses,
    deletion: times ? { ...before.deletion, ...times } : before.deletion,
    ...initialization,
    ...node,
    ...shapedStatus(version, machine, reports),
  };
}

/** Returns the time until the Machine has been ready for `minReadySeconds`. In v1beta1 a Machine has no such field. */
export function availableIn(version: ApiVersion, machine: Machine): number {
  const seconds = machine.spec.minReadySeconds ?? 0;
  const ready = findCondition(readReports(version, machine).modern, 'Ready');
  const since = ready?.status === 'True' ? Date.parse(ready.lastTransitionTime ?? '') : Date.now();
  return since + seconds * 1000 - Date.now();
}

function machinePhase(phases: Record<string, boolean>): string {
  return Object.keys(phases).find((phase) => phases[phase]) ?? 'Pending';
}

function nodeFields(version: ApiVersion, { status }: Machine, node: Node | undefined) {
  if (!node) return { nodeRef: status?.nodeRef, nodeInfo: status?.nodeInfo };
  const { name, uid } = node.metadata;
  const nodeRef = version === 'v1beta1' ? { apiVersion: 'v1', kind: 'Node', name, uid } : { name };
  return { nodeRef, nodeInfo: node.status?.nodeInfo };
}

function machineConditions(version: ApiVersion, machine: Machine, facts: MachineFacts) {
  const { deletion } = facts;
  const bootstrap = condition('BootstrapConfigReady', machine.spec.bootstrap.dataSecretName !== undefined);
  const infrastructure = infrastructureReady(machine, facts);
  const node = nodeReady(machine, facts.node);
  const healthy = { ...node, type: 'NodeHealthy' };
  const present = readReports(version, machine).modern;
  const unmet = [
    ...[bootstrap, infrastructure, healthy].filter(({ status }) => status !== 'True'),
    ...unmetGates(machine, present),
  ];
  const problems = [
    ...(deletion ? [`* Deleting: ${deletion.message}`] : []),
    ...unmet.map(({ type, reason = '', message = reason }) => `* ${type}: ${message}`),
  ];
  const ready = condition('Ready', problems.length === 0, undefined, problems.join('\n'));
  const own = [
    condition('Available', problems.length === 0 && availableIn(version, machine) <= 0),
    ready,
    upToDate(facts),
    bootstrap,
    infrastructure,
    node,
    healthy,
    condition('Deleting', deletion !== undefined, deletion?.reason, deletion?.message),
    condition('Paused', false),
  ];
  const ofOthers = (present.conditions ?? []).filter(({ type }) => !own.some((one) => one.type === type));
  const modern = [...own, ...ofOthers];
  const oldBootstrap = { ...bootstrap, type: 'BootstrapReady' };
  const draining = deletion?.times?.nodeDrainStartTime
    ? [condition('DrainingSucceeded', false, 'Draining', deletion.message)]
    : [];
  // The old condition Ready does not depend on the Node.
  const legacy = [summary([infrastructure, oldBootstrap]), oldBootstrap, infrastructure, healthy, ...draining];
  return { modern, legacy };
}

/** Returns the readiness gates that are not met. Other controllers set those conditions on the Machine. */
function unmetGates({ spec }: Machine, present: Report): PoolCondition[] {
  return (spec.readinessGates ?? []).flatMap(({ conditionType, polarity }) => {
    const found = findCondition(present, conditionType);
    if (!found) return condition(conditionType, false, 'NotYetReported', 'Condition not yet reported');
    return found.status === (polarity === 'Negative' ? 'False' : 'True') ? [] : found;
  });
}

function infrastructureReady({ spec }: Machine, { infrastructure }: MachineFacts): PoolCondition {
  const { kind } = spec.infrastructureRef;
  if (!infrastructure) return condition('InfrastructureReady', false, 'DoesNotExist', `${kind} does not exist`);
  const { status, reason, message } = findCondition(infrastructure.status ?? {}, 'Ready') ?? {};
  if (status === 'True') return condition('InfrastructureReady', true, 'Ready');
  return condition('InfrastructureReady', false, reason ?? 'NotReady', message ?? `${kind} status.ready is false`);
}

function nodeReady({ spec, status }: Machine, node: Node | undefined): PoolCondition {
  if (isReady(node)) return condition('NodeReady', true);
  if (node) return condition('NodeReady', false, 'NodeNotReady', readyCondition(node)?.message);
  if (status?.nodeRef) return condition('NodeReady', false, 'NodeDeleted', `Node ${status.nodeRef.name} is gone`);
  const awaited = spec.providerID
    ? `a Node with spec.providerID ${spec.providerID} to exist`
    : `${spec.infrastructureRef.kind} to report spec.providerID`;
  return condition('NodeReady', false, 'NodeProvisioning', `Waiting for ${awaited}`);
}

function upToDate({ set, deployment }: MachineFacts): PoolCondition {
  if (!set || !deployment) return condition('UpToDate', true);
  const after = rolloutAfter(deployment);
  const reasons = [
    ...differences(set.spec.template.spec, deployment.spec.template.spec),
    ...(after <= Date.now() && createdAt(set) < after ? ['The time to roll out has passed'] : []),
  ];
  return condition('UpToDate', reasons.length === 0, undefined, reasons.map((reason) => `* ${reason}`).join('\n'));
}
