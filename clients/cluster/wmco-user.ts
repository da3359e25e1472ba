import { UsernameSchema } from '../../model/api/address.js';
import { KEY_SECRET, KEY_SECRET_FIELD } from '../../model/contract/names.js';
import { Secrets } from '../kube/resources.js';
import type { Cluster } from './cluster.js';

/** Decrypts a user name that WMCO encrypted with the key file's exact bytes. Returns nothing if the key differs. */
export async function decryptUser({ kube, namespace }: Cluster, annotation: string): Promise<string | undefined> {
  const [secret, { decrypt, readMessage }] = await Promise.all([
    kube.of(Secrets, namespace).get(KEY_SECRET),
    import('openpgp'),
  ]);
  const password = Buffer.from(secret?.data?.[KEY_SECRET_FIELD] ?? '', 'base64').toString();
  // The line that starts with "=" is the armour's checksum.
  const body = annotation.split('<wmcoMarker>').filter((line) => !line.startsWith('='));
  try {
    const message = await readMessage({ binaryMessage: Buffer.from(body.join(''), 'base64') });
    const { data } = (await decrypt({ message, passwords: [password] })) as { data: unknown };
    return UsernameSchema.safeParse(data).data;
  } catch {
    return undefined;
  }
}
