import type { Cluster } from '../../clients/cluster/cluster.js';
import type { HostRecord } from '../../model/api/host.js';
import { CasementError, hasReason } from '../../model/util/errors.js';
import { cancellation } from '../common/activity.js';
import { onHost } from './connect.js';

/** Rotates the host's SSH key: adds the present key, verifies it with a new login, and only then removes old ones. */
export async function moveToPresentKey(cluster: Cluster, host: HostRecord): Promise<void> {
  const key = await cluster.settings.privateKey();
  const earlier = (await cluster.keyring.earlierKeys(key)).map(({ publicKey }) => publicKey);
  const keys = { wanted: key.publicKey, earlier };
  const hasOldKey = await onHost(cluster, host, cancellation(), async (windows) => {
    if (windows.keyFingerprint !== key.fingerprint) {
      await windows.authorize({ ...keys, withdraw: false });
      await windows.logInWith(key).catch((error: unknown) => {
        if (!hasReason(error, 'KeyRefused')) throw error;
        const remedy =
          'The old key still works. Check AuthorizedKeysFile and PubkeyAcceptedAlgorithms in its sshd_config.';
        throw new CasementError(
          'NewKeyRefused',
          `${host.spec.address} refuses key ${key.fingerprint}, although it was added. ${remedy}`,
        );
      });
    }
    // A BYOH host's owner may use the old key for more than Casement.
    return windows.authorize({ ...keys, withdraw: host.spec.source === 'machine' });
  });
  await cluster.hosts.updateStatus(host.name, { key: key.fingerprint, hasOldKey: hasOldKey || undefined });
}
