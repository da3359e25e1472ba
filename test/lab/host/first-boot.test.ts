import assert from 'node:assert/strict';
import type { Cloud } from '../../../lab/host/index.js';
import { newSshKey } from '../../../lab/host/ssh-key.js';
import { connect, KEY, useHosts } from '../../support/lab-host.js';

const KEYS = 'C:\\ProgramData\\ssh\\administrators_authorized_keys';
const CONFIG = 'C:\\ProgramData\\ssh\\sshd_config';
const REFUSED = { level: 'client-authentication' };
const GCP: Cloud = { platform: 'gcp', instanceId: '1', hostname: 'a', instanceType: 'b', region: 'c', zone: 'd' };

const INSTALL = `$null = Get-WindowsCapability -Online -Name OpenSSH.Server* | Add-WindowsCapability -Online
  Set-Service sshd -StartupType Automatic; Start-Service sshd`;
const AUTHORISE = `Set-Content ${KEYS} '${KEY.publicKey}'`;
const TIGHTEN = `$null = icacls ${KEYS} /inheritance:r /grant '*S-1-5-32-544:F' /grant SYSTEM:F`;

describe('a simulated host’s first boot', () => {
  const start = useHosts();

  it('lets nobody in until user data has installed sshd and authorised a key properly', async () => {
    const { host, lines } = await start({ openSsh: false, failingDownloads: 1 }, 'capi');
    const run = async (script: string) => (await host.runUserData(`<powershell>${script}</powershell>`)).output;
    assert.match((await host.runUserData(INSTALL)).output, /nothing was run/);
    assert.match(await run(INSTALL), /0x8024402c/);
    await assert.rejects(connect(host), { level: 'client-socket' });
    assert.equal(await run(`${INSTALL}; ${AUTHORISE}`), '');
    await assert.rejects(connect(host), REFUSED, 'users can read the file');
    assert.equal(await run(`${TIGHTEN}; '${KEY.publicKey}' > ${KEYS}`), '');
    await assert.rejects(connect(host), REFUSED, 'the file is UTF-16');
    await run(AUTHORISE);

    await lines(`(Get-Content ${CONFIG}) -replace '#(PasswordAuthentication) yes', '$1 no' | Set-Content ${CONFIG}`);
    assert.equal(host.offersPasswordLogin(), true);
    await lines('Restart-Service sshd');
    assert.equal(host.offersPasswordLogin(), false);

    const other = newSshKey();
    await lines(`Set-Content ${KEYS} '${other.publicKey}'`);
    await host.reboot();
    await connect(host, { privateKey: other.privateKey });
    await assert.rejects(connect(host), REFUSED);
  });

  it('puts its key back at each boot when the user data persists', async () => {
    const open = 'Set-NetFirewallRule OpenSSH-Server-In-TCP -Profile Any';
    const userData = `<powershell>${INSTALL}; ${AUTHORISE}; ${TIGHTEN}; ${open}</powershell>\n<persist>true</persist>`;
    const { host } = await start({ userData, build: 26100 });
    await host.userDataRun();
    host.setAuthorizedKeys([newSshKey().publicKey]);
    await host.reboot();
    await host.userDataRun();
    assert.deepEqual(host.authorizedKeys(), [KEY.publicKey]);
    await connect(host);
  });

  it('needs the administrator enabled on GCP, and knows groups only in the host’s language', async () => {
    const { host } = await start({ cloud: GCP, language: 'de', openSsh: false });
    const rule = (who: string) =>
      `$acl.SetAccessRule((New-Object Security.AccessControl.FileSystemAccessRule(${who}, 'FullControl', 'Allow')))`;
    const first = await host.runUserData(`${INSTALL}; ${AUTHORISE}
      $acl = Get-Acl ${KEYS}; $acl.SetAccessRuleProtection($true, $false)
      try { ${rule("'Administrators'")} } catch { 'unknown' }
      ${rule("[Security.Principal.SecurityIdentifier]'S-1-5-32-544'")}; ${rule("'SYSTEM'")}; $acl | Set-Acl
      try { Enable-LocalUser Administrator -ErrorAction Stop } catch { 'no password' }`);
    assert.equal(first.output, 'unknown\r\nno password\r\n');
    await assert.rejects(connect(host), REFUSED);
    await host.runUserData(`$user = Get-LocalUser | ? SID -like *-500
      $user | Set-LocalUser -Password (ConvertTo-SecureString "A$(New-Guid)" -AsPlainText -Force); $user | Enable-LocalUser`);
    await connect(host);
  });

  it('takes a new name at the next boot, and tells of its updates', async () => {
    const { host, lines, errorId } = await start({ ubr: 587, hotfixes: ['KB1'] });
    assert.equal(await errorId('Rename-Computer a_b'), 'InvalidNewName');
    assert.equal(await errorId('Rename-Computer sixteen-letters-x'), 'InvalidOperation');
    assert.deepEqual(await lines('Rename-Computer sixteen-letters-x -Force 3>$null; hostname'), ['Win-1']);
    await host.reboot();
    assert.equal(host.machine.hostname, 'sixteen-letters-x');
    const printed = await lines(`hostname; $env:COMPUTERNAME; (Get-HotFix).HotFixID
      (Get-ItemProperty 'HKLM:\\SOFTWARE\\Microsoft\\Windows NT\\CurrentVersion').UBR`);
    assert.deepEqual(printed, ['sixteen-letters-x', 'SIXTEEN-LETTERS', 'KB1', '587']);
    assert.equal(await errorId('Get-HotFix KB5012637'), 'GetHotFixNoEntriesFound');
  });
});
