import { adoptionActivities } from './adopt.js';
import { hostActivities } from './change-host.js';
import { checkActivities } from './check-worker.js';
import { commitActivities } from './commit.js';
import { cordonActivities } from './cordon.js';
import { drainActivities } from './drain.js';
import type { Engine } from './engine.js';
import { fleetActivities } from './fleet.js';
import { grantActivities } from './grant.js';
import { haltActivities } from './halt.js';
import { identityActivities } from './identify.js';
import { liveSettingsActivities } from './live-settings.js';
import { probationActivities } from './probation.js';
import { probeActivities } from './probe.js';
import { removalActivities } from './remove.js';
import { replacementActivities } from './replace.js';
import { restartActivities } from './restart.js';
import { runActivities } from './runs.js';
import { slotActivities } from './slots.js';
import { stageActivities } from './stage.js';
import { verifyActivities } from './verify.js';

export function createActivities(engine: Engine) {
  return {
    ...runActivities(engine),
    ...identityActivities(engine),
    ...hostActivities(engine),
    ...commitActivities(engine),
    ...haltActivities(engine),
    ...probeActivities(engine),
    ...probationActivities(engine),
    ...stageActivities(engine),
    ...liveSettingsActivities(engine),
    ...restartActivities(engine),
    ...removalActivities(engine),
    ...replacementActivities(engine),
    ...adoptionActivities(engine),
    ...slotActivities(engine),
    ...grantActivities(engine),
    ...cordonActivities(engine),
    ...drainActivities(engine),
    ...verifyActivities(engine),
    ...fleetActivities(engine),
    ...checkActivities(engine),
  };
}

export type Activities = ReturnType<typeof createActivities>;
