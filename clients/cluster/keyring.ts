import { isDeepStrictEqual } from 'node:util';
import { KEYRING_SECRET } from '../../model/contract/names.js';
import type { Secret } from '../../model/kubernetes/objects.js';
import type { FleetSnapshot } from '../../model/reconcile/fleet-config.js';
import { KeyringSchema, keysToKeep, type KeptKey } from '../../model/reconcile/ssh-keys.js';
import { UsernamesSchema, usernamesToKeep, type Usernames } from '../../model/reconcile/usernames.js';
import { CasementError } from '../../model/util/errors.js';
import { parseJson } from '../../model/util/json.js';
import type { Kube } from '../kube/client.js';
import { OwnedObjects } from '../kube/owned.js';
import { Secrets } from '../kube/resources.js';
import { readPrivateKey, type PrivateKey } from '../ssh/private-key.js';

const encoded = (value: object) => Buffer.from(JSON.stringify(value)).toString('base64');
const decoded = (field = '') => Buffer.from(field, 'base64').toString();

function readKeys(secret: Secret | undefined): KeptKey[] {
  if (!secret) return [];
  const kept = parseJson(KeyringSchema, decoded(secret.data?.keys));
  if (kept) return kept.keys;
  const remedy = 'Restore it, or delete it if every host accepts the present key.';
  throw new CasementError('KeyringDamaged', `Secret ${KEYRING_SECRET} is damaged, or a later Casement's. ${remedy}`);
}

function readUsernames(secret: Secret | undefined): Usernames {
  return new Map(Object.entries(parseJson(UsernamesSchema, decoded(secret?.data?.usernames))?.hosts ?? {}));
}

/** Casement's own Secret, with every SSH key that a host may still need, and the hosts' user names. */
export class Keyring {
  constructor(
    private readonly kube: Kube,
    private readonly namespace: string,
  ) {}

  /** Returns the keys that the present key has replaced. */
  async earlierKeys(present: PrivateKey): Promise<PrivateKey[]> {
    const others = readKeys(await this.read()).filter(({ fingerprint }) => fingerprint !== present.fingerprint);
    return others.map(({ text }) => readPrivateKey(Buffer.from(text)));
  }

  async usernames(): Promise<Usernames> {
    return readUsernames(await this.read());
  }

  /** Stores the keys and user names still needed. Returns when the key last changed, or 0 if no old key is kept. */
  async update({ fingerprint, text }: PrivateKey, snapshot: FleetSnapshot): Promise<number> {
    const secret = await this.read();
    const [before, namesBefore] = [readKeys(secret), readUsernames(secret)];
    // An Ed25519 key is written differently each time that it is converted.
    const present = { fingerprint, text: before.find((key) => key.fingerprint === fingerprint)?.text ?? text };
    const [keys, names] = [keysToKeep(before, present, snapshot), usernamesToKeep(namesBefore, snapshot)];
    if (JSON.stringify(keys) !== JSON.stringify(before) || !isDeepStrictEqual(names, namesBefore)) {
      const usernames = encoded({ version: 1, hosts: Object.fromEntries(names) });
      const data = { keys: encoded({ version: 1, keys }), usernames };
      await new OwnedObjects().keep(this.kube.of(Secrets, this.namespace), KEYRING_SECRET, { data });
    }
    return Math.max(...keys.map(({ replacedAt = 0 }) => replacedAt));
  }

  private read(): Promise<Secret | undefined> {
    return this.kube.of(Secrets, this.namespace).get(KEYRING_SECRET);
  }
}
