import assert from 'node:assert/strict';
import { eventsOf } from '../../support/engine.js';
import { eventually } from '../../support/lab-host.js';
import { AGENT, changesOf, plan, RUNTIME, type WindowsHosts } from '../../support/windows-host.js';

export function servicesTests({ start }: WindowsHosts) {
  it('stops dependants first, waits for each state and process, and only then replaces a program', async () => {
    const timings = { serviceStopMs: 700, serviceStartMs: 300, processLingerMs: 1200 };
    const { host, install, read } = await start({ timings });
    await install();
    const since = Date.now();
    await install(plan({ runtime: 'wrapper', flag: '--new' }));
    const order = eventsOf(host, 'service', since).map(({ name, state }) => `${name} ${state}`);
    const steps = (name, ...states) => states.map((state) => `${name} ${state}`);
    assert.deepEqual(order, [
      ...['agent', 'runtime'].flatMap((name) => steps(name, 'Stop Pending', 'Stopped')),
      ...['runtime', 'agent'].flatMap((name) => steps(name, 'Start Pending', 'Running')),
    ]);
    assert.equal(read(RUNTIME).toString(), 'wrapper');
  });

  it('ends a process that never lets go of its file', async () => {
    const { host, install, read } = await start();
    await install();
    const stray = host.machine.spawn(RUNTIME, []);
    await install(plan({ runtime: 'wrapper' }));
    assert.ok(!host.machine.processes().some(({ pid }) => pid === stray.pid));
    assert.equal(read(RUNTIME).toString(), 'wrapper');
  });

  for (const [runtime, how] of [
    ['daemon', 'by itself'],
    ['wrapper', 'under a log runner'],
  ]) {
    it(`shows a crash that recovery has hidden, of a service that runs ${how}`, async () => {
      const clockSkewMs = 3_600_000;
      const { host, windows, install, service } = await start({ clockSkewMs });
      await install(plan({ runtime }));
      const before = await windows.serviceHealth();
      const { pid, recovery } = service('runtime') ?? {};
      assert.ok(recovery);
      const actions = recovery.actions.map((action) => ({ ...action, delayMs: 10 }));
      host.alterService('runtime', { recovery: { ...recovery, actions } });
      const crashedAt = Date.now() + clockSkewMs;
      host.crashService('runtime');
      await eventually(() => service('runtime')?.state === 'Running' && service('runtime')?.pid !== pid);

      const after = await windows.serviceHealth();
      assert.ok(Number(before.services[0].startedAt) < crashedAt && Number(after.services[0].startedAt) >= crashedAt);
      assert.deepEqual([after.services[1], after.bootTime], [before.services[1], before.bootTime]);
      await host.stopService('agent');
      const { services } = await windows.serviceHealth();
      assert.deepEqual(services, [after.services[0], { name: 'agent', running: false, startedAt: null }]);
    });
  }

  it('waits out a pending deletion before it creates a service again', async () => {
    const { install, run, service } = await start({ timings: { deleteLingerMs: 2500 } });
    await install();
    await run('sc.exe stop agent');
    await run('sc.exe delete agent');
    assert.equal(service('agent')?.markedForDeletion, true);
    await install();
    assert.deepEqual([service('agent')?.state, service('agent')?.markedForDeletion], ['Running', false]);
  });

  it("starts an owner's service again that had to stop with ours", async () => {
    const { host, install, service, write } = await start();
    await install();
    write('C:\\owner.exe', 'daemon');
    host.createService({ name: 'monitor', commandLine: 'C:\\owner.exe', dependencies: ['agent'] });
    await host.startService('monitor');
    await install(plan({ flag: '--new' }));
    await eventually(() => service('monitor')?.state === 'Running');
  });

  it('finds a service that the manifest does not list by its description, and removes it in an upgrade', async () => {
    const { host, windows, install, service } = await start();
    await install();
    host.createService({ name: 'older', commandLine: `"${AGENT}"`, description: 'Casement managed helper' });
    await host.startService('older');
    assert.deepEqual(await changesOf(windows), ['remove service:older']);
    await install();
    assert.deepEqual([service('older'), service('agent')?.state], [undefined, 'Running']);
  });
}
