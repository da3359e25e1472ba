import { Connection, type Client } from '@temporalio/client';
import { CLUSTER_ATTRIBUTE, HOST_ATTRIBUTE } from '../../model/names.js';

const NAMES = [CLUSTER_ATTRIBUTE, HOST_ATTRIBUTE];
/** `temporal.api.enums.v1.IndexedValueType.INDEXED_VALUE_TYPE_KEYWORD` */
const KEYWORD = 2;

export const REGISTER_COMMAND = `temporal operator search-attribute create ${NAMES.map((name) => `--name ${name} --type Keyword`).join(' ')}`;

/** A workflow that sets an unregistered attribute is stuck, so this is true only once the server accepts them. */
export async function ensureSearchAttributes(client: Client): Promise<boolean> {
  const { connection } = client;
  const { namespace } = client.options;
  const usable = () =>
    client.workflow.count(NAMES.map((name) => `${name} = ""`).join(' AND ')).then(
      () => true,
      () => false,
    );
  if (await usable()) return true;
  if (!(connection instanceof Connection)) return false;
  const searchAttributes = Object.fromEntries(NAMES.map((name) => [name, KEYWORD]));
  // Refused on Temporal Cloud, and when another worker has just done it.
  await connection.operatorService.addSearchAttributes({ namespace, searchAttributes }).catch(() => undefined);
  return usable();
}
