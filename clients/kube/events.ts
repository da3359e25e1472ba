import { randomUUID } from 'node:crypto';
import type { Reason } from '../../model/contract/reasons/index.js';
import type { Kube } from './client.js';
import { Events } from './resources.js';

const MAX_EVENT_CHARS = 1024;

interface ObjectReference {
  apiVersion?: string;
  kind?: string;
  namespace: string;
  name: string;
  uid?: string;
}

interface EventDetails {
  type: 'Normal' | 'Warning';
  reason?: Reason;
  message?: string;
  at?: string;
}

/** Records an Event, and ignores any failure, because a quota on Events must not stop the work. */
export async function recordEvent(
  kube: Kube,
  involvedObject: ObjectReference,
  { type, reason, message, at }: EventDetails,
): Promise<void> {
  const time = at ?? new Date().toISOString();
  const event = {
    metadata: { name: `${involvedObject.name}.${randomUUID().slice(0, 13)}` },
    involvedObject,
    type,
    reason,
    message: message?.slice(0, MAX_EVENT_CHARS),
    source: { component: 'casement' },
    firstTimestamp: time,
    lastTimestamp: time,
    count: 1,
  };
  await kube
    .of(Events, involvedObject.namespace)
    .create(event)
    .catch(() => undefined);
}
