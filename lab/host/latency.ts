import type { Socket } from 'node:net';
import { Duplex } from 'node:stream';

/** Runs each action `delayMs` after it was given, in order, and counts no delay from before `opensAt`. */
function delayLine(delayMs: number, opensAt: number) {
  const underWay: { due: number; action: () => void }[] = [];
  const deliver = (): void => {
    for (let [next] = underWay; next; [next] = underWay) {
      const leftMs = next.due - performance.now();
      if (leftMs > 0) return void setTimeout(deliver, leftMs);
      next.action();
      underWay.shift();
    }
  };
  return (action: () => void) => {
    if (underWay.push({ due: Math.max(performance.now(), opensAt) + delayMs, action }) === 1) deliver();
  };
}

/**
 * An accepted socket as the server would see it across a network with this round trip, TCP's own handshake included.
 * The link has no limit of its own: SSH's window bounds what is under way.
 */
export function acrossNetwork(socket: Socket, roundTripMs: number): Duplex {
  if (roundTripMs === 0) return socket;
  const [oneWayMs, connectedAt] = [roundTripMs / 2, performance.now() + roundTripMs];
  const [inward, outward] = [delayLine(oneWayMs, connectedAt), delayLine(oneWayMs, connectedAt + oneWayMs)];
  const far = new Duplex({
    read: () => undefined,
    write(data: Buffer, _encoding, done) {
      outward(() => socket.write(data));
      done();
    },
    final(done) {
      outward(() => socket.end());
      done();
    },
  });
  socket.on('data', (data) => inward(() => far.push(data))).on('close', () => inward(() => far.destroy()));
  return far;
}
