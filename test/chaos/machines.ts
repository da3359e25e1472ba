// OpenShift's Windows Machines in a chaos run. They share every rollout, and are replaced now and then.

import assert from 'node:assert/strict';
import type { LabOptions } from '../../lab/lab.js';
import { hostOfMachine } from '../../lab/openshift/machines.js';
import type { Lab, LabHost } from '../support/lab.js';
import { createMachineSet, listMachines, untilProvisioned } from '../support/openshift.js';
import { temporalClient } from '../support/temporal.js';

const SET = 'winworker';
const REPLICAS = 1;

export const MACHINES_LAB: Pick<LabOptions, 'distribution' | 'platform'> = {
  distribution: 'openshift',
  platform: 'nutanix',
};

export async function startMachines(lab: Lab) {
  const profile = { containersInstalled: true };
  await untilProvisioned(lab, await createMachineSet(lab, { name: SET, replicas: REPLICAS, profile }), REPLICAS);
  return {
    /** Throws unless the set is whole. */
    async hosts(): Promise<LabHost[]> {
      const machines = await listMachines(lab, SET);
      const hosts = machines.flatMap((machine) =>
        machine.metadata.deletionTimestamp ? [] : (hostOfMachine(lab, machine) ?? []),
      );
      assert.deepEqual([machines.length, hosts.length], [REPLICAS, REPLICAS], 'the MachineSet is not whole');
      return hosts;
    },

    /** Only starts the run, which the engine may rightly refuse. */
    async replace(): Promise<string> {
      const host = (await listMachines(lab, SET))[0]?.metadata.name;
      const workflowId = `lab/${host}/replace/${Date.now()}`;
      await temporalClient(lab).workflow.start('replaceMachine', {
        workflowId,
        taskQueue: 'casement-lab',
        args: [{ host }],
      });
      return String(host);
    },
  };
}
