// What stands before a production Temporal: it ends TLS, asks for credentials, and keeps the operator's calls out.

import { once } from 'node:events';
import { connect, createSecureServer, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import type { AddressInfo, Socket } from 'node:net';
import type { KeyPair } from '../../lab/util/pki.js';

interface GatewayOptions {
  upstream: string;
  server: KeyPair;
  /** Asks for a client certificate from this CA. */
  clientCa?: string;
  apiKey?: string;
  signal: AbortSignal;
}

const GRPC = { ':status': 200, 'content-type': 'application/grpc' };

function checkApiKey(headers: IncomingHttpHeaders, apiKey?: string) {
  if (apiKey && headers.authorization !== `Bearer ${apiKey}`) return { 'grpc-status': 16, 'grpc-message': 'bad key' };
  if (headers[':path']?.includes('.OperatorService/')) return { 'grpc-status': 7, 'grpc-message': 'not allowed' };
  return undefined;
}

/** Gives its address. */
export async function startGateway({ upstream, server, clientCa, apiKey, signal }: GatewayOptions): Promise<string> {
  const ignore = () => undefined;
  const temporal = connect(`http://${upstream}`).on('error', ignore);

  function forward(stream: ServerHttp2Stream, headers: IncomingHttpHeaders) {
    const request = temporal.request({ ...headers, ':scheme': 'http' });
    let trailers = {};
    request.on('error', () => stream.destroy()).on('trailers', (received) => (trailers = received));
    request.on('response', (response) => {
      if (stream.destroyed) return;
      if ('grpc-status' in response) return stream.respond(response, { endStream: true });
      stream.respond(response, { waitForTrailers: true });
      request.pipe(stream.on('wantTrailers', () => stream.sendTrailers(trailers)));
    });
    stream.on('close', () => request.destroy()).pipe(request);
  }

  const gateway = createSecureServer({ ...server, ca: clientCa, requestCert: Boolean(clientCa) });
  gateway.on('stream', (stream: ServerHttp2Stream, headers) => {
    stream.on('error', ignore);
    const error = checkApiKey(headers, apiKey);
    if (error) stream.resume().respond({ ...GRPC, ...error }, { endStream: true });
    else forward(stream, headers);
  });
  const sockets = new Set<Socket>();
  gateway.on('connection', (socket: Socket) => sockets.add(socket));
  signal.addEventListener('abort', () => {
    gateway.close();
    sockets.forEach((socket) => socket.destroy());
    temporal.destroy();
  });
  await once(gateway.listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${(gateway.address() as AddressInfo).port}`;
}
