// Both API versions have old and new counters and conditions. v1beta1 nests the new ones, and v1beta2 nests the old
// ones.

import { mergeConditions } from '../../programs/kubelet/conditions.js';
import type { ApiVersion } from '../kinds.js';
import type { PoolCondition, PoolObject, Report, Status } from '../objects.js';

export interface Reports {
  modern: Report;
  legacy: Report;
}

export function condition(type: string, holds: boolean, reason?: string, message?: string): PoolCondition {
  return { type, status: holds ? 'True' : 'False', reason: reason ?? (holds ? type : `Not${type}`), message };
}

export function findCondition({ conditions }: Report, type: string): PoolCondition | undefined {
  return conditions?.find((candidate) => candidate.type === type);
}

export const holds = (report: Report, type: string) => findCondition(report, type)?.status === 'True';

export function readReports(version: ApiVersion, { status = {} }: PoolObject): Reports {
  if (version === 'v1beta1') return { modern: status.v1beta2 ?? {}, legacy: status };
  return { modern: status, legacy: status.deprecated?.v1beta1 ?? {} };
}

/** Converts conditions to the old form, which has a reason and a message only when the condition is not met. */
export function legacyConditions(before: Report | undefined, conditions: PoolCondition[] = []): PoolCondition[] {
  const own = conditions.map((one) =>
    one.status === 'True' ? { type: one.type, status: one.status } : { ...one, severity: 'Warning' },
  );
  return dated(before, own);
}

export function shapedStatus(version: ApiVersion, object: PoolObject, reports: Reports): Status {
  const observedGeneration = object.metadata.generation;
  const before = readReports(version, object);
  const conditions = (reports.modern.conditions ?? []).map((one) => ({
    ...one,
    message: one.message ?? '',
    observedGeneration,
  }));
  const modern = { ...reports.modern, conditions: dated(before.modern, conditions) };
  const legacy = { ...reports.legacy, conditions: legacyConditions(before.legacy, reports.legacy.conditions) };
  if (version === 'v1beta1') return { observedGeneration, ...legacy, v1beta2: modern };
  return { observedGeneration, ...modern, deprecated: { v1beta1: legacy } };
}

/** Returns the status of a paused object, in which only the condition Paused changes. */
export function pausedStatus(version: ApiVersion, object: PoolObject): Status {
  const { modern } = readReports(version, object);
  const paused = { ...condition('Paused', true), message: '', observedGeneration: object.metadata.generation };
  const conditions = mergeConditions(modern.conditions, [paused]).merged;
  return { ...object.status, ...(version === 'v1beta1' ? { v1beta2: { ...modern, conditions } } : { conditions }) };
}

function dated(before: Report | undefined, conditions: PoolCondition[]): PoolCondition[] {
  const kept = before?.conditions?.filter(({ type }) => conditions.some((one) => one.type === type));
  return mergeConditions(kept, conditions).merged;
}
