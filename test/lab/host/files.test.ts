import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { encoded, eventually, useHosts } from '../../support/lab-host.js';

const TIGHT = 'D:P(A;OICI;FA;;;BA)(A;OICI;FA;;;SY)';
const daclOf = (sddl: string) => sddl.slice(sddl.indexOf('D:'));

describe('a simulated host’s files', () => {
  const start = useHosts();

  it('ignore letter case, and keep Windows’ separators', async () => {
    const { lines, write } = await start();
    write('C:\\Etc\\One[1].txt', 'one');
    assert.deepEqual(
      await lines(`
        Test-Path -LiteralPath 'c:/etc/ONE[1].TXT' -PathType Leaf
        Test-Path 'C:\\Etc\\One[1].txt'
        (Get-FileHash -LiteralPath 'C:\\ETC\\one[1].txt').Hash
        (Get-ChildItem C:\\etc -Filter *.TXT).Name
        Join-Path C:\\etc\\ a/b
        Split-Path C:\\etc\\a; Split-Path C:\\etc; Split-Path C:\\etc\\a -Leaf
        (Resolve-Path c:\\etc).Path`),
      [
        'True',
        'False',
        createHash('sha256').update('one').digest('hex').toUpperCase(),
        'One[1].txt',
        'C:\\etc\\a\\b',
        'C:\\etc',
        'C:\\',
        'a',
        'C:\\Etc',
      ],
    );
  });

  it('are the same to cmdlets and to .NET', async () => {
    const { lines, read } = await start();
    const printed = await lines(`
      $folder = New-Item C:\\k\\deep -ItemType Directory
      $file = [IO.Path]::Combine((Convert-Path C:\\K\\DEEP), 'a')
      [IO.File]::WriteAllBytes($file, [byte[]](104, 105))
      Copy-Item -LiteralPath $file -Destination (Join-Path $folder.FullName b)
      [IO.File]::Replace($file, (Get-Item C:\\k\\deep\\b).FullName, [NullString]::Value)
      Get-ChildItem C:\\k -Recurse -File | Rename-Item -NewName c -PassThru | Get-Content
      $reader = [IO.StreamReader]::new((Convert-Path C:\\k\\deep\\c)); $reader.ReadToEnd(); $reader.Dispose()`);
    assert.deepEqual(printed, ['hi', 'hi']);
    assert.equal(read('C:\\k\\deep\\c').toString(), 'hi');
  });

  it('fail as documented', async () => {
    const { errorId, write } = await start();
    write('C:\\k\\a', 'a');
    write('C:\\k\\b', 'b');
    const failures = {
      'Get-Item C:\\absent': 'PathNotFound',
      'Convert-Path C:\\absent': 'PathNotFound',
      'Remove-Item C:\\k -Force -Confirm:$false': 'InvalidOperation',
      'New-Item C:\\k -ItemType Directory': 'DirectoryExist',
      'Move-Item C:\\k\\a C:\\k\\b': 'MoveFileInfoItemIOError',
      'Set-Content C:\\absent\\a 1': 'GetContentWriterIOError',
      'Split-Path -LiteralPath C:\\k\\a -Parent': 'AmbiguousParameterSet',
      "[IO.File]::Replace('C:\\k\\a', 'C:\\k\\b', $null)": 'ArgumentException',
      "[IO.Directory]::Delete('C:\\k')": 'IOException',
    };
    for (const [script, id] of Object.entries(failures)) assert.equal(await errorId(script), id, script);
  });

  it('lock a running program, which can still be renamed', async () => {
    const { host, lines, errorId, write, exists } = await start();
    write('C:\\k\\a.exe', 'daemon');
    write('C:\\new.exe', 'exits');
    const process = host.machine.spawn('C:\\k\\a.exe', []);
    const refusals = {
      'Remove-Item C:\\k -Recurse -Force': 'RemoveFileSystemItemUnAuthorizedAccess',
      'Copy-Item C:\\new.exe C:\\k\\a.exe -Force': 'CopyFileInfoItemIOError',
      'Move-Item C:\\new.exe C:\\k\\a.exe -Force': 'MoveFileInfoItemIOError',
      "[IO.File]::WriteAllText((Convert-Path C:\\k\\a.exe), 'x')": 'IOException',
      '[IO.Directory]::Delete((Convert-Path C:\\k), $true)': 'UnauthorizedAccessException',
    };
    for (const [script, id] of Object.entries(refusals)) assert.equal(await errorId(script), id, script);

    await lines('Rename-Item C:\\k\\a.exe old.exe; Move-Item C:\\new.exe C:\\k\\a.exe');
    assert.equal(await errorId('Remove-Item C:\\k\\old.exe'), 'RemoveFileSystemItemUnAuthorizedAccess');
    process.kill();
    await lines('Remove-Item C:\\k -Recurse');
    assert.ok(!exists('C:\\k'));
  });

  it('let one call exclude another until it ends or is killed', async () => {
    const { host, run, lines, exists } = await start();
    const lock =
      "$lock = [IO.FileStream]::new([IO.Path]::Combine((Convert-Path C:\\), 'lock'), 'OpenOrCreate', 'ReadWrite', 'None')";
    const attempt = `try { ${lock}; 'got it' } catch [IO.IOException] { $_.Exception.GetBaseException().HResult -band 0xffff }`;
    assert.deepEqual(await lines(`${lock}; $lock.Dispose(); ${attempt}`), ['got it']);
    const holder = run(encoded(`${lock}; ni C:\\held; [Threading.Thread]::Sleep(60000)`));
    await eventually(() => exists('C:\\held'));
    assert.deepEqual(await lines(attempt), ['32']);
    await host.reboot();
    await holder;
    assert.deepEqual(await lines(attempt), ['got it']);
  });

  it('are let go by a call that forgets to close them', async () => {
    const { lines, write } = await start();
    write('C:\\lock', '');
    const forget = "$stream = (Get-Item C:\\lock).Open('Open', 'ReadWrite', 'None'); $stream.CanWrite";
    assert.deepEqual([await lines(forget), await lines(forget)], [['True'], ['True']]);
  });

  it('show links as reparse points, and delete them without their target', async () => {
    const { lines, write, exists } = await start();
    write('C:\\data\\kept', '');
    const printed = await lines(`
      $null = mkdir C:\\k; $null = New-Item C:\\k\\link -ItemType Junction -Value C:\\data
      [bool]((Get-Item C:\\k\\link).Attributes -band [IO.FileAttributes]::ReparsePoint)
      (Get-Item C:\\).Attributes
      Test-Path C:\\k\\link\\KEPT
      [IO.Directory]::Delete((Convert-Path C:\\k), $true)`);
    assert.deepEqual(printed, ['True', 'Directory', 'True']);
    assert.deepEqual([exists('C:\\k'), exists('C:\\data\\kept')], [false, true]);
  });

  it('inherit a loose ACL until their folder is protected', async () => {
    const { host, lines, write } = await start();
    write('C:\\k\\secret', '');
    assert.match(host.readAcl('C:\\k\\secret'), /D:AI.*\(A;ID;0x1200a9;;;BU\)/);
    const printed = await lines(`
      $acl = Get-Acl C:\\k; $acl.AreAccessRulesProtected
      $acl.SetSecurityDescriptorSddlForm('${TIGHT}', 'Access'); Set-Acl -LiteralPath C:\\k -AclObject $acl
      (Get-Acl C:\\k).AreAccessRulesProtected; (Get-Acl C:\\k).GetSecurityDescriptorSddlForm('Access')`);
    assert.deepEqual(printed, ['False', 'True', 'D:PAI(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)']);
    assert.equal(daclOf(host.readAcl('C:\\k\\secret')), 'D:AI(A;ID;FA;;;SY)(A;ID;FA;;;BA)');
  });

  it('take an ACL made from nothing', async () => {
    const { host, lines } = await start();
    await lines(`
      $acl = New-Object Security.AccessControl.DirectorySecurity; $acl.SetSecurityDescriptorSddlForm('${TIGHT}')
      $null = mkdir C:\\k; Set-Acl C:\\k $acl`);
    assert.match(host.readAcl('C:\\k'), /^O:BAG:.*D:PAI\(A;OICI;FA;;;SY\)\(A;OICI;FA;;;BA\)$/);
  });

  it('keep their ACL when moved, and inherit when copied', async () => {
    const { host, lines, write } = await start();
    write('C:\\loose', '');
    write('C:\\k\\other', '');
    host.setAcl('C:\\k', TIGHT);
    await lines('Copy-Item C:\\loose C:\\k\\copied; Move-Item C:\\loose C:\\k\\moved');
    assert.doesNotMatch(host.readAcl('C:\\k\\copied'), /BU/);
    assert.match(host.readAcl('C:\\k\\moved'), /BU/);
  });

  it('hold an ordinary user to their ACLs', async () => {
    const { host, lines, write } = await start({ administrator: false }, 'guest');
    write('C:\\k\\secret', 'x');
    host.setAcl('C:\\k', TIGHT);
    const attempts = [
      'Get-Content C:\\k\\secret',
      'Set-Content C:\\Windows\\a 1',
      'mkdir C:\\mine; Set-Content C:\\mine\\a 1',
      'Set-Content $env:TEMP\\a 1',
    ];
    const script = attempts.map(
      (attempt) => `try { $null = & { ${attempt} }; 'ok' } catch { $_.CategoryInfo.Category }`,
    );
    assert.deepEqual(await lines(script.join('\n')), ['PermissionDenied', 'PermissionDenied', 'ok', 'ok']);
  });
});
