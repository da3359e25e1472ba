import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';
import { SshConnection, type SshTarget } from '../../../../clients/ssh/connection.js';
import { readPrivateKey } from '../../../../clients/ssh/private-key.js';
import { newSshKey } from '../../../../lab/host/ssh-key.js';
import { freePort, LOOPBACK } from '../../../../lab/util/ports.js';
import { eventually, KEY, useHosts, type DrivenHost } from '../../../support/lab-host.js';
import { startBastion, type Sshd } from '../../../support/sshd.js';

const keyOf = (text: string) => readPrivateKey(Buffer.from(text));
const stranger = keyOf(newSshKey().privateKey);

describe("SSH through OpenSSH's sshd as a bastion", () => {
  const startHost = useHosts({ shared: true });
  let machine: DrivenHost;
  let sshd: Sshd;
  let closedPort: number;

  before(async () => {
    [machine, closedPort] = [await startHost(), await freePort()];
    sshd = await startBastion([machine.host, { address: machine.host.address, port: closedPort }]);
  });
  after(() => sshd.stop());

  function open(ofHost: Partial<SshTarget> = {}, ofBastion = {}) {
    const { address, port, username } = machine.host;
    const bastion = { ...sshd.login, key: keyOf(sshd.privateKey), ...ofBastion };
    return SshConnection.open({ address, port, username, key: keyOf(KEY.privateKey), bastion, ...ofHost });
  }

  it("carries commands and files, shows the host's own key, and closes both legs", async () => {
    const ssh = await open();
    const content = Buffer.alloc(3_000_000, 'abc');
    await ssh.files.write('C:\\big', content);
    assert.ok(machine.read('C:\\big').equals(content));
    assert.equal((await ssh.exec('hostname', 10_000, () => false)).stdout.trim(), 'Win-1');
    assert.ok(machine.host.hostKey.startsWith(ssh.hostKey));
    assert.deepEqual([ssh.remoteAddress, sshd.logins()], [machine.host.address, 1]);
    ssh.close();
    await eventually(() => machine.host.openConnections() === 0);
  });

  it("stays under sshd's limit on logins at once", async () => {
    for (const ssh of await Promise.all(Array.from({ length: 25 }, () => open()))) ssh.close();
  });

  it("gives the bastion's faults reasons of their own", async () => {
    const faults = {
      BastionKeyRefused: () => open({}, { key: stranger }),
      BastionHostKeyMismatch: () => open({}, { hostKey: stranger.publicKey }),
      BastionUnreachable: () => open({}, { port: closedPort }),
      BastionRefusedForwarding: () => open({ address: '127.0.9.2' }),
    };
    for (const [reason, cause] of Object.entries(faults)) {
      await assert.rejects(cause(), { reason, message: /bastion 127\.0\.0\.1 / });
    }
  });

  it("leaves the host's faults the host's", async () => {
    await assert.rejects(open({ key: stranger }), { reason: 'KeyRefused', message: /^127\.0\.9\.1 refused/ });
    await assert.rejects(open({ hostKey: stranger.publicKey }), { reason: 'HostKeyMismatch' });
    await assert.rejects(open({ port: closedPort }), {
      reason: 'HostUnreachable',
      message: /could not connect.*refused/,
    });
  });

  it('names the bastion when that goes away in mid-call', async () => {
    const legs: net.Socket[] = [];
    const wire = net.createServer((near) => {
      const far = net.connect(sshd.login.port, LOOPBACK);
      for (const leg of [near, far]) legs.push(leg.on('error', () => undefined));
      near.pipe(far).pipe(near);
    });
    await once(wire.listen(0, LOOPBACK), 'listening');
    const unhook = machine.host.onExec(() => legs.forEach((leg) => leg.destroy()));
    try {
      const ssh = await open({}, { port: (wire.address() as net.AddressInfo).port });
      const lost = { reason: 'ConnectionLost', message: /bastion 127\.0\.0\.1 went away/ };
      await assert.rejects(
        ssh.exec('hostname', 10_000, () => false),
        lost,
      );
    } finally {
      unhook();
      wire.close();
    }
  });
});
