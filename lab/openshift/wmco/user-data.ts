import type { Kube } from '../../../clients/kube/client.js';
import { Secrets } from '../../../clients/kube/resources.js';
import { apply } from '../../cluster/apply.js';
import { base64 } from '../../cluster/kubeconfig.js';
import { readPlatform } from '../machines.js';
import { MACHINE_NAMESPACE, manifest, USER_DATA_SECRET } from '../resources.js';

/** Writes `windows-user-data` with a script that has the effects of WMCO's. */
export async function writeWmcoUserData(lab: { kube: Kube; publicKey: string }): Promise<void> {
  const script = firstBootScript(lab.publicKey.trim().split(' ').slice(0, 2).join(' '));
  const userData =
    (await readPlatform(lab)) === 'gcp' ? script : `<powershell>\n${script}</powershell>\n<persist>true</persist>\n`;
  const metadata = { namespace: MACHINE_NAMESPACE, name: USER_DATA_SECRET };
  await apply(lab.kube, [manifest(Secrets, metadata, { data: { userData: base64(userData) } })]);
}

const firstBootScript = (publicKey: string) => String.raw`
Get-LocalUser | Where-Object Name -eq 'Administrator' | Enable-LocalUser
Add-WindowsCapability -Online -Name 'OpenSSH.Server~~~~0.0.1.0'
New-NetFirewallRule -DisplayName ContainerLogsPort -Protocol TCP -LocalPort 10250
New-NetFirewallRule -DisplayName WindowsExporter -Protocol TCP -LocalPort 9182
Set-NetFirewallRule -Name OpenSSH-Server-In-TCP -Profile Any -Enabled True
Set-Service sshd -StartupType Automatic
Start-Service sshd
$config = 'C:\ProgramData\ssh\sshd_config'
Set-Content $config ((Get-Content $config) -replace '^#PasswordAuthentication yes', 'PasswordAuthentication no')
$keys = 'C:\ProgramData\ssh\administrators_authorized_keys'
Set-Content $keys '${publicKey}' -Encoding Ascii
$acl = Get-Acl $keys
$acl.SetSecurityDescriptorSddlForm('D:P(A;;FA;;;BA)(A;;FA;;;SY)', 'Access')
Set-Acl $keys $acl
Restart-Service sshd
`;
