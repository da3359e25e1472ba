import assert from 'node:assert/strict';
import { encoded, eventually, useHosts } from '../../support/lab-host.js';

const BOOT_TIME = '(Get-CimInstance Win32_OperatingSystem).LastBootUpTime.ToUniversalTime().Ticks';

describe('a simulated host’s system', () => {
  const start = useHosts();

  it('describes itself through CIM, the registry and its adapters', async () => {
    const profile = {
      dnsSuffix: 'example.test',
      build: 17763,
      freeDiskBytes: 5e9,
      otherAddresses: ['127.0.8.1'],
      language: 'de',
    } as const;
    const { lines } = await start(profile);
    const printed = await lines(`
      $os = Get-CimInstance Win32_OperatingSystem; $os.BuildNumber; $os.Caption; $os.OSArchitecture
      (Get-CimInstance Win32_LogicalDisk -Filter "DeviceID='C:'" -Property FreeSpace | % { $_.FreeSpace; "[$($_.Size)]" })
      $tcpip = Get-ItemProperty HKLM:\\SYSTEM\\CurrentControlSet\\Services\\Tcpip\\Parameters; "$($tcpip.Hostname).$($tcpip.Domain)"
      (Get-NetIPAddress -AddressFamily IPv4 | ? PrefixOrigin -ne WellKnown).IPAddress -join ' '
      (whoami.exe /groups /fo csv /nh | ConvertFrom-Csv -Header Name, Type, Sid | ? Sid -eq S-1-5-32-544).Name
      (1.5).ToString()`);
    assert.deepEqual(printed, [
      '17763',
      'Microsoft Windows Server 2019 Datacenter',
      '64-Bit',
      '5000000000',
      '[]',
      'Win-1.example.test',
      '127.0.8.1 127.0.9.1',
      'VORDEFINIERT\\Administratoren',
      '1,5',
    ]);
  });

  it('refuses bad queries and missing registry values', async () => {
    const { errorId } = await start();
    assert.equal(await errorId('Get-CimInstance Win32_Absent'), 'HRESULT 0x80041010');
    assert.equal(
      await errorId(`Get-CimInstance Win32_Process -Filter "ExecutablePath='C:\\k\\a.exe'"`),
      'HRESULT 0x80041017',
    );
    assert.equal(
      await errorId(`Get-CimInstance Win32_Process -Filter "ExecutablePath LIKE 'C:\\\\k\\\\%'"`),
      'no error',
    );
    assert.equal(await errorId('Get-ItemProperty HKLM:\\SOFTWARE\\Absent'), 'PathNotFound');
    assert.equal(
      await errorId('Get-ItemPropertyValue HKLM:\\SOFTWARE Absent -ErrorAction SilentlyContinue'),
      'System.Management.Automation.PSArgumentException',
    );
  });

  it('installs Containers only with progress off, and has it after one restart', async () => {
    const { host, run, lines, errorId, events } = await start({ timings: { shutdownMs: 2000 } });
    assert.match((await run(encoded('Install-WindowsFeature Containers'))).stderr, /Access is denied/);
    assert.deepEqual(
      await lines(
        '(Install-WindowsFeature Containers -WarningAction SilentlyContinue).RestartNeeded; (Get-WindowsFeature Containers).InstallState',
      ),
      ['Yes', 'InstallPending'],
    );
    assert.equal(await errorId('Get-HnsNetwork'), 'CommandNotFoundException');

    const before = await lines(`${BOOT_TIME}; Restart-Computer -Force`);
    assert.deepEqual(await lines(BOOT_TIME), before);
    assert.equal((await run('shutdown /r /t 0')).code, 1115);
    await eventually(() => events().filter(({ kind }) => kind === 'boot').length === 2);
    await host.powerOn();
    assert.notDeepEqual(await lines(BOOT_TIME), before);
    assert.deepEqual(await lines('(Get-WindowsFeature Containers).Installed; @(Get-HnsNetwork).Count'), ['True', '0']);
    assert.ok(host.machine.hasFeature('Containers'));
  });

  it('schedules one shutdown at a time', async () => {
    const { run } = await start();
    const codes: unknown[] = [];
    for (const flags of ['/r /t 600 /f', '/r /t 0', '/a', '/a']) codes.push((await run(`shutdown.exe ${flags}`)).code);
    assert.deepEqual(codes, [0, 1190, 0, 1116]);
  });

  it('cuts SSH when an overlay network goes, while the command runs on', async () => {
    const { host, run, exists } = await start({ containersInstalled: true });
    host.machine.createHnsNetwork({ name: 'pods', type: 'Overlay' });
    host.machine.createHnsNetwork({ name: 'nat', type: 'NAT' });
    const { code } = await run(encoded('Get-HnsNetwork | ? Type -eq Overlay | Remove-HnsNetwork; New-Item C:\\after'));
    assert.equal(code, undefined);
    await eventually(() => exists('C:\\after'));
    assert.deepEqual(
      host.machine.hnsNetworks().map(({ name }) => name),
      ['nat'],
    );
  });

  it('lists a module of Windows only where it is installed', async () => {
    const listed = 'Get-Module -ListAvailable -Name HostNetworkingService, Defender | % Name';
    assert.deepEqual(await (await start()).lines(listed), ['Defender']);
    assert.deepEqual(await (await start({ containersInstalled: true, defender: 'absent' })).lines(listed), [
      'HostNetworkingService',
    ]);
  });

  it('opens a port only while an enabled rule allows it', async () => {
    const { host, lines, errorId } = await start();
    const create = 'New-NetFirewallRule -Name web -DisplayName Web -Protocol TCP -LocalPort 10250';
    assert.ok(!host.machine.allowsInbound(10250));
    assert.deepEqual(await lines(`${create} | Get-NetFirewallPortFilter | % LocalPort`), ['10250']);
    assert.ok(host.machine.allowsInbound(10250));
    assert.equal(await errorId(create), 'Windows System Error 183');
    assert.deepEqual(
      await lines('Set-NetFirewallRule web -Enabled False; $on = (Get-NetFirewallRule web).Enabled; $on; [bool]$on'),
      ['False', 'True'],
    );
    assert.ok(!host.machine.allowsInbound(10250));
    await lines('Remove-NetFirewallRule -DisplayName web');
    assert.equal(await errorId('Get-NetFirewallRule web'), 'CmdletizationQuery_NotFound_InstanceID');
    assert.deepEqual(
      host.firewallRules().map(({ name }) => name),
      ['OpenSSH-Server-In-TCP'],
    );
  });

  it('has Defender running, disabled or absent', async () => {
    const add = 'Add-MpPreference -ExclusionProcess C:\\a.exe, C:\\b.exe';
    const running = await start();
    assert.deepEqual(
      await running.lines(
        `${add}; Remove-MpPreference -ExclusionProcess c:\\A.exe; (Get-MpPreference).ExclusionProcess`,
      ),
      ['C:\\b.exe'],
    );
    assert.deepEqual(running.host.defenderExclusions(), ['C:\\b.exe']);
    assert.equal(await (await start({ defender: 'disabled' })).errorId(add), 'HRESULT 0x800106ba');
    const absent = await start({ defender: 'absent' });
    assert.equal(await absent.errorId(add), 'CommandNotFoundException');
    assert.deepEqual(await absent.lines("(Get-Service -DisplayName '*Defender*').Name"), ['mpssvc']);
  });

  it('starts processes with redirected output and real exit codes', async () => {
    const { lines, write } = await start();
    write('C:\\exits.exe', 'exits');
    const printed = await lines(`
      (Start-Process sc.exe 'query', 'absent' -Wait -PassThru -NoNewWindow -RedirectStandardOutput C:\\out).ExitCode
      (Get-Content C:\\out)[0]
      $process = Start-Process C:\\exits.exe 42 -PassThru; $process.WaitForExit(); $process.ExitCode`);
    assert.deepEqual(printed, ['1060', '[SC] EnumQueryServicesStatus:OpenService FAILED 1060:', '42']);
  });
});
