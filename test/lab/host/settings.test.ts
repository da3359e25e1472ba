import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import fs from 'node:fs';
import { rootCertificates } from 'node:tls';
import { type DrivenHost, useHosts } from '../../support/lab-host.js';

const [ONE, OTHER] = rootCertificates.slice(-2);
const thumbprint = (pem: string) => new X509Certificate(pem).fingerprint.replaceAll(':', '');
const X509 = 'Security.Cryptography.X509Certificates';

describe('a simulated host’s roots, variables and logs', () => {
  const start = useHosts({ shared: true });
  let win: DrivenHost;
  const trusted = () =>
    [ONE, OTHER].map((pem) => win.host.machine.rootCertificates().map(thumbprint).includes(thumbprint(pem)));

  before(async () => {
    win = await start();
    win.write('C:\\bundle.pem', `${ONE}\n${OTHER}\n`);
  });

  it('imports only the first certificate of a file, and shows it on the drive Cert:', async () => {
    const path = `Cert:\\LocalMachine\\Root\\${thumbprint(ONE)}`;
    const printed = await win.lines(`Test-Path ${path}
      (Import-Certificate C:\\bundle.pem -CertStoreLocation Cert:\\LocalMachine\\Root).Thumbprint
      Test-Path ${path}; (Get-Item ${path}).NotAfter.GetType().Name; (Get-ChildItem Cert:\\LocalMachine\\Root).Count`);
    assert.deepEqual(printed, ['False', thumbprint(ONE), 'True', 'DateTime', '4']);
    assert.deepEqual(trusted(), [true, false]);
    await win.lines(`Get-ChildItem Cert:\\LocalMachine\\Root | ? Thumbprint -eq ${thumbprint(ONE)} | Remove-Item`);
    assert.deepEqual([trusted(), win.host.roots().length], [[false, false], 3]);
    assert.equal(await win.errorId(`Remove-Item ${path}`), 'PathNotFound');
    const damaged = 'Import-Certificate C:\\Windows\\System32\\cmd.exe -CertStoreLocation Cert:\\LocalMachine\\Root';
    assert.match(await win.errorId(damaged), /CryptographicException/);
  });

  it('gives X509Store the same roots', async () => {
    win.host.addRoot(OTHER);
    const store = `$store = New-Object ${X509}.X509Store Root, LocalMachine; $one = [${X509}.X509Certificate2]::new('C:\\bundle.pem')`;
    assert.equal(await win.errorId(`${store}; $store.Open('ReadOnly'); $store.Add($one)`), 'CryptographicException');
    await win.lines(`${store}; $store.Open('ReadWrite'); $store.Add([${X509}.X509Certificate2]::new($one.RawData))
      $store.RemoveRange($store.Certificates.Find('FindByThumbprint', '${thumbprint(OTHER)}', $false)); $store.Close()`);
    assert.deepEqual(trusted(), [true, false]);
    assert.deepEqual(
      await win.lines(`$s = Get-Item Cert:\\LocalMachine\\Root; $s.Open('ReadOnly'); $s.Certificates.Count`),
      ['4'],
    );
    assert.equal(await win.errorId(`[${X509}.X509Store]::new('Root').Open('ReadWrite')`), 'NotSupportedException');
  });

  it('gives a service the machine’s variables of the boot, under its own of the start', async () => {
    const { host, lines } = win;
    const seen = () => Object.entries(host.serviceEnvironment('app') ?? {}).filter(([name]) => /proxy/i.test(name));
    win.write('C:\\daemon.exe', 'daemon');
    host.createService({ name: 'app', commandLine: 'C:\\daemon.exe' });
    await lines(`[Environment]::SetEnvironmentVariable('NO_PROXY', 'a,b', 'Machine'); Start-Service app`);
    assert.deepEqual([host.machineVariables().NO_PROXY, seen()], ['a,b', []]);
    await host.reboot();
    const key = 'HKLM:\\SYSTEM\\CurrentControlSet\\Services\\app';
    await lines(`New-ItemProperty ${key} Environment -PropertyType MultiString -Value 'no_proxy=c=d'`);
    assert.deepEqual(seen(), [['NO_PROXY', 'a,b']]);
    await lines('Restart-Service app');
    assert.deepEqual(seen(), [['no_proxy', 'c=d']]);
    host.setMachineVariable('NO_PROXY', undefined);
    const left = await lines(`Remove-ItemProperty ${key} Environment; Restart-Service app
      [Environment]::GetEnvironmentVariables('Machine').Contains('NO_PROXY')`);
    assert.deepEqual([left, seen()], [['False'], [['NO_PROXY', 'a,b']]]);
  });

  it('lets every user read a service’s key until it is protected', async () => {
    const key = 'HKLM:\\SYSTEM\\CurrentControlSet\\Services\\EventLog';
    assert.match(win.host.readAcl(key), /;KR;;;BU/);
    await win.lines(`$acl = Get-Acl -Path ${key}
      $acl.SetSecurityDescriptorSddlForm('D:P(A;CI;KA;;;SY)(A;CI;KA;;;BA)', 'Access'); Set-Acl -Path ${key} $acl`);
    assert.equal(win.host.readAcl(key), 'O:BAG:SYD:PAI(A;CI;KA;;;SY)(A;CI;KA;;;BA)');
    assert.equal(await win.errorId(`Get-Acl -LiteralPath ${key}`), 'PathNotFound');
  });

  it('keeps an open log from being deleted or renamed until its service is gone', async () => {
    const { host, lines, errorId } = win;
    win.write('C:\\logs.exe', 'logs');
    win.write('C:\\log\\a.log', 'abc');
    fs.utimesSync(host.machine.realPath('C:\\log\\a.log'), 0, new Date('2020-06-01'));
    host.createService({ name: 'logger', commandLine: 'C:\\absent.exe' });
    host.alterService('logger', { commandLine: 'C:\\logs.exe C:\\log\\a.log' });
    await host.startService('logger');
    assert.deepEqual(await lines('ls C:\\log | % { $_.Length; $_.LastWriteTimeUtc.Year; cat $_.FullName }'), [
      '3',
      '2020',
      'abc',
    ]);
    assert.equal(await errorId('Remove-Item C:\\log\\a.log'), 'RemoveFileSystemItemIOError');
    assert.equal(await errorId('Rename-Item C:\\log\\a.log b.log'), 'RenameItemIOError');
    await lines(`Copy-Item C:\\log\\a.log C:\\old.log
      $log = [IO.File]::Open('C:\\log\\a.log', 'Open', 'ReadWrite', 'ReadWrite'); $log.SetLength(1); $log.Dispose()`);
    assert.deepEqual([win.read('C:\\old.log'), win.read('C:\\log\\a.log')].map(String), ['abc', 'a']);
    await host.deleteService('logger');
    assert.equal(win.service('logger'), undefined);
    const rest =
      'Get-Process logs* | Wait-Process; Add-Content C:\\log\\a.log d; $log = Get-Item C:\\log\\a.log; $log | rm; $log.Length';
    assert.deepEqual(await lines(rest), ['4']);
  });
});
