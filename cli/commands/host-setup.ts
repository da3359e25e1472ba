import { Command } from 'commander';
import { formatKey } from '../../model/api/host-key.js';
import { decodeText } from '../../model/util/text.js';
import { readInput, usageError } from '../common/input.js';
import { usingCluster, withCluster, type ClusterFlags } from '../common/options.js';

type Flags = ClusterFlags & { key?: string; disablePasswordLogin?: boolean };

/** Returns the public key of a key file. It is formatted anew, so that none of the file's text reaches the script. */
async function readPublicKey(file: string): Promise<string> {
  const { default: ssh2 } = await import('ssh2');
  const { readPrivateKey } = await import('../../clients/ssh/private-key.js');
  const bytes = await readInput(file);
  const text = decodeText(bytes).trim();
  if (!/^(ssh-|ecdsa-)/.test(text)) return readPrivateKey(bytes, file, 'Usage').publicKey;
  const key = ssh2.utils.parseKey(text);
  if (key instanceof Error || text.includes('\n')) {
    throw usageError(`${file} is not one whole public key. Give the .pub file that ssh-keygen wrote.`);
  }
  return formatKey(key.getPublicSSH());
}

export function hostSetupCommand(): Command {
  const command = new Command('host-setup')
    .description('print the PowerShell script that prepares a host for SSH; it holds only the public key')
    .option('--key <file>', "a public or private key (default: the cluster's cloud-private-key)")
    .option('--disable-password-login', 'turn off password login even if sshd is already running');
  return withCluster(command).action(async (flags: Flags) => {
    const publicKey = flags.key
      ? await readPublicKey(flags.key)
      : (await usingCluster(flags, ({ keyring }) => keyring.privateKey())).publicKey;
    const { hostSetupScript } = await import('../../clients/windows/scripts.js');
    process.stdout.write(hostSetupScript(publicKey, flags));
  });
}
