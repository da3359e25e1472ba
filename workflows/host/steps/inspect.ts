import type { Inspection } from '../../../activities/host/identify.js';
import type { Plan } from '../../../activities/host/stage.js';
import { failure } from '../../shared/activities.js';
import type { HostRun } from '../host-run.js';

/** For a host that must have joined already. */
export async function inspectNode(run: HostRun): Promise<Inspection> {
  const inspection = await run.step('Inspecting', 'Connecting, and inspecting the host').inspectHost();
  if ('course' in inspection && inspection.course.purpose !== 'join') {
    run.hasTurn ||= !!inspection.hasSlot;
    return inspection;
  }
  throw failure({
    reason: 'NotJoined',
    message: `${run.name} has not finished joining. "casement provision" does that.`,
  });
}

/** Gives `undefined` if the target has gone out of date since the inspection. */
export function stage(run: HostRun, { course, mayYield }: Inspection): Promise<Plan | undefined> {
  const joins = course.purpose === 'join';
  // A repair or a restart finds its files on the host, and must not queue behind the whole fleet's uploads.
  const lane = joins || mayYield ? 'uploads' : 'hosts';
  const upload = () => run.step('Staging', 'Uploading and verifying files', lane).stageFiles(course.target, joins);
  // Nor must an operator's drain of this host.
  return mayYield ? run.yielding(upload) : upload();
}

/** Proves SSH, and that the node's last verified state is whole on its disk. */
export async function stageAsItIs(run: HostRun) {
  for (;;) {
    const inspection = await inspectNode(run);
    const plan = await stage(run, inspection);
    if (plan) return { target: plan.target, timeouts: inspection.timeouts };
  }
}

/** The fleet has named the state that the host came from, so it has nothing to fall back on. */
export const isWayBack = ({ course, fallback }: Inspection) => course.purpose === 'advance' && !fallback;
