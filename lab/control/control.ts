// How `casement lab down` and `casement lab fault` reach the process that runs a lab.

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { z } from 'zod';
import { LabError, sendable, type SentError } from '../errors.js';
import { labPaths } from '../paths.js';
import { LOOPBACK } from '../util/ports.js';
import type { FaultRequest } from './faults.js';

const PING_TIMEOUT_MS = 10_000;
const REQUEST_TIMEOUT_MS = 120_000;

export type ControlRequest = { action: 'ping' } | { action: 'down' } | ({ action: 'fault' } & FaultRequest);

const ContactSchema = z.object({ pid: z.int(), port: z.int(), token: z.string() });
export type Contact = z.infer<typeof ContactSchema>;

export async function serveControl(handle: (request: ControlRequest) => Promise<void>) {
  const token = randomUUID();
  const answer = async (request: IncomingMessage) => handle((await json(request)) as ControlRequest);
  const server = createServer((request, response) => {
    response.setHeader('connection', 'close');
    if (request.headers.authorization !== `Bearer ${token}`) {
      response.writeHead(401).end();
      return;
    }
    answer(request).then(
      () => response.writeHead(204).end(),
      (error: unknown) => response.writeHead(400).end(JSON.stringify(sendable(error))),
    );
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  const contact: Contact = { pid: process.pid, port: (server.address() as AddressInfo).port, token };
  return { contact, close: () => void server.close() };
}

/** Gives `undefined` unless a lab is running in the folder. A file left by one that was killed does not count. */
export async function findLab(dir: string): Promise<Contact | undefined> {
  const file = labPaths(dir).control;
  if (!existsSync(file)) return undefined;
  try {
    const contact = ContactSchema.parse(JSON.parse(readFileSync(file, 'utf8')));
    if (!isAlive(contact.pid)) return undefined;
    return (await send(contact, { action: 'ping' }, PING_TIMEOUT_MS)).status === 204 ? contact : undefined;
  } catch (error) {
    if (!(error instanceof Error) || error.name !== 'TimeoutError') return undefined;
    throw new LabError('LabFailed', `The lab in ${dir} does not answer. Its process ID is in ${file}.`);
  }
}

export async function askLab(contact: Contact, request: ControlRequest): Promise<void> {
  const reply = await send(contact, request, REQUEST_TIMEOUT_MS);
  if (reply.ok) return;
  const { reason, message } = (await reply.json()) as SentError;
  throw new LabError(reason, message);
}

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

function send({ port, token }: Contact, request: ControlRequest, timeoutMs: number): Promise<Response> {
  return fetch(`http://${LOOPBACK}:${port}/`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(timeoutMs),
  });
}
