import assert from 'node:assert/strict';
import { runningProgram } from '../../lab/judges/observe.js';
import { findSite } from '../../lab/programs/listening.js';
import { programFile } from '../../lab/programs/program-file.js';
import { EXTRAS } from '../../lab/releases/releases.js';
import { PATHS } from '../../model/desired-state/paths.js';
import {
  driveContents,
  eventsOf,
  fleetStatus,
  hostAt,
  kubeletVersions,
  MINUTES,
  onDrive,
  refuse,
  runPod,
  serviceOn,
  succeed,
  untilReason,
} from '../support/engine.js';
import {
  addRelease,
  casement,
  eventually,
  listHosts,
  patchFleet,
  RELEASES,
  startJudge,
  untilServing,
  useLab,
} from '../support/lab.js';

describe('a host on which its owner has installed things too', function () {
  this.timeout(4 * MINUTES);
  const lab = useLab({ hosts: [{ containersInstalled: true }, { containersInstalled: true }] });
  const [owned, other] = [() => hostAt(lab, 0), () => hostAt(lab, 1)];
  const OWNERS_SHIM = 'C:\\Program Files\\containerd\\containerd-shim-runhcs-v1.exe';
  const OWNERS_EXPORTER = 'C:\\Program Files\\windows_exporter\\windows_exporter.exe';
  let ownersService: unknown;

  before(async () => {
    const { machine } = owned();
    machine.writeFile(OWNERS_SHIM, programFile({ name: 'containerd-shim-runhcs-v1', version: '1.6.8' }));
    owned().setMachineVariable('Path', `C:\\Program Files\\containerd;${owned().machineVariables().Path}`);
    await owned().reboot();
    machine.writeFile(OWNERS_EXPORTER, programFile({ name: 'windows_exporter', version: EXTRAS.windows_exporter }));
    owned().createService({
      name: 'windows_exporter',
      commandLine: `"${OWNERS_EXPORTER}"`,
      description: 'From an MSI',
    });
    await owned().startService('windows_exporter');
    ownersService = serviceOn(owned(), 'windows_exporter');
  });

  it("joins with a release that needs none of their names, and runs its pods with Casement's shim", async () => {
    await listHosts(lab, lab.hosts);
    await untilServing(lab, lab.hosts);
    await runPod(lab, owned(), 'any');
    assert.equal(runningProgram(owned(), 'containerd-shim-runhcs-v1').context.path, PATHS.shim);
  });

  it('is refused a later release by name, with no drain and no halt, and is still repaired', async () => {
    const [since, judge] = [Date.now(), await startJudge(lab)];
    await patchFleet(lab, { release: await addRelease(lab, { ...RELEASES.next, name: 'extras', extras: EXTRAS }) });
    assert.match((await untilReason(lab, owned(), 'HostConflict')).message, /service windows_exporter/);
    await untilServing(lab, [other()], RELEASES.next.kubernetes);
    await judge.stop();
    assert.deepEqual([judge.verdict().outages, (await fleetStatus(lab)).halt], [[other().nodeName], undefined]);
    assert.deepEqual(eventsOf(owned(), 'service', since), []);
    assert.match((await casement(lab, 'plan', owned().nodeName)).stdout, /service windows_exporter/);

    await owned().stopService('kubelet');
    assert.match(await refuse(lab, 'upgrade', owned().nodeName), /service windows_exporter/);
    assert.equal(serviceOn(owned(), 'kubelet')?.state, 'Running');
    assert.equal((await kubeletVersions(lab))[0], RELEASES.current.kubernetes);
  });

  it('keeps them through its removal', async () => {
    await succeed(lab, 'deconfigure', owned().nodeName);
    assert.deepEqual(serviceOn(owned(), 'windows_exporter'), ownersService);
    assert.deepEqual([onDrive(owned(), OWNERS_SHIM), onDrive(owned(), PATHS.k8s)], [true, false]);
  });

  it('fails preflight, and is left untouched, while they hold a port, a pipe or a file under any name', async () => {
    await owned().deleteService('windows_exporter');
    owned().machine.writeFile('C:\\storage.exe', programFile({ name: 'csi-proxy', version: EXTRAS['csi-proxy'] }));
    owned().createService({ name: 'storage', commandLine: 'C:\\storage.exe -windows-service' });
    owned().createService({ name: 'metrics', commandLine: `"${OWNERS_EXPORTER}"` });
    await Promise.all(['storage', 'metrics'].map((name) => owned().startService(name)));
    await eventually('the exporter listens', () => findSite(owned().machine, 9182));
    owned().machine.writeFile(PATHS.kubeletConfig, 'mine');
    const before = driveContents(owned());

    const checked = (await casement(lab, 'check', owned().address)).stdout;
    for (const said of [checked, await refuse(lab, 'provision', owned().address)]) {
      for (const named of [/TCP port 9182/, /named pipe csi-proxy-/, /file C:.k.kubelet\.conf/])
        assert.match(said, named);
    }
    assert.deepEqual(driveContents(owned()), before);
  });
});
