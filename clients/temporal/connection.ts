import { Client, Connection } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { CasementError, messageOf } from '../../model/errors.js';

export interface TemporalFlags {
  temporalAddress?: string;
  temporalNamespace?: string;
  temporalProfile?: string;
}

/** Temporal's own variables and profiles, with flags on top. */
export function temporalOptions(flags: TemporalFlags) {
  try {
    const { connectionOptions, namespace } = loadClientConnectConfig({ profile: flags.temporalProfile });
    const address = flags.temporalAddress ?? connectionOptions.address ?? 'localhost:7233';
    return {
      connection: { ...connectionOptions, address },
      namespace: flags.temporalNamespace ?? namespace ?? 'default',
    };
  } catch (cause) {
    throw new CasementError('Usage', `Cannot read Temporal's configuration: ${messageOf(cause)}`);
  }
}

export async function connectTemporal(flags: TemporalFlags): Promise<Client> {
  const { connection, namespace } = temporalOptions(flags);
  try {
    return new Client({ connection: await Connection.connect({ ...connection, connectTimeout: '5s' }), namespace });
  } catch (cause) {
    const remedy = 'Check that it runs, and set TEMPORAL_ADDRESS or --temporal-address.';
    throw new CasementError('TemporalUnreachable', `Cannot reach Temporal at ${connection.address}. ${remedy}`, {
      cause,
    });
  }
}
