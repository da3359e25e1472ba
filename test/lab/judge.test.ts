import assert from 'node:assert/strict';
import { NodeTally, PodTally } from '../../lab/judges/judge.js';
import type { Node, Pod } from '../../model/kubernetes/objects.js';

const conditions = (status: string) => ({ conditions: [{ type: 'Ready', status }] });
const serving = (name: string): Node => ({ metadata: { name, uid: name }, status: conditions('True') });
const cordoned = (name: string): Node => ({ ...serving(name), spec: { unschedulable: true } });
const silent = (name: string): Node => ({ ...serving(name), status: conditions('Unknown') });
const joining = (name: string): Node => ({
  ...serving(name),
  spec: { taints: [{ key: 'casement.dev/joining', effect: 'NoSchedule' }] },
});

function tallied(...moments: Node[][]): NodeTally {
  const tally = new NodeTally();
  for (const nodes of moments) tally.observe(nodes);
  return tally;
}

describe("the lab's judge", () => {
  it('counts cordoned and silent nodes together', () => {
    const tally = tallied([serving('a'), serving('b')], [cordoned('a'), silent('b')], [serving('a'), serving('b')]);
    assert.deepEqual(tally.worst, ['a', 'b']);
  });

  it('does not count a node before it has served', () => {
    assert.deepEqual(tallied([silent('a'), joining('b')], [cordoned('a'), cordoned('b')]).worst, []);
  });

  it('stops counting a deleted node, and does not count its namesake', () => {
    const namesake = { ...cordoned('a'), metadata: { name: 'a', uid: 'new' } };
    const tally = tallied([serving('a'), serving('b')], [cordoned('a'), serving('b')], [namesake, cordoned('b')]);
    assert.deepEqual([tally.worst, tally.outages], [['a'], ['a', 'b']]);
  });

  it('counts ready pods from when the budget is first met, and not those that are ending', () => {
    const ready: Pod = { metadata: { name: 'p' }, status: conditions('True') };
    const ending: Pod = { ...ready, metadata: { name: 'p', deletionTimestamp: '2026-01-01T00:00:00Z' } };
    const tally = new PodTally(2);
    const fewest = [[], [ready, ready], [ready, ending], [ready, ready]].map((pods) => {
      tally.observe(pods);
      return tally.fewest;
    });
    assert.deepEqual(fewest, [undefined, 2, 1, 1]);
  });
});
