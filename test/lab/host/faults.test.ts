import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { swapAddresses } from '../../../lab/hosts.js';
import { connect, eventually, useHosts } from '../../support/lab-host.js';

async function upload(host, path: string, bytes: number) {
  const client = await connect(host);
  try {
    const sftp = await promisify(client.sftp.bind(client))();
    await new Promise<void>((resolve, reject) =>
      sftp.writeFile(path, Buffer.alloc(bytes, 1), (error) => (error ? reject(error) : resolve())),
    );
  } finally {
    client.end();
  }
}

describe("a simulated host's faults", () => {
  const start = useHosts();

  it('refuses writes while its disk is full, but still renames and deletes', async () => {
    const { host, lines, write, read, exists } = await start();
    write('C:\\data\\old', 'old');
    host.fillDisk();
    await assert.rejects(upload(host, '/C:/data/uploaded', 100), { code: 4 });
    const writes = [
      "Set-Content C:\\data\\set 'text'",
      'Copy-Item C:\\data\\old C:\\data\\copy',
      "[IO.File]::WriteAllText('C:\\data\\all', 'text')",
      "[IO.File]::AppendAllText('C:\\data\\old', 'text')",
      "[IO.File]::Create('C:\\data\\stream').Write([byte[]](1, 2), 0, 2)",
    ];
    const tries = writes.map((one) => `try { ${one}; 'written' } catch { $_.Exception.Message }`);
    const messages = await lines(tries.join('\n'));
    assert.equal(messages.filter((message) => message.includes('not enough space')).length, 5, messages.join('\n'));
    assert.deepEqual([read('C:\\data\\set').length, exists('C:\\data\\copy')], [0, false]);
    const tidy = 'Move-Item C:\\data\\old C:\\data\\new; Remove-Item C:\\data\\set';
    assert.deepEqual(await lines(`${tidy}; (Get-CimInstance Win32_LogicalDisk).FreeSpace`), ['0']);
    assert.equal(read('C:\\data\\new').toString(), 'old');

    write('C:\\data\\old', 'old');
    host.freeDisk();
    await upload(host, '/C:/data/uploaded', 100);
    assert.deepEqual(await lines(tries.join('\n')), Array(5).fill('written'));
  });

  it('holds an upload half way, and slows one', async () => {
    const { host, read } = await start();
    let goOn: (() => void) | undefined;
    const unhook = host.onUpload(({ offset }) => (offset > 0 ? new Promise((resolve) => (goOn = resolve)) : undefined));
    const uploading = upload(host, '/C:/big', 300_000);
    await eventually(() => goOn);
    assert.ok(read('C:\\big').length > 0 && read('C:\\big').length < 300_000);
    unhook();
    goOn?.();
    await uploading;
    assert.deepEqual(read('C:\\big'), Buffer.alloc(300_000, 1));

    host.limitUploads(1_000_000);
    const began = Date.now();
    await upload(host, '/C:/big', 300_000);
    assert.ok(Date.now() - began >= 280);
  });

  it('tells which command makes each change', async () => {
    const { host, lines } = await start();
    const seen: string[] = [];
    host.onChange(({ command, cmdlet }) => void seen.push(`${command} ${cmdlet}`));
    await lines("Set-Content C:\\a 'a'; Get-Content C:\\a; Copy-Item C:\\a C:\\b");
    await lines('Remove-Item C:\\a');
    assert.deepEqual(seen, ['1 Set-Content', '1 Copy-Item', '2 Remove-Item']);
  });

  it('restarts again after each of the next boots, and then stays up', async () => {
    const { host, events } = await start();
    const boots = () => events().filter(({ kind }) => kind === 'boot').length;
    host.restartAgain(2, 30);
    await sleep(100);
    assert.equal(boots(), 1);
    await host.reboot();
    await eventually(() => boots() === 4);
    await sleep(200);
    assert.equal(boots(), 4);
  });

  it('swaps addresses with another, and keeps its name', async () => {
    const [one, other] = [await start({ hostname: 'one' }), await start({ hostname: 'other' })];
    await other.host.releaseAddress()('127.0.9.2');
    await swapAddresses(one.host, other.host);
    assert.deepEqual([one.host.machine.addresses, other.host.machine.addresses], [['127.0.9.2'], ['127.0.9.1']]);
    assert.deepEqual([one.host.address, await one.lines('$env:COMPUTERNAME')], ['127.0.9.2', ['ONE']]);
    await assert.rejects(connect(one.host, { host: '127.0.9.1' }), /ECONNREFUSED/);
  });
});
