import assert from 'node:assert/strict';
import { buildPayload } from '../../../clients/windows/inbox.js';
import { sha256 } from '../../../model/util/hash.js';
import { driveContents, eventsOf } from '../../support/engine.js';
import { AGENT, changesOf, CONFIG, plan, type WindowsHosts } from '../../support/windows-host.js';

const LOCKED_DOWN = /D:PA?I?\(A;OICI;FA;;;SY\)\(A;OICI;FA;;;BA\)$/;

export function filesTests({ start }: WindowsHosts) {
  it('replaces a folder with exactly the given files, and refuses names outside it', async () => {
    const { host, windows, write, read } = await start();
    write('C:\\certs\\old\\a.pem', 'old');
    write('C:\\certs\\b.pem', 'old');
    await windows.replaceDirectory('C:\\certs\\', { 'b.pem': Buffer.from('new'), 'sub/c.pem': Buffer.alloc(0) });
    assert.deepEqual(Object.keys(driveContents({ drive: host.machine.realPath('C:\\certs') })), [
      'b.pem',
      'sub',
      'sub/c.pem',
    ]);
    assert.equal(read('C:\\certs\\b.pem').toString(), 'new');
    await assert.rejects(windows.replaceDirectory('C:\\certs', { '..\\x': Buffer.alloc(1) }), {
      reason: 'InvalidRequest',
    });
    await assert.rejects(windows.replaceDirectory('C:\\k', {}), { reason: 'InvalidRequest' });
  });

  it('replaces a file that is there but wrong, and does not send one that is right', async () => {
    const { host, windows, write, read } = await start();
    write('C:\\k\\right.exe', 'right');
    write('C:\\k\\wrong.exe', 'trunc');
    await windows.ensureFile(buildPayload('C:\\k\\right.exe', Buffer.from('right')));
    await windows.ensureFile(buildPayload('C:\\k\\wrong.exe', Buffer.from('truncated no more')));
    assert.equal(read('C:\\k\\wrong.exe').toString(), 'truncated no more');
    assert.deepEqual(
      host
        .uploads()
        .map(({ bytes }) => bytes)
        .filter((bytes) => bytes < 100),
      [17],
    );
  });

  it('never puts a file in place that arrived damaged', async () => {
    const { windows, exists } = await start();
    const damaged = { ...buildPayload('C:\\k\\a.exe', Buffer.from('sent')), sha256: sha256('promised') };
    await assert.rejects(windows.ensureFile(damaged), { reason: 'TransferFailed' });
    assert.ok(!exists('C:\\k\\a.exe'));
  });

  it('takes CRLF for no drift, and repairs an empty file once', async () => {
    const { host, windows, install, write, read } = await start();
    await install();
    write(CONFIG, 'one\r\ntwo\r\n');
    const [before, since] = [driveContents(host), Date.now()];
    assert.deepEqual(await changesOf(windows), []);
    assert.deepEqual((await windows.apply(plan().target)).started, []);
    assert.deepEqual([driveContents(host), eventsOf(host, 'service', since)], [before, []]);

    write(CONFIG, '');
    assert.deepEqual(await changesOf(windows), [`replace ${CONFIG}`]);
    assert.deepEqual((await windows.apply(plan().target)).started, ['agent']);
    assert.equal(read(CONFIG).toString(), 'one\ntwo\n');
    assert.deepEqual(await changesOf(windows), []);
  });

  it('locks folders down before anything is uploaded, and tightens them again', async () => {
    const { host, windows, install } = await start();
    await install();
    for (const { path, folderAcl } of host.uploads()) assert.doesNotMatch(folderAcl, /;(BU|AU|WD|CO)\)/, path);
    assert.match(host.readAcl('C:\\k'), LOCKED_DOWN);
    assert.doesNotMatch(host.readAcl(AGENT), /;(BU|AU)\)/);

    host.setAcl('C:\\k', 'O:BAG:SYD:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;BU)');
    assert.deepEqual(await changesOf(windows), ['tighten the ACL of C:\\k']);
    await install();
    assert.match(host.readAcl('C:\\k'), LOCKED_DOWN);
  });
}
