import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { FREE } from '../../support/costs.js';
import {
  driveContents,
  eventsOf,
  fleetStatus,
  onDrive,
  readDrive,
  serviceOn,
  untilIdle,
} from '../../support/engine.js';
import { eventually, patchFleet, untilServing, workerWrites } from '../../support/lab.js';
import { type Fleet } from './fleet.js';

export function auditTests({ lab, hosts, first, changing }: Fleet) {
  it('repairs a node as soon as it turns NotReady, an empty file included', async () => {
    const configuration = readDrive(first(), 'C:\\k\\kubelet.conf');
    first().machine.writeFile('C:\\k\\kubelet.conf', '');
    await first().stopService('containerd');
    await eventually('the kubelet runs', () => serviceOn(first(), 'kubelet')?.state === 'Running');
    await untilIdle(lab);
    await untilServing(lab, hosts);
    assert.equal(readDrive(first(), 'C:\\k\\kubelet.conf'), configuration);
  });

  it('finds a lost file and a deleted task on its timer', async () => {
    rmSync(first().machine.realPath('C:\\k\\casement\\daemon.ps1'));
    first().deleteTask('Casement config daemon');
    const isBack = (host) =>
      onDrive(host, 'C:\\k\\casement\\daemon.ps1') && host.tasks().some(({ name }) => /Casement/.test(name));
    assert.deepEqual(await changing({ auditInterval: '2s' }, isBack), FREE);
  });

  it('changes nothing in a converged fleet, whatever the line endings', async () => {
    for (const path of ['C:\\k\\kubelet.conf', 'C:\\k\\kubelet-ca.crt'])
      first().machine.writeFile(path, readDrive(first(), path).replaceAll('\n', '\r\n'));
    await eventually('it is converged', async () => (await fleetStatus(lab)).reason === 'Converged');
    const unlogged = () => Object.entries(driveContents(first())).filter(([name]) => !name.endsWith('.log'));
    const [since, before] = [Date.now(), unlogged()];
    assert.deepEqual(
      (await first().runTasks()).map(({ exitCode }) => exitCode),
      [0],
    );
    await eventually('three audits have run', () => eventsOf(first(), 'exec', since).length >= 3);
    await patchFleet(lab, { auditInterval: '0s' });
    assert.deepEqual(unlogged(), before);
    assert.deepEqual([...eventsOf(first(), 'service', since), ...eventsOf(first(), 'upload', since)], []);
    assert.deepEqual(
      workerWrites(lab).filter(({ at }) => at >= since),
      [],
    );
  });
}
