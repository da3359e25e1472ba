import assert from 'node:assert/strict';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { splitArguments } from '../../../lab/host/command-line.js';
import { encoded, eventually, useHosts } from '../../support/lab-host.js';

describe('a simulated host’s PowerShell', () => {
  const start = useHosts();

  it('says that it is 5.1, and refuses what came later', async () => {
    const { lines, errorId, run } = await start();
    assert.deepEqual(await lines('$PSVersionTable.PSVersion.Major; $PSVersionTable.PSEdition; "[$IsLinux]"'), [
      '5',
      'Desktop',
      '[]',
    ]);
    const refused = {
      "'{}' | ConvertFrom-Json -AsHashtable": 'NamedParameterNotFound',
      'Get-Content C:\\x -AsByteStream': 'NamedParameterNotFound',
      'Set-Service sshd -BinaryPathName x': 'NamedParameterNotFound',
      '$splat = @{ Stable = $true }; 1 | Sort-Object @splat': 'NamedParameterNotFound',
      'Join-Path a b c': 'PositionalParameterNotFound',
      'Set-Content C:\\x 1 -Encoding utf8NoBOM': 'ParameterArgumentValidationError',
      'Remove-Service sshd': 'CommandNotFoundException',
      "[IO.File]::Move('C:\\a', 'C:\\b', $true)": 'MethodCountCouldNotFindBest',
    };
    for (const [script, id] of Object.entries(refused)) assert.equal(await errorId(script), id, script);
    assert.match((await run(encoded('$null ?? 1'))).stderr, /Unexpected token/);
  });

  it('reads and writes JSON as 5.1 does', async () => {
    const { lines, write } = await start();
    write('C:\\line', 'text');
    assert.deepEqual(
      await lines(`
        (ConvertFrom-Json '{"at":"2020-01-02T03:04:05Z"}').at.GetType().Name
        ('[1,2,3]' | ConvertFrom-Json | Measure-Object).Count
        @{a=@{b=@{c=@{d=1}}}} | ConvertTo-Json -Compress
        ConvertTo-Json @('<', $null, 1.5, @(), [datetime]'1970-01-01Z') -Compress
        (Get-Content C:\\line | ConvertTo-Json -Compress).Substring(0, 16)`),
      [
        'String',
        '1',
        '{"a":{"b":{"c":"System.Collections.Hashtable"}}}',
        '["\\u003c",null,1.5,[],"\\/Date(0)\\/"]',
        '{"value":"text",',
      ],
    );
  });

  it('writes ANSI, UTF-16 and byte-order marks', async () => {
    const { lines, read } = await start();
    await lines("Set-Content C:\\ansi 'ä'; 'ä' > C:\\wide; 'ä' | Set-Content C:\\marked -Encoding UTF8");
    assert.deepEqual(
      ['ansi', 'wide', 'marked'].map((name) => read(`C:\\${name}`).toString('hex')),
      ['e40d0a', 'fffee4000d000a00', 'efbbbfc3a40d0a'],
    );
  });

  it('prints in the OEM code page, through the pipeline and the console', async () => {
    const { lines } = await start();
    assert.deepEqual(await lines("'ä'; [Console]::Out.WriteLine('console'); Write-Host host"), [
      '\x84',
      'console',
      'host',
    ]);
  });

  it('exits by the last command, and reports errors and progress as CLIXML', async () => {
    const { run } = await start();
    assert.equal((await run(encoded('Get-Item C:\\absent; 1'))).code, 0);
    assert.equal((await run(encoded('1; Get-Item C:\\absent'))).code, 1);
    assert.equal((await run(encoded('throw 1'))).code, 1);
    const noisy = await run(encoded('$null = Get-CimInstance Win32_Processor'));
    assert.equal(noisy.code, 0);
    assert.match(noisy.stderr, /^#< CLIXML\r\n<Objs .*"progress"/);
    assert.equal((await run('powershell -nop -c "1 + 1"')).stdout, '2\r\n');
    assert.equal((await run('powershell -NoSuchFlag -c 1')).code, 1);
  });

  it('heeds the preferences of the module that calls a stand-in', async () => {
    const { run } = await start();
    const module = "$null = New-Module { $ErrorActionPreference = 'Stop'; function Find { Get-Service absent } }";
    assert.equal(
      (await run(encoded(`${module}; try { Find } catch { $_.FullyQualifiedErrorId }`))).stdout,
      'NoServiceFoundForGivenName,Microsoft.PowerShell.Commands.GetServiceCommand\r\n',
    );
  });

  it('applies the execution policy to files and not to script blocks', async () => {
    const ways = [
      '& C:\\s.ps1',
      'Import-Module C:\\s.psm1; Say',
      '& ([scriptblock]::Create((Get-Content C:\\s.ps1 -Raw)))',
    ];
    async function outcomes(profile, flags) {
      const { run, write } = await start(profile);
      write('C:\\s.ps1', "'ran'");
      write('C:\\s.psm1', "function Say { 'ran' }");
      const script = ways.map((way) => `try { ${way} } catch { $_.CategoryInfo.Category }`).join('\n');
      return (await run(encoded(script, flags))).stdout.trim().split('\r\n');
    }
    assert.deepEqual(await outcomes({}, ''), ['SecurityError', 'SecurityError', 'ran']);
    assert.deepEqual(await outcomes({}, '-ExecutionPolicy Bypass'), ['ran', 'ran', 'ran']);
    assert.deepEqual(await outcomes({ machinePolicy: 'Restricted' }, '-ExecutionPolicy Bypass'), [
      'SecurityError',
      'SecurityError',
      'ran',
    ]);
  });

  it('runs a file with its arguments and exit code', async () => {
    const { run, write } = await start();
    write('C:\\s.ps1', 'param($Word) $Word; exit 5');
    assert.deepEqual(await run('powershell -ep Bypass -File c:\\S.ps1 -Word "a b"'), {
      code: 5,
      stdout: 'a b\r\n',
      stderr: '',
    });
  });

  it('loses quotes in a program’s arguments, and throws on its redirected stderr', async () => {
    const { lines, errorId, write, read } = await start();
    write('C:\\k\\records.exe', 'records');
    await lines(`& C:\\k\\records.exe '--l="a=b"' '' 'a b' -v 'C:\\a b\\'`);
    assert.deepEqual(JSON.parse(read('C:\\args.json').toString()), ['--l=a=b', 'a b', '-v', 'C:\\a b"']);
    assert.deepEqual(await lines('shutdown.exe /a; $?; $LASTEXITCODE'), ['False', '1116']);
    assert.equal(await errorId('shutdown.exe /a 2>&1'), 'NativeCommandError');
  });

  it('splits command lines as Microsoft’s examples do', () => {
    assert.deepEqual(splitArguments('"a b c" d e'), ['a b c', 'd', 'e']);
    assert.deepEqual(splitArguments(String.raw`"ab\"c" "\\" d`), ['ab"c', '\\', 'd']);
    assert.deepEqual(splitArguments(String.raw`a\\\b d"e f"g h`), [String.raw`a\\\b`, 'de fg', 'h']);
    assert.deepEqual(splitArguments(String.raw`a\\\"b c ""`), [String.raw`a\"b`, 'c', '']);
    assert.deepEqual(splitArguments(String.raw`a\\\\"b c" d`), [String.raw`a\\b c`, 'd']);
  });

  it('keeps calls and hosts apart, even while one sleeps', async () => {
    const [one, two] = [await start({ hostname: 'one' }), await start({ hostname: 'two', clockSkewMs: 3_600_000 })];
    const sleeping = one.run(encoded('$global:left = $env:left = 1; ni C:\\asleep; Start-Sleep 600'));
    await eventually(() => one.exists('C:\\asleep'));
    assert.deepEqual(await one.lines('"$env:computername[$left$env:left]"'), ['ONE[]']);
    assert.deepEqual(
      await two.lines('$env:COMPUTERNAME; Test-Path C:\\asleep; [int]((Get-Date) - [datetime]::Now).TotalMinutes'),
      ['TWO', 'False', '60'],
    );
    await one.host.powerOff();
    assert.equal((await sleeping).code, undefined);
  });

  it('answers module-qualified names with the stand-ins, and has no network or real programs', async () => {
    const { host, lines, errorId } = await start();
    const names = ['Restart-Computer', 'Stop-Computer', 'Stop-Process', 'Invoke-WebRequest', 'Invoke-RestMethod'];
    assert.deepEqual(
      await lines(`Get-Command ${names.join()} | % { $_.ImplementingType.Namespace }`),
      names.map(() => 'Lab'),
    );
    assert.deepEqual(await lines('(Microsoft.PowerShell.Management\\Get-Process -Id $PID).Name'), ['powershell']);
    assert.equal(
      await errorId(`Microsoft.PowerShell.Utility\\Invoke-WebRequest http://${host.address}:${host.port}`),
      'WebCmdletWebResponseException',
    );
    assert.equal(await errorId('/bin/true'), 'CommandNotFoundException');
  });

  it('writes nothing beside its drive', async () => {
    const { host, errorId } = await start();
    const beside = join(dirname(host.log), 'beside');
    fs.mkdirSync(beside);
    fs.symlinkSync(beside, host.machine.realPath('C:\\link'));
    assert.notEqual(await errorId(`[IO.File]::WriteAllText('${beside}/file', 'x')`), 'no error');
    assert.notEqual(await errorId('Set-Content C:\\link\\file x'), 'no error');
    assert.deepEqual(fs.readdirSync(beside), []);
  });
});
