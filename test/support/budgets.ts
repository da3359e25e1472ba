import { PodDisruptionBudgets, Pods } from '../../clients/kube/resources.js';
import { budget, podSpec } from './engine.js';
import { apply, eventually, type Lab } from './lab.js';

/**
 * A budget that allows no disruption for now, since it waits for one more pod that never starts. A drain cordons the
 * node and waits for it, whereas it does not begin against a budget that needs every pod. Gives the function that lifts it.
 */
export async function spentBudget(lab: Lab, app: string, minAvailable = 1): Promise<() => Promise<unknown>> {
  const [pods, budgets] = [lab.kube.of(Pods, 'default'), lab.kube.of(PodDisruptionBudgets, 'default')];
  const spare = { name: `${app}-spare`, labels: { app } };
  await pods.create({ metadata: spare, spec: podSpec({ schedulerName: 'none' }) });
  const rule = budget(app, app);
  await apply(lab.kube, [{ ...rule, spec: { ...rule.spec, minAvailable } }]);
  await eventually('the budget has counted its pods', async () => (await budgets.get(app))?.status?.expectedPods);
  return () => Promise.all([budgets.delete(app), pods.delete(spare.name)]);
}
