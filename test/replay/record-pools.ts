// Records a pool's life:  npm run build && npx tsx test/replay/record-pools.ts

import { Secrets } from '../../clients/kube/resources.js';
import { CLUSTER } from '../../lab/names.js';
import { poolWorkflowId } from '../../model/pools/names.js';
import { deployWorkload, eventually, readyPods, workload } from '../support/lab.js';
import { startPool, untilSays } from '../support/pool-runs.js';
import { guideExample, imageOf, POOL_NAMESPACE, poolEntry } from '../support/pools.js';
import { record } from './recorder.js';

await record({ hosts: 0, pools: {} }, async (lab, client, { keep, openRun, runs }) => {
  const ref = { pool: 'workers', namespace: POOL_NAMESPACE };
  const start = (type: string, input = {}) => startPool(client, type, { ...ref, ...input });

  const file = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: guideExample({ replicas: 1 }) });
  await lab.kube.of(Secrets, 'casement').create({ metadata: { name: 'workers' }, stringData: { file } });
  await keep('pool-apply', await startPool(client, 'applyPool', { secret: 'workers' }), 'done');
  await keep('pool-scale-refused', await start('scalePool', { replicas: 2 }), 'TooFewEntries');
  await keep('pool-scale-up', await start('scalePool', { replicas: 2, entries: [poolEntry('workers', 2)] }), 'done');
  await keep('pool-upgrade-planned', await start('upgradePool', { flavor: 'large', dryRun: true }), 'planned');

  await keep(
    'pool-upgrade-halted',
    await start('upgradePool', { image: imageOf('v1.33.0'), timeout: '3s' }),
    'ReplacementMissing',
  );
  const tending = await openRun(poolWorkflowId(CLUSTER, ref, 'tend'));
  await untilSays(tending, 'Waiting for');
  const inspecting = await start('inspectPool');
  await inspecting.result();
  runs.set('pool-inspect', inspecting);
  await keep('pool-rollback', await start('rollbackPool'), 'done');
  await keep('pool-tend-displaced', tending, 'CancelledFailure');

  await keep('pool-pause', await start('pausePool'), 'paused');
  const paused = await start('upgradePool', { flavor: 'large' });
  await untilSays(paused, 'is paused');
  await keep('pool-resume-of-an-open-run', await start('resumePool'), 'resumed');
  await keep('pool-upgrade-after-a-pause', paused, 'done');

  const pinned = workload({ name: 'pinned', replicas: 2, minAvailable: 2 });
  await deployWorkload(lab, pinned, 'linux');
  await eventually('its pods are ready', async () => (await readyPods(lab, pinned)).length === 2);
  await keep('pool-scale-blocked', await start('scalePool', { replicas: 0, drain: { timeout: '2s' } }), 'DrainBlocked');
  await keep('pool-resume-scale-down', await start('resumePool', { drain: { ignoreBudgets: true } }), 'done');
});
