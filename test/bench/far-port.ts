// A process of its own, so that it takes no time from either client: far-port.ts PORT ROUND_TRIP_MS
// It prints a port that leads to PORT across a network, and ends when its standard input does.

import net from 'node:net';
import { acrossNetwork } from '../../lab/host/latency.js';
import { LOOPBACK } from '../../lab/util/ports.js';

const [port = 0, roundTripMs = 0] = process.argv.slice(2).map(Number);

const server = net.createServer({ noDelay: true }, (socket) => {
  const [client, far] = [acrossNetwork(socket, roundTripMs), net.connect({ host: LOOPBACK, port, noDelay: true })];
  for (const end of [socket, client, far]) end.on('error', () => end.destroy());
  client.on('close', () => far.destroy());
  client.pipe(far).pipe(client);
});
server.listen(0, LOOPBACK, () => process.stdout.write(`${(server.address() as net.AddressInfo).port}\n`));
process.stdin.resume().on('end', () => process.exit());
