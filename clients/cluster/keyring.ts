import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { KEYRING_SECRET } from '../../model/contract/names.js';
import type { Secret } from '../../model/kubernetes/objects.js';
import type { FleetSnapshot } from '../../model/reconcile/fleet-config.js';
import { KeyringSchema, keysToKeep, usernamesToKeep, type KeptKey } from '../../model/reconcile/ssh-keys.js';
import { CasementError } from '../../model/util/errors.js';
import { parseJson } from '../../model/util/json.js';
import type { Collection } from '../kube/client.js';
import { OwnedObjects } from '../kube/owned.js';
import { readPrivateKey, type PrivateKey } from '../ssh/private-key.js';

const UsernamesSchema = z.object({ version: z.literal(1), hosts: z.record(z.string(), z.string()) });

const encoded = (value: object) => Buffer.from(JSON.stringify(value)).toString('base64');
const decoded = (field = '') => Buffer.from(field, 'base64').toString();

function readKeys(secret: Secret | undefined): KeptKey[] {
  if (!secret) return [];
  const kept = parseJson(KeyringSchema, decoded(secret.data?.keys));
  if (kept) return kept.keys;
  const remedy = 'Restore it, or delete it if every host accepts the present key.';
  throw new CasementError(
    'KeyringDamaged',
    `Secret ${KEYRING_SECRET} is damaged, or a later version of Casement wrote it. ${remedy}`,
  );
}

function readUsernames(secret: Secret | undefined) {
  return new Map(Object.entries(parseJson(UsernamesSchema, decoded(secret?.data?.usernames))?.hosts ?? {}));
}

/** Casement's own Secret, with every SSH key that a host may still need, and the hosts' user names. */
export class Keyring {
  constructor(private readonly secrets: Collection<Secret>) {}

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
      const usernames = encoded({ version: 1, hosts: Object.fromEntries(names) });
      const data = { keys: encoded({ version: 1, keys }), usernames };
      await new OwnedObjects().keep(this.secrets, KEYRING_SECRET, { data });
    }
    return Math.max(...keys.map(({ replacedAt = 0 }) => replacedAt));
  }
}
