import { randomUUID } from 'node:crypto';
import type { Reason } from '../../model/contract/reasons/index.js';
import type { Kube } from './client.js';
import { Events } from './resources.js';

const MOST_EVENT_CHARS = 1024;

interface Subject {
  apiVersion?: string;
  kind?: string;
  namespace: string;
  name: string;
  uid?: string;
}

interface News {
  type: 'Normal' | 'Warning';
  reason?: Reason;
  message?: string;
  at?: string;
}

/** Events are a courtesy, so this never fails: a quota on them must not stop the work. */
export async function recordEvent(
  kube: Kube,
  involvedObject: Subject,
  { type, reason, message, at }: News,
): Promise<void> {
  const time = at ?? new Date().toISOString();
  const event = {
    metadata: { name: `${involvedObject.name}.${randomUUID().slice(0, 13)}` },
    involvedObject,
    type,
    reason,
    message: message?.slice(0, MOST_EVENT_CHARS),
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
