import assert from 'node:assert/strict';
import { PoolChange } from '../../../../../activities/pools/plan/change.js';
import { planScale } from '../../../../../activities/pools/plan/scale.js';
import { planUpgrade } from '../../../../../activities/pools/plan/upgrade.js';
import type { Pools } from '../../../../../clients/pools/pools.js';
import { guideExample, imageName, poolEntry } from '../../../../../lab/pools/examples.js';
import type { TemplateRevision } from '../../../../../model/pools/cluster-api/objects.js';
import { parsePoolInput } from '../../../../../model/pools/inputs.js';
import { DEFAULT_PROVIDER } from '../../../../../model/pools/providers/index.js';
import { poolWith } from '../../../../support/pool-fixtures.js';

const ref = { pool: 'workers', namespace: 'pools' };

/** Plans a change to the HCS guide's pool, which has two machines on v1.34.1 and four entries. Throws if it is refused. */
async function plan(action: 'scale' | 'upgrade', fields: object): Promise<void> {
  const pool = poolWith({ a: {}, b: {} });
  const [configPool, template, bootstrap] = guideExample({ replicas: 2, entries: 4 });
  const controlPlane = { cluster: pool.cluster, serverVersion: 'v1.34.3' };
  const pools = {
    get: () => pool,
    assertServed: () => undefined,
    nodes: () => [],
    machineResources: (_ref: unknown, { revision }: { revision: TemplateRevision }) => {
      const exists = revision.infrastructure.name === pool.revision.infrastructure.name;
      const objects = { template: exists ? template : undefined, bootstrap, configPool };
      return { revision, provider: DEFAULT_PROVIDER, ...objects, controlPlane };
    },
    management: { get: () => undefined, of: () => ({ list: () => [] }) },
  };
  const change = new PoolChange(pools as unknown as Pools, ref);
  const input = { ...ref, ...fields };
  if (action === 'scale') await planScale(change, parsePoolInput(action, input));
  else await planUpgrade(change, parsePoolInput(action, input));
  change.throwIfRefused();
}

const onVersion = (version: string) => ({ kubernetesVersion: version, image: imageName(version) });

describe("the plan of a pool's change", () => {
  it('accepts a scale within the entries, and a later version with its image', async () => {
    await plan('scale', { replicas: 4 });
    await plan('upgrade', onVersion('v1.34.3'));
  });

  it('refuses replicas that are not a number', () =>
    assert.rejects(plan('scale', { replicas: 'three' }), {
      reason: 'InvalidInput',
      message: /replicas: must be a whole number/,
    }));

  it('refuses an entry whose address is in use', () => {
    const taken = { hostname: 'extra', networks: [{ ipAddress: poolEntry('workers', 2).networks[0]?.ipAddress }] };
    return assert.rejects(plan('scale', { replicas: 5, entries: [taken] }), /address .* is already used/);
  });

  it('refuses to remove a machine that the pool does not have', () =>
    assert.rejects(plan('scale', { machines: ['nobody'] }), { reason: 'UnknownMachine' }));

  it('refuses an older version without consent', async () => {
    await assert.rejects(plan('upgrade', onVersion('v1.34.0')), { reason: 'DowngradeNeedsConsent' });
    await plan('upgrade', { ...onVersion('v1.34.0'), allowDowngrade: true });
  });

  it('refuses a new version on the old image', () =>
    assert.rejects(plan('upgrade', { kubernetesVersion: 'v1.34.3' }), /Name the new one with --image/));
});
