// What a worker has used, by the kernel's own count.

import { readFileSync } from 'node:fs';

const MS_PER_TICK = 10;

export function cpuMs({ pid }: { pid: number }): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8')
    .replace(/^.*\) /, '')
    .split(' ');
  const [user, system] = fields.slice(11, 13);
  return (Number(user) + Number(system)) * MS_PER_TICK;
}

/** The most that it has had resident, in millions of bytes. */
export function peakMb({ pid }: { pid: number }): number {
  const kibibytes = /^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
  return Math.round((Number(kibibytes) * 1024) / 1e6);
}

export function workerOf({ workers: [worker] }: { workers: readonly { pid: number }[] }) {
  if (!worker) throw new Error('The lab has no worker');
  return worker;
}
