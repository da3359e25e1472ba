import type { Condition } from '../../../model/kubernetes/objects.js';

export const timestamp = () => new Date().toISOString().replace(/\.[0-9]+Z$/, 'Z');

/** Lays the kubelet's own conditions over those on an object, keeping other writers' and the times of transition. */
export function mergeConditions(present: Condition[] | undefined = [], own: Condition[]) {
  const before = (type: string) => present.find((condition) => condition.type === type);
  const foreign = present.filter(({ type }) => !own.some((condition) => condition.type === type));
  const dated = own.map((condition) => {
    const old = before(condition.type);
    return {
      ...condition,
      lastTransitionTime: old?.status === condition.status ? old.lastTransitionTime : timestamp(),
    };
  });
  return { merged: [...foreign, ...dated], changed: own.some(({ type, status }) => before(type)?.status !== status) };
}
