import { setTimeout as sleep } from 'node:timers/promises';
import { Connection, type Client } from '@temporalio/client';
import { CLUSTER_ATTRIBUTE, HOST_ATTRIBUTE } from '../../model/contract/names.js';

const NAMES = [CLUSTER_ATTRIBUTE, HOST_ATTRIBUTE];
/** `temporal.api.enums.v1.IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD` */
const KEYWORD = 2;
/** A server's caches take some seconds to learn of a new attribute. */
const CHECKS_AFTER_REGISTERING = 15;
const CHECK_INTERVAL_MS = 1000;

/** The command that registers them by hand. It reads the same TEMPORAL_* variables as the worker. */
export const REGISTER_COMMAND = `temporal operator search-attribute create ${NAMES.map((name) => `--name ${name} --type Keyword`).join(' ')}`;

/** Whether the server knows the attributes. It refuses a query that names an unknown one. */
function areKnown(client: Client): Promise<boolean> {
  const query = NAMES.map((name) => `${name} = ""`).join(' AND ');
  return client.workflow.count(query).then(Boolean, () => false);
}

/** Registers the attributes, and returns true once the server accepts them. Setting an unknown one blocks a run. */
export async function ensureSearchAttributes(client: Client): Promise<boolean> {
  if (await areKnown(client)) return true;
  // Temporal Cloud refuses to add them, and so does a server where another worker has just added them.
  let checksLeft = (await addMissing(client).catch(() => false)) ? CHECKS_AFTER_REGISTERING : 1;
  while (!(await areKnown(client))) {
    if (--checksLeft === 0) return false;
    await sleep(CHECK_INTERVAL_MS);
  }
  return true;
}

/** Returns true if it added any. */
async function addMissing({ connection, options: { namespace } }: Client): Promise<boolean> {
  if (!(connection instanceof Connection)) return false;
  const { customAttributes } = await connection.operatorService.listSearchAttributes({ namespace });
  const missing = NAMES.filter((name) => !(name in customAttributes));
  if (missing.length === 0) return false;
  const searchAttributes = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
  await connection.operatorService.addSearchAttributes({ namespace, searchAttributes });
  return true;
}
