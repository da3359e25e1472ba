import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

/** Starts a proxy on loopback that answers CONNECT by the login alone. It dials nothing. */
export async function startProxy(login: string) {
  const answers: number[] = [];
  const server = createServer().on('connect', ({ headers }, socket) => {
    const isLoggedIn = headers['proxy-authorization'] === `Basic ${btoa(login)}`;
    answers.push(isLoggedIn ? 200 : 407);
    socket.on('error', () => undefined).resume();
    socket.end(`HTTP/1.1 ${isLoggedIn ? '200 OK' : '407 Proxy Authentication Required'}\r\n\r\n`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { host: `127.0.0.1:${(server.address() as AddressInfo).port}`, answers, stop: () => server.close() };
}
