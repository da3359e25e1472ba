import assert from 'node:assert/strict';
import { ApplicationFailure } from '@temporalio/activity';
import { hostActivities } from '../../../../activities/host/apply.js';
import { removalActivities } from '../../../../activities/host/remove.js';
import { restartActivities } from '../../../../activities/host/restart.js';
import { errorMessage } from '../../../../model/util/errors.js';
import { joinedHost, nodeFor } from '../../../support/fixtures.js';
import { mockedEngine } from '../../../support/mocked-engine.js';

const HOST = joinedHost(1);
const TARGET = { fingerprint: HOST.status.target, resources: [] } as never;
const DRAINED = nodeFor(HOST, { unschedulable: true });
const STOPPED = 'The services were stopped';

function unmarkedNode(ready: string, address: string) {
  const { status } = nodeFor(HOST, { ready });
  return { metadata: { name: 'win-1' }, status: { ...status, addresses: [{ type: 'InternalIP', address }] } };
}

const DISRUPTIONS = {
  switchHost: (engine, step) => hostActivities(engine).switchHost(step, TARGET),
  bootstrapNode: (engine, step) => hostActivities(engine).bootstrapNode(step, TARGET),
  requestReboot: (engine, step) => restartActivities(engine).requestReboot(step, {} as never),
  cleanHost: (engine, step) => removalActivities(engine).cleanHost(step),
};

for (const [name, disrupt] of Object.entries(DISRUPTIONS)) {
  describe(`${name}, which stops a node's services`, () => {
    /** Returns the reason of the refusal, or `STOPPED` if the activity has gone on to use the machine. */
    function outcome(grant: string, world: object) {
      const stop = () => Promise.reject(new Error(STOPPED));
      const windows = { targets: stop, requestReboot: stop, removeFilesAndNetworks: stop };
      const { engine, call } = mockedEngine(HOST, { windows, ...world });
      return call((step) => disrupt(engine, { ...step, grant }), 'provision').catch((error: unknown) =>
        error instanceof ApplicationFailure ? error.type : errorMessage(error),
      );
    }

    it('goes ahead on a drained node that holds a slot', async () => {
      assert.equal(await outcome('slot', { node: DRAINED, slotHolders: [HOST.name] }), STOPPED);
    });

    it('refuses a drained node whose slot has gone to another host', async () => {
      assert.equal(await outcome('slot', { node: DRAINED, slotHolders: ['127.0.0.2'] }), 'SlotLost');
    });

    it('refuses a node that holds a slot and is not cordoned', async () => {
      assert.equal(await outcome('slot', { slotHolders: [HOST.name] }), 'NotDrained');
    });

    it('needs no slot for a node that is down, but does once it is back', async () => {
      assert.equal(await outcome('down', { node: nodeFor(HOST, { ready: 'False', unschedulable: true }) }), STOPPED);
      assert.equal(await outcome('down', { node: DRAINED }), 'SlotLost');
    });

    it("refuses while a Node without the host's marks is Ready at its address", async () => {
      const beside = (ready, address) => outcome('down', { node: undefined, namesake: unmarkedNode(ready, address) });
      assert.equal(await beside('True', HOST.spec.address), 'NodeNameTaken');
      assert.equal(await beside('False', HOST.spec.address), STOPPED);
      assert.equal(await beside('True', '127.0.0.9'), STOPPED);
    });
  });
}

describe('a removal beside a Ready Node of the same name that shows neither marks nor address of the host', () => {
  function reach(running: boolean) {
    const observed = {
      manifest: { hostId: HOST.spec.id, cluster: { id: 'cluster-uid' }, committed: TARGET },
      facts: { machineId: HOST.spec.id, hostname: 'win-1', services: [], addresses: [] },
      states: [{ key: 'service:kubelet', running }],
    };
    const world = { node: undefined, namesake: unmarkedNode('True', '127.0.0.9') };
    const { engine, call } = mockedEngine(HOST, { ...world, windows: { inspect: () => Promise.resolve(observed) } });
    return call(removalActivities(engine).reachHost, 'deconfigure');
  }

  it("is refused while the host's kubelet runs", () => assert.rejects(reach(true), { type: 'NodeNameTaken' }));

  it("goes on when the host's kubelet is stopped", async () => assert.equal(await reach(false), true));
});
