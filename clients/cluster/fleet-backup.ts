// Backs up the decisions in a fleet's status, because a fleet that is recreated or restored has no status.

import { z } from 'zod';
import { FleetStatusSchema, type FleetStatus } from '../../model/api/fleet.js';
import { FLEET_STATUS_CONFIG_MAP } from '../../model/contract/names.js';
import type { ConfigMap } from '../../model/kubernetes/objects.js';
import { parseJson } from '../../model/util/json.js';
import type { Collection } from '../kube/client.js';
import { tolerating } from '../kube/errors.js';
import { isSameJson } from './update.js';

const DecisionsSchema = FleetStatusSchema.pick({
  paused: true,
  rollout: true,
  lastGood: true,
  halt: true,
  lastGoodSettings: true,
  settingsHalt: true,
});
const BackupSchema = z.object({ version: z.literal(1), status: DecisionsSchema });

export class FleetBackup {
  constructor(private readonly configMaps: Collection<ConfigMap>) {}

  /** Returns the stored status, or the backup if neither the reconciler nor a command has written a status yet. */
  async restore(stored: unknown): Promise<FleetStatus> {
    const status = FleetStatusSchema.parse(stored ?? {});
    // The CRD gives a new object an observedGeneration of -1.
    const isWritten = Object.keys(status).some((field) => field !== 'observedGeneration');
    return isWritten ? status : ((await this.read()) ?? status);
  }

  /** Saves the backup. If an operator lacks the permission, the reconciler saves it when it sees the change. */
  async save(status: FleetStatus): Promise<void> {
    const decisions = DecisionsSchema.parse(status);
    if (isSameJson(await tolerating([403], this.read()), decisions)) return;
    const data = { status: JSON.stringify({ version: 1, status: decisions }) };
    const backup = { metadata: { name: FLEET_STATUS_CONFIG_MAP }, data };
    await tolerating([403], this.configMaps.apply(backup));
  }

  private async read(): Promise<FleetStatus | undefined> {
    return parseJson(BackupSchema, (await this.configMaps.get(FLEET_STATUS_CONFIG_MAP))?.data?.status)?.status;
  }
}
