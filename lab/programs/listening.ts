// Programs' TCP ports, on their machine's loopback addresses and behind its firewall.

import http from 'node:http';
import https from 'node:https';
import { createServer, isIPv4, type Server, type Socket } from 'node:net';
import { errorMessage } from '../errors.js';
import { addListener, openPipes } from '../host/network/listeners.js';
import { aborted } from '../util/waiting.js';
import type { Process } from './process.js';

export interface Reply {
  status: number;
  body: string;
}

export const NOT_FOUND: Reply = { status: 404, body: '404 page not found\n' };

export interface Request {
  url?: string;
  headers: http.IncomingHttpHeaders;
  /** Unset for a call from the machine itself. */
  socket?: Socket;
}

export interface Site {
  /** Empty or unspecified for every address. */
  address: string;
  port: number;
  /** Asked at each connection. Throwing ends the connection. */
  tls?: () => https.ServerOptions;
  answer: (request: Request) => Reply | Promise<Reply>;
}

const sites = new Map<Site, Process>();
const servers = new Map<string, Server>();

export const isLoopback = (address: string) => isIPv4(address) && address.startsWith('127.');

export const isEveryAddress = (address: string) => ['', '0.0.0.0', '::', '[::]'].includes(address);

/** Serves until the process ends. Throws where Windows would refuse the address or the port. */
export function listen(self: Process, site: Site): void {
  const { address, port } = site;
  const refusal = (why: string) => new Error(`listen tcp ${address}:${port}: bind: ${why}`);
  if (!isEveryAddress(address) && ![...self.machine.addresses, '127.0.0.1', 'localhost'].includes(address)) {
    throw refusal('The requested address is not valid in its context.');
  }
  if (findSite(self.machine, port)) throw refusal('Only one usage of each socket address is normally permitted.');
  sites.set(site, self);
  addListener(self.machine, { address, port, pid: self.context.pid }, self.signal);
  followAddresses();
  void aborted(self.signal).then(() => {
    sites.delete(site);
    followAddresses();
  });
}

/** Holds a named pipe until the process ends. go-winio asks to be its first server, so a second one is refused. */
export function listenOnPipe({ machine, context, signal }: Process, pipe: string): void {
  if (openPipes(machine).includes(pipe)) throw new Error(`open \\\\.\\pipe\\${pipe}: Access is denied.`);
  addListener(machine, { pipe, pid: context.pid }, signal);
}

/** What listens on a port, for a caller on the machine itself. */
export function findSite(machine: Process['machine'], port: number): Site | undefined {
  return [...sites].find(([site, self]) => self.machine === machine && site.port === port && !self.signal.aborted)?.[0];
}

/** Makes the real sockets match the machines' present addresses. */
export function followAddresses(): void {
  const wanted = new Set<string>();
  for (const [site, self] of sites) {
    for (const address of boundAddresses(site, self)) {
      const key = `${address}:${site.port}`;
      wanted.add(key);
      if (!servers.has(key)) servers.set(key, bind(address, site.port, self));
    }
  }
  for (const [key, server] of servers) {
    if (wanted.has(key)) continue;
    server.close();
    servers.delete(key);
  }
}

function boundAddresses(site: Site, { machine }: Process): string[] {
  return machine.addresses.filter((own) => isLoopback(own) && (isEveryAddress(site.address) || own === site.address));
}

function bind(address: string, port: number, self: Process): Server {
  const server = createServer((socket) => {
    socket.on('error', () => undefined);
    const found = [...sites].find(
      ([site, owner]) => site.port === port && boundAddresses(site, owner).includes(address),
    );
    if (found?.[1].machine.allowsInbound(port)) accept(socket, ...found);
    else socket.destroy();
  });
  // Something on this Linux machine has the port, which is no fault of the simulated host.
  server.on('error', (error) => self.log(`the lab cannot serve port ${port}: ${error.message}`));
  return server.listen(port, address);
}

function accept(socket: Socket, site: Site, self: Process): void {
  const cut = () => socket.destroy();
  const handle: http.RequestListener = (request, response) => {
    Promise.resolve(request)
      .then(site.answer)
      .then(({ status, body }) => response.writeHead(status, { connection: 'close' }).end(body), cut);
  };
  self.signal.addEventListener('abort', cut);
  socket.on('close', () => self.signal.removeEventListener('abort', cut));
  try {
    (site.tls ? https.createServer(site.tls(), handle) : http.createServer(handle)).emit('connection', socket);
  } catch (error) {
    self.log(`http: TLS handshake error: ${errorMessage(error)}`);
    cut();
  }
}
