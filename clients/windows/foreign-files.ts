import type { Observation } from '../../model/desired-state/observation.js';
import { resourceKey, type DesiredResource } from '../../model/desired-state/resources.js';
import { unlistedFiles } from '../../model/identity/conflicts.js';
import type { SshConnection } from '../ssh/connection.js';

/** Adds the files that are not Casement's but lie at wanted paths. It uses SFTP, so nothing is uploaded or run. */
export async function withForeignFiles(ssh: SshConnection, observed: Observation, wanted: DesiredResource[]) {
  const check = async (file: DesiredResource) =>
    (await ssh.files.exists(file.name)) ? [{ key: resourceKey(file), exists: false, foreign: true }] : [];
  const foreign = await Promise.all(unlistedFiles(wanted, observed).map(check));
  return { ...observed, states: [...observed.states, ...foreign.flat()] };
}
