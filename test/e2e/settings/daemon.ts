import assert from 'node:assert/strict';
import { readdirSync, statSync, utimesSync } from 'node:fs';
import { runningProgram } from '../../../lab/judges/observe.js';
import { onDrive, readDrive, runPod, serviceOn, succeed } from '../../support/engine.js';
import { eventually, untilServing } from '../../support/lab.js';
import { type Fleet } from './fleet.js';

const PKI = 'C:\\var\\lib\\kubelet\\pki';

export function daemonTests({ lab, hosts, first }: Fleet) {
  const runDaemon = async () => {
    const [{ exitCode, output } = { exitCode: -1, output: 'there is no task' }] = await first().runTasks();
    const log = 'C:\\var\\log\\casement\\daemon.log';
    assert.equal(exitCode, 0, `${output} ${onDrive(first(), log) ? readDrive(first(), log) : ''}`);
  };
  const states = () => ['containerd', 'kubelet'].map((name) => serviceOn(first(), name)?.state);

  it("keeps back during an operator's hold", async () => {
    await succeed(lab, 'drain', 'win-1', '--hold');
    await first().stopService('kubelet');
    await runDaemon();
    assert.deepEqual(states(), ['Running', 'Stopped']);
    await succeed(lab, 'uncordon', 'win-1');
  });

  describe('with the engine stopped', () => {
    before(async () => {
      await runPod(lab, first(), 'bystander');
      await lab.workers[0]?.kill();
    });

    it('puts stopped, altered and deleted services right, and ends no container', async () => {
      const [wanted, shim] = [serviceOn(first(), 'containerd'), runningProgram(first(), 'containerd-shim-runhcs-v1')];
      await first().deleteService('kubelet');
      await first().stopService('containerd');
      first().alterService('containerd', { commandLine: `${wanted?.commandLine} --log-level debug` });
      await first().startService('containerd');
      first().alterService('containerd', { startMode: 'Manual' });
      await runDaemon();
      assert.deepEqual(states(), ['Running', 'Running']);
      assert.deepEqual({ ...serviceOn(first(), 'containerd'), pid: 0 }, { ...wanted, pid: 0 });
      assert.ok(!runningProgram(first(), 'containerd').context.args.includes('debug'));
      assert.equal(shim.signal.aborted, false);
    });

    it('brings a node back after a boot at which its services were disabled', async () => {
      for (const name of ['containerd', 'kubelet']) first().alterService(name, { startMode: 'Disabled' });
      await first().reboot();
      await eventually('its services run', () => states().every((state) => state === 'Running'));
      await runPod(lab, first(), 'after-boot');
      await untilServing(lab, hosts);
    });

    it('prunes logs and certificates, and keeps the certificate in use', async () => {
      const { machine } = first();
      const namesIn = (folder: string, pattern: RegExp) =>
        readdirSync(machine.realPath(folder))
          .filter((name) => pattern.test(name))
          .sort();
      const [inUse] = namesIn(PKI, /^kubelet-client-2/);
      for (const year of [2001, 2091, 2092, 2093])
        machine.writeFile(`${PKI}\\kubelet-client-${year}-01-01-00-00-00.pem`, `${year}`);
      for (const day of [1, 2, 3]) machine.writeFile(`C:\\var\\log\\kubelet\\kubelet-2020010${day}-000000.log`, 'old');
      utimesSync(machine.realPath('C:\\var\\log\\kubelet\\kubelet-20200103-000000.log'), 0, 0);
      runningProgram(first(), 'containerd').log('x'.repeat(2 ** 21));
      await runDaemon();
      assert.deepEqual(namesIn(PKI, /^kubelet-client-2/), [
        inUse,
        ...[2092, 2093].map((year) => `kubelet-client-${year}-01-01-00-00-00.pem`),
      ]);
      assert.deepEqual(namesIn('C:\\var\\log\\kubelet', /^kubelet-2/), ['kubelet-20200102-000000.log']);
      assert.equal(namesIn('C:\\var\\log\\containerd', /^containerd-2/).length, 1);
      assert.ok(statSync(machine.realPath('C:\\var\\log\\containerd\\containerd.log')).size < 2 ** 20);
    });
  });
}
