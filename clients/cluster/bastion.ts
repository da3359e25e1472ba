import type { SshSettings } from '../../model/api/fleet.js';
import { KEY_SECRET_FIELD } from '../../model/contract/names.js';
import { CasementError } from '../../model/util/errors.js';
import { Secrets } from '../kube/resources.js';
import type { Bastion } from '../ssh/connection.js';
import { readPrivateKey } from '../ssh/private-key.js';
import type { Cluster } from './cluster.js';

/** The field in which a Secret of type kubernetes.io/ssh-auth has its key. */
const STANDARD_FIELD = 'ssh-privatekey';

/** Reads the bastion's login and private key, if the fleet's SSH settings name a bastion. */
export async function readBastion({ kube, namespace }: Cluster, ssh: SshSettings): Promise<Bastion | undefined> {
  if (!ssh.bastion) return undefined;
  const { keySecret, ...login } = ssh.bastion;
  const secret = await kube.of(Secrets, namespace).get(keySecret);
  const encoded = secret?.data?.[KEY_SECRET_FIELD] ?? secret?.data?.[STANDARD_FIELD];
  const source = `The bastion's key in Secret ${keySecret}`;
  if (encoded) return { ...login, key: readPrivateKey(Buffer.from(encoded, 'base64'), source, 'BastionKeyInvalid') };
  const create = `kubectl -n ${namespace} create secret generic ${keySecret} --from-file=${KEY_SECRET_FIELD}=FILE`;
  const fault = secret ? `has no ${KEY_SECRET_FIELD}` : 'does not exist';
  throw new CasementError('BastionKeyMissing', `The bastion's Secret ${keySecret} ${fault}. Make it with: ${create}`);
}
