import { certificateActivities } from './certificates.js';
import { hostActivities } from './change-host.js';
import { drainActivities } from './drain.js';
import type { Engine } from './engine.js';
import { fleetActivities } from './fleet.js';
import { identityActivities } from './identify.js';
import { runActivities } from './runs.js';
import { serviceActivities } from './service.js';
import { verifyActivities } from './verify.js';

export function createActivities(engine: Engine) {
  return {
    ...runActivities(engine),
    ...identityActivities(engine),
    ...hostActivities(engine),
    ...serviceActivities(engine),
    ...drainActivities(engine),
    ...verifyActivities(engine),
    ...certificateActivities(engine),
    ...fleetActivities(engine),
  };
}

export type Activities = ReturnType<typeof createActivities>;
