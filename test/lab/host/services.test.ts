import assert from 'node:assert/strict';
import { eventually, useHosts } from '../../support/lab-host.js';

const KEY = 'HKLM:\\SYSTEM\\CurrentControlSet\\Services';
const codes = (...commands: string[]) => commands.map((command) => `$null = ${command}; $LASTEXITCODE`).join('\n');

describe('a simulated host’s services', () => {
  const start = useHosts();

  /** `top` depends on `base`. */
  async function withServices(timings = {}, profile = {}) {
    const lab = await start({ timings, ...profile });
    for (const name of ['base', 'top']) {
      lab.write(`C:\\k\\${name}.exe`, 'daemon');
      lab.host.createService({ name, commandLine: `C:\\k\\${name}.exe`, dependencies: name === 'top' ? ['base'] : [] });
    }
    return lab;
  }

  it('start after their dependencies, and stop before them', async () => {
    const { lines, errorId, events } = await withServices();
    assert.deepEqual(
      await lines(
        'Start-Service top; (Get-Service base).DependentServices.Name; (Get-Service top).ServicesDependedOn.Name',
      ),
      ['top', 'base'],
    );
    assert.equal(await errorId('Stop-Service base'), 'ServiceHasDependentServices');
    assert.deepEqual(await lines(codes('sc.exe stop base')), ['1051']);
    await lines('Get-Service base | Stop-Service -Force');
    assert.deepEqual(
      events()
        .filter(({ kind }) => kind === 'service')
        .map(({ name, state }) => `${name} ${state}`),
      [
        'base Start Pending',
        'base Running',
        'top Start Pending',
        'top Running',
        'top Stop Pending',
        'top Stopped',
        'base Stop Pending',
        'base Stopped',
      ],
    );
  });

  it('pass through pending states, which a controller sees only when it looks again', async () => {
    const { lines } = await withServices({ serviceStopMs: 1500 });
    const printed = await lines(`
      $service = Start-Service base -PassThru; Stop-Service base -NoWait
      $service.Status; $service.Refresh(); $service.Status
      ${codes('sc.exe stop base', 'sc.exe start base')}
      try { $service.WaitForStatus('Stopped', [timespan]::FromMilliseconds(20)) } catch [ServiceProcess.TimeoutException] { 'late' }
      $service.WaitForStatus('Stopped', '00:00:20'); $service.Status`);
    assert.deepEqual(printed, ['Running', 'StopPending', '1061', '1056', 'late', 'Stopped']);
  });

  it('leave their process, and its lock, behind for a while', async () => {
    const { lines } = await withServices({ processLingerMs: 60_000 });
    const printed = await lines(`
      Start-Service base; $id = (Get-CimInstance Win32_Service -Filter "Name='base'").ProcessId; Stop-Service base
      (Get-Process -Id $id).Path
      try { Remove-Item C:\\k\\base.exe } catch { 'locked' }
      try { Wait-Process -Id $id -Timeout 0 } catch { 'still there' }
      try { Stop-Process -Id $id } catch { 'asks first' }
      Stop-Process -Id $id -Force; Remove-Item C:\\k\\base.exe`);
    assert.deepEqual(printed, ['C:\\k\\base.exe', 'locked', 'still there', 'asks first']);
  });

  it('stay marked for deletion until stopped, and a little longer', async () => {
    const { host, lines, errorId, service } = await withServices();
    await host.startService('top');
    assert.deepEqual(
      await lines(
        `${codes('sc.exe delete top', 'sc.exe delete top', 'sc.exe config top start= auto')}; (Get-ItemProperty ${KEY}\\top).DeleteFlag`,
      ),
      ['0', '1072', '1072', '1'],
    );
    assert.equal(await errorId('New-Service top C:\\k\\top.exe'), 'CouldNotNewService');
    await host.stopService('top');
    assert.equal(service('top')?.markedForDeletion, true);
    await eventually(() => !service('top'));
    assert.deepEqual(await lines(`Test-Path ${KEY}\\top; ${codes('sc.exe query top')}`), ['False', '1060']);
  });

  it('keep quotes from New-Service and CIM, and lose them through sc.exe', async () => {
    const { host, lines, write, service } = await start();
    write('C:\\a b\\k.exe', 'daemon');
    const printed = await lines(`
      $null = New-Service kept -BinaryPathName '"C:\\a b\\k.exe" --l="a=b c"' -Description mine -StartupType Manual
      $null = sc.exe create lost binPath= '"C:\\k\\k.exe" --l="a=b"'
      Start-Service kept
      $cim = Get-CimInstance Win32_Service -Filter "Description = 'MINE' AND NOT State <> 'Running'"; $cim.StartMode
      ($cim | Invoke-CimMethod -MethodName Change -Arguments @{ StartMode = 'Auto' }).ReturnValue
      (Invoke-CimMethod -InputObject $cim -MethodName Change -Arguments @{ PathName = '"x"'; StartMode = 'Automatic' }).ReturnValue
      (Invoke-CimMethod -InputObject $cim -MethodName StartService).ReturnValue`);
    assert.deepEqual(printed, ['Manual', '21', '0', '10']);
    assert.deepEqual(host.machine.processes()[0]?.args, ['--l=a=b c']);
    assert.deepEqual([service('kept')?.commandLine, service('lost')?.commandLine], ['"x"', 'C:\\k\\k.exe --l=a=b']);
  });

  it('fail to start without a working program or dependency', async () => {
    const { host, lines, errorId, write } = await start();
    write('C:\\text.exe', 'not a program');
    write('C:\\exits.exe', 'exits');
    for (const name of ['missing', 'text', 'exits']) host.createService({ name, commandLine: `C:\\${name}.exe` });
    host.createService({ name: 'orphan', commandLine: 'C:\\x.exe', dependencies: ['absent'] });
    host.createService({ name: 'needy', commandLine: 'C:\\x.exe', dependencies: ['exits'] });
    host.createService({ name: 'off', commandLine: 'C:\\x.exe', startMode: 'Disabled' });
    const starts = ['missing', 'text', 'orphan', 'needy', 'off'].map((name) => `sc.exe start ${name}`);
    assert.deepEqual(await lines(codes(...starts, 'sc.exe config exits depend= needy')), [
      '2',
      '193',
      '1075',
      '1068',
      '1058',
      '1059',
    ]);
    assert.equal(await errorId('Start-Service missing'), 'CouldNotStartService');
    assert.equal(await errorId('Start-Service exits'), 'StartServiceFailed');
    assert.equal(await errorId('Start-Service absent'), 'NoServiceFoundForGivenName');
  });

  it('run through a wrapper whose child reports for it', async () => {
    const { host, lines, write } = await withServices();
    write('C:\\k\\wrapper.exe', 'wrapper');
    host.createService({ name: 'wrapped', commandLine: 'C:\\k\\wrapper.exe C:\\k\\base.exe' });
    const printed = await lines(`
      Start-Service wrapped; $id = (Get-CimInstance Win32_Service -Filter "Name='wrapped'").ProcessId
      (Get-CimInstance Win32_Process -Filter "ParentProcessId=$id").ExecutablePath; Stop-Service wrapped`);
    assert.deepEqual(printed, ['C:\\k\\base.exe']);
    await eventually(() => host.machine.processes().length === 0);
  });

  it('are restarted after a crash only if their recovery actions say so', async () => {
    const { host, lines, service } = await withServices();
    const printed = await lines(`
      Start-Service top; $null = sc.exe failure base reset= 600 actions= restart/10
      $packed = Get-ItemPropertyValue ${KEY}\\base FailureActions
      (0, 12, 20, 24 | % { [BitConverter]::ToInt32($packed, $_) }) -join ' '`);
    assert.deepEqual(printed, ['600 1 1 10']);
    const before = service('base')?.pid;
    for (const process of host.machine.processes()) process.kill();
    await eventually(() => service('base')?.state === 'Running' && service('base')?.pid !== before);
    assert.equal(service('top')?.state, 'Stopped');
  });

  it('take their environment from the registry, and start at boot if automatic', async () => {
    const { host, lines, service } = await withServices();
    await lines(
      `$null = New-ItemProperty ${KEY}\\base Environment -PropertyType MultiString -Value 'A=1','B=2'; Set-Service top -StartupType Manual`,
    );
    assert.deepEqual(service('base')?.environment, ['A=1', 'B=2']);
    await host.reboot();
    await eventually(() => service('base')?.state === 'Running');
    assert.equal(service('top')?.state, 'Stopped');
    await lines(`Remove-ItemProperty ${KEY}\\base environment`);
    assert.deepEqual(service('base')?.environment, []);
  });

  it('refuse an ordinary user, in the host’s language', async () => {
    const { run, errorId } = await withServices({}, { administrator: false, language: 'de' });
    assert.deepEqual(await run('sc.exe start base'), {
      code: 5,
      stdout: '[SC] OpenService FEHLER 5:\r\n\r\nZugriff verweigert\r\n\r\n',
      stderr: '',
    });
    assert.equal(await errorId('Start-Service base'), 'CouldNotStartService');
    assert.equal(await errorId(`Set-ItemProperty ${KEY}\\base Start 4`), 'System.Security.SecurityException');
  });
});
