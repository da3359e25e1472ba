import assert from 'node:assert/strict';
import { disownCordonPatch, uncordonPatch } from '../../../../model/kubernetes/node.js';

describe('a cordon whose annotation is deleted', () => {
  const kubelet = { manager: 'kubelet', fieldsV1: { 'f:metadata': { 'f:labels': {} } } };
  const setBy = (...managers: string[]) => ({
    metadata: {
      name: 'win-1',
      managedFields: [
        kubelet,
        ...managers.map((manager) => ({ manager, fieldsV1: { 'f:spec': { 'f:unschedulable': {} } } })),
      ],
    },
    spec: { unschedulable: true },
  });

  it('is lifted if Casement alone set it', () => {
    assert.deepEqual(uncordonPatch(setBy('casement-cordon'), 'own')?.spec, { unschedulable: null });
  });

  it('stays if an operator set it too, if an earlier version left it to one, or if nobody is recorded', () => {
    for (const managers of [['kubectl'], ['casement-cordon', 'gitops'], ['casement'], []])
      assert.equal(uncordonPatch(setBy(...managers), 'own'), undefined, managers.join());
  });

  it("is no longer Casement's after a drain by hand", () => {
    assert.deepEqual(disownCordonPatch(setBy('casement-cordon'))?.metadata?.managedFields, [kubelet]);
  });
});
