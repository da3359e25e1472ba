// One TCP connection to a pod's port, through the API server's port-forward over a WebSocket.

import { Duplex } from 'node:stream';
import { WebSocket } from 'ws';
import type { Metadata } from '../../model/kubernetes/objects.js';
import type { Kube } from './client.js';
import { Pods } from './resources.js';
import { REQUEST_TIMEOUT_MS } from './transport.js';

const PROTOCOL = 'v4.channel.k8s.io';
/** A message's first byte is its channel. The other channel carries the kubelet's errors. */
const DATA_CHANNEL = 0;
/** Each channel starts with the port's number. */
const PORT_BYTES = 2;

export async function connectToPod(kube: Kube, { namespace, name }: Metadata, port: number): Promise<Duplex> {
  const { transport } = kube;
  const path = `${kube.of(Pods, namespace).path}/${encodeURIComponent(name)}/portforward`;
  const options = { ...(await transport.prepare()), perMessageDeflate: false };
  const socket = new WebSocket(`${transport.server}${path}?ports=${port}`, PROTOCOL, options);
  let deadline: NodeJS.Timeout | undefined;
  try {
    return await new Promise<Duplex>((resolve, reject) => {
      deadline = setTimeout(() => reject(transport.unreachable('it did not answer in time')), REQUEST_TIMEOUT_MS);
      socket.on('open', () => resolve(toStream(socket)));
      socket.on('error', (error) => reject(transport.unreachable(error)));
      socket.on('unexpected-response', (_request, response) => {
        transport.readError({ method: 'GET', path }, response).then(reject, reject);
      });
    });
  } catch (error) {
    socket.terminate();
    throw error;
  } finally {
    clearTimeout(deadline);
  }
}

function toStream(socket: WebSocket): Duplex {
  const stream = new Duplex({
    read: () => socket.resume(),
    write: (chunk: Buffer, _encoding, done) => socket.send(Buffer.concat([Buffer.of(DATA_CHANNEL), chunk]), done),
    // The protocol cannot close one direction alone.
    final(done) {
      socket.close();
      done();
    },
    destroy(error, done) {
      socket.terminate();
      done(error);
    },
  });
  const started = new Set<number | undefined>();
  socket.on('message', (message: Buffer) => {
    const [channel] = message;
    const content = message.subarray(started.has(channel) ? 1 : 1 + PORT_BYTES);
    started.add(channel);
    if (content.length === 0) return;
    if (channel !== DATA_CHANNEL) stream.destroy(new Error(content.toString()));
    else if (!stream.push(content)) socket.pause();
  });
  socket.on('close', () => stream.push(null));
  // Keep an early error from being unhandled, since the caller adds its listener a moment later.
  return stream.on('error', () => undefined);
}
