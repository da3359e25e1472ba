// The only way for an activity to stop a node's services.

import type { WindowsHost } from '../clients/windows/host.js';
import type { Permit } from '../model/progress.js';
import { withConnection } from './connect.js';
import type { Engine } from './engine.js';
import { assertPermitted } from './slots.js';
import { cancellation, type Claimed } from './wrap.js';

export async function onDrainedHost<T>(
  engine: Engine,
  work: Claimed,
  permit: Permit,
  disrupt: (windows: WindowsHost) => Promise<T>,
): Promise<T> {
  await assertPermitted(engine, work, permit);
  return withConnection(engine.cluster, work.host, cancellation(), disrupt);
}
