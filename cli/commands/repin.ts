import { Command } from 'commander';
import { HostKeySchema } from '../../model/api/host-key.js';
import { displayName, requireHost } from '../../model/api/host.js';
import { parseFlag } from '../common/input.js';
import { usingCluster, withCluster, type ClusterFlags } from '../common/options.js';
import { print, say } from '../common/output.js';

export function repinCommand(): Command {
  const command = new Command('repin')
    .description('accept a new SSH host key for a host that was rebuilt')
    .argument('<host>', 'a node name or an address')
    .option(
      '--host-key <key>',
      'the new public key or its SHA256: fingerprint (default: the next key that the host presents)',
    );
  return withCluster(command).action(async (text: string, flags: ClusterFlags & { hostKey?: string }) => {
    const hostKey = parseFlag(HostKeySchema.optional(), flags.hostKey, '--host-key');
    await usingCluster(flags, async ({ hosts }) => {
      const host = requireHost(await hosts.list(), text);
      const name = displayName(host);
      if (host.spec.declaredHostKey)
        say(`◎ The entry of ${name} has a hostKey= line, which overrides the pinned key. Correct that line too.`);
      await hosts.updateSpec(host.name, { hostKey, repinned: host.spec.id ? true : undefined });
      await hosts.updateStatus(host.name, { lastFailure: undefined });
      const accepted = hostKey ? 'only the key given' : 'the next key that it shows';
      print([`✔ ${name} is pinned to ${accepted}, and will be inspected now`]);
    });
  });
}
