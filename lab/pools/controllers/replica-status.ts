// The status of MachineSets and MachineDeployments. A deployment adds up its sets' counters, so it lags behind them.

import { rollingUpdateBounds, selectorText } from '../fields.js';
import type { ApiVersion } from '../kinds.js';
import type { Machine, MachineDeployment, MachineSet, PoolCondition, Report } from '../objects.js';
import { sum } from './rollout.js';
import { condition, findCondition, holds, readReports, shapedStatus } from './status.js';

function machineConditions(version: ApiVersion, machines: Machine[], wanted: number, waitReason: string) {
  const failing = (type: string) =>
    machines.flatMap((machine) => {
      const found = findCondition(readReports(version, machine).modern, type);
      return found?.status === 'False' ? [`* Machine ${machine.metadata.name}: ${found.message ?? ''}`] : [];
    });
  const all = (type: string, lines = failing(type)) =>
    condition(`Machines${type}`, lines.length === 0, lines.length === 0 ? type : `Not${type}`, lines.join('\n'));
  const scaling = (type: string, active: boolean, why = '') => {
    const message = `Scaling from ${machines.length} to ${wanted} replicas${why && ` is blocked because: ${why}`}`;
    return condition(type, active, undefined, active ? message : '');
  };
  return [
    all('Ready'),
    all('UpToDate'),
    scaling('ScalingUp', machines.length < wanted, waitReason),
    scaling('ScalingDown', machines.length > wanted),
    ...['Remediating', 'Deleting', 'Paused'].map((type) => condition(type, false)),
  ];
}

/** Returns the milliseconds that remain for each Node that has not yet been Ready for `minReadySeconds`. */
export function settlingTimes(version: ApiVersion, { spec }: MachineSet, machines: Machine[]): number[] {
  const leastMs = (spec.minReadySeconds ?? spec.template.spec.minReadySeconds ?? 0) * 1000;
  return machines
    .flatMap((machine) => findCondition(readReports(version, machine).modern, 'NodeReady') ?? [])
    .filter(({ status }) => status === 'True')
    .map(({ lastTransitionTime = '' }) => Date.parse(lastTransitionTime) + leastMs - Date.now())
    .filter((ms) => ms > 0);
}

/** Builds a MachineSet's status. `waitReason` says why it cannot create a Machine. */
export function setStatus(version: ApiVersion, set: MachineSet, machines: Machine[], waitReason: string) {
  const count = (...types: string[]) =>
    machines.filter((machine) => types.every((type) => holds(readReports(version, machine).modern, type))).length;
  const { replicas, selector } = set.spec;
  const modern = {
    readyReplicas: count('Ready'),
    availableReplicas: count('Available'),
    upToDateReplicas: count('UpToDate'),
    conditions: machineConditions(version, machines, replicas, waitReason),
  };
  // The old counters go by the Node alone, so a Machine that is being drained still counts.
  const ready = count('NodeReady');
  const created = condition('MachinesCreated', !waitReason, 'PreflightCheckFailed', waitReason);
  const resized = condition(
    'Resized',
    machines.length === replicas,
    machines.length < replicas ? 'ScalingUp' : 'ScalingDown',
  );
  const machinesReady = condition('MachinesReady', ready === machines.length);
  const legacy = {
    fullyLabeledReplicas: machines.length,
    readyReplicas: ready,
    availableReplicas: ready - settlingTimes(version, set, machines).length,
    conditions: [summary([created, resized, machinesReady]), created, resized, machinesReady],
  };
  const common = { replicas: machines.length, selector: selectorText(selector) };
  return { ...common, ...shapedStatus(version, set, { modern, legacy }) };
}

/** Returns the condition Ready, which repeats the first condition that is not met. */
export function summary(conditions: PoolCondition[]): PoolCondition {
  return { ...(conditions.find(({ status }) => status !== 'True') ?? condition('Ready', true)), type: 'Ready' };
}

interface Members {
  old: MachineSet[];
  current: MachineSet | undefined;
  machines: Machine[];
  /** Names the templates that do not exist. */
  missing: string;
}

export function deploymentStatus(version: ApiVersion, deployment: MachineDeployment, members: Members) {
  const { current, machines, missing } = members;
  const sets = [...members.old, current ?? []].flat();
  const total = (kind: 'modern' | 'legacy', counter: Extract<keyof Report, `${string}Replicas`>) =>
    sum(sets, (set) => readReports(version, set)[kind][counter]);
  const counted = (kind: 'modern' | 'legacy') => ({
    readyReplicas: total(kind, 'readyReplicas'),
    availableReplicas: total(kind, 'availableReplicas'),
  });
  const needed = deployment.spec.replicas - rollingUpdateBounds(deployment).unavailable;
  const availability = ({ availableReplicas: count }: { availableReplicas: number }) =>
    condition(
      'Available',
      count >= needed,
      undefined,
      count >= needed ? '' : `${count} available replicas, at least ${needed} required`,
    );

  const conditions = machineConditions(version, machines, deployment.spec.replicas, missing);
  const rollingOut = condition('RollingOut', !holds({ conditions }, 'MachinesUpToDate'));
  const modern = {
    ...counted('modern'),
    upToDateReplicas: total('modern', 'upToDateReplicas'),
    conditions: [availability(counted('modern')), rollingOut, ...conditions],
  };
  const old = counted('legacy');
  const unavailable = sum(sets, ({ spec }) => spec.replicas) - old.availableReplicas;
  const setReady = current && findCondition(readReports(version, current).legacy, 'Ready');
  const mirrored = condition('MachineSetReady', setReady?.status === 'True', setReady?.reason, setReady?.message);
  const legacy = {
    ...old,
    updatedReplicas: current?.status?.replicas ?? 0,
    unavailableReplicas: Math.max(0, unavailable),
    conditions: [summary([availability(old)]), availability(old), mirrored],
  };
  const replicas = sum(sets, ({ status }) => status?.replicas);
  const phase = deploymentPhase((version === 'v1beta1' ? old.readyReplicas : replicas) - deployment.spec.replicas);
  const common = { replicas, phase, selector: selectorText(deployment.spec.selector) };
  return { ...common, ...shapedStatus(version, deployment, { modern, legacy }) };
}

function deploymentPhase(surplus: number): string {
  if (surplus === 0) return 'Running';
  return surplus < 0 ? 'ScalingUp' : 'ScalingDown';
}
