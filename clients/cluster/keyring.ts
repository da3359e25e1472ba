import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { UsernameSchema } from '../../model/api/address.js';
import type { SshSettings } from '../../model/api/fleet.js';
import { KEY_SECRET, KEY_SECRET_FIELD, KEYRING_SECRET } from '../../model/contract/names.js';
import type { Secret } from '../../model/kubernetes/objects.js';
import type { FleetSnapshot } from '../../model/reconcile/fleet-config.js';
import { KeyringSchema, keysToKeep, usernamesToKeep, type KeptKey } from '../../model/reconcile/ssh-keys.js';
import { CasementError } from '../../model/util/errors.js';
import { parseJson } from '../../model/util/json.js';
import { memoize } from '../../model/util/memoize.js';
import type { Collection } from '../kube/client.js';
import { OwnedObjects } from '../kube/owned.js';
import type { Bastion } from '../ssh/connection.js';
import { readPrivateKey, type PrivateKey } from '../ssh/private-key.js';

const UsernamesSchema = z.object({ version: z.literal(1), hosts: z.record(z.string(), z.string()) });

/** The field in which a Secret of type kubernetes.io/ssh-auth has its key. */
const SSH_AUTH_FIELD = 'ssh-privatekey';

const readKey = memoize((encoded: string) => readPrivateKey(Buffer.from(encoded, 'base64')), { max: 1 });
const encode = (value: object) => Buffer.from(JSON.stringify(value)).toString('base64');
const decode = (field = '') => Buffer.from(field, 'base64').toString();

function readKeys(secret: Secret | undefined): KeptKey[] {
  if (!secret) return [];
  const kept = parseJson(KeyringSchema, decode(secret.data?.keys));
  if (kept) return kept.keys;
  const remedy = 'Restore it, or delete it if every host accepts the present key.';
  throw new CasementError(
    'KeyringDamaged',
    `Secret ${KEYRING_SECRET} is damaged, or a later version of Casement wrote it. ${remedy}`,
  );
}

function readUsernames(secret: Secret | undefined) {
  return new Map(Object.entries(parseJson(UsernamesSchema, decode(secret?.data?.usernames))?.hosts ?? {}));
}

/** Reads the user's SSH keys. Its own Secret keeps each key that a host may still need, and the hosts' user names. */
export class Keyring {
  constructor(
    private readonly secrets: Collection<Secret>,
    private readonly namespace: string,
  ) {}

  async privateKey(): Promise<PrivateKey> {
    const secret = await this.secrets.get(KEY_SECRET);
    const encoded = secret?.data?.[KEY_SECRET_FIELD];
    if (encoded) return readKey(encoded);
    throw new CasementError('KeyMissing', this.explainMissingKey(KEY_SECRET, secret));
  }

  /** Reads the bastion's login and private key, if the fleet's SSH settings name a bastion. */
  async bastion(ssh: SshSettings): Promise<Bastion | undefined> {
    if (!ssh.bastion) return undefined;
    const { keySecret, ...login } = ssh.bastion;
    const secret = await this.secrets.get(keySecret);
    const encoded = secret?.data?.[KEY_SECRET_FIELD] ?? secret?.data?.[SSH_AUTH_FIELD];
    const source = `The bastion's key in Secret ${keySecret}`;
    if (encoded) return { ...login, key: readPrivateKey(Buffer.from(encoded, 'base64'), source, 'BastionKeyInvalid') };
    throw new CasementError('BastionKeyMissing', `The bastion's ${this.explainMissingKey(keySecret, secret)}`);
  }

  private explainMissingKey(name: string, secret?: object): string {
    const create = `kubectl -n ${this.namespace} create secret generic ${name} --from-file=${KEY_SECRET_FIELD}=FILE`;
    return `Secret ${name} ${secret ? `has no ${KEY_SECRET_FIELD}` : 'does not exist'}. Make it with: ${create}`;
  }

  async earlierKeys(present: PrivateKey): Promise<PrivateKey[]> {
    const keys = readKeys(await this.secrets.get(KEYRING_SECRET));
    const others = keys.filter(({ fingerprint }) => fingerprint !== present.fingerprint);
    return others.map(({ text }) => readPrivateKey(Buffer.from(text)));
  }

  async usernames() {
    return readUsernames(await this.secrets.get(KEYRING_SECRET));
  }

  /** Stores the keys and user names still needed. Returns when the key last changed, or 0 if no old key is kept. */
  async update({ fingerprint, text }: PrivateKey, snapshot: FleetSnapshot): Promise<number> {
    const secret = await this.secrets.get(KEYRING_SECRET);
    const before = readKeys(secret);
    const namesBefore = readUsernames(secret);
    // An Ed25519 key is written differently each time that it is converted.
    const present = { fingerprint, text: before.find((key) => key.fingerprint === fingerprint)?.text ?? text };
    const keys = keysToKeep(before, present, snapshot);
    const names = usernamesToKeep(namesBefore, snapshot);
    if (JSON.stringify(keys) !== JSON.stringify(before) || !isDeepStrictEqual(names, namesBefore)) {
      const usernames = encode({ version: 1, hosts: Object.fromEntries(names) });
      const data = { keys: encode({ version: 1, keys }), usernames };
      await new OwnedObjects().keep(this.secrets, KEYRING_SECRET, { data });
    }
    return Math.max(...keys.map(({ replacedAt = 0 }) => replacedAt));
  }

  /** Decrypts a user name that WMCO encrypted with the key file's exact bytes. Returns nothing if the key differs. */
  async decryptWmcoUser(annotation: string): Promise<string | undefined> {
    const [secret, { decrypt, readMessage }] = await Promise.all([this.secrets.get(KEY_SECRET), import('openpgp')]);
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
}
