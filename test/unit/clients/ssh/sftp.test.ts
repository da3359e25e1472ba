import assert from 'node:assert/strict';
import { withWriteWindow } from '../../../../clients/ssh/sftp.js';

const windowsOf = (uploads: number) =>
  Promise.all(Array.from({ length: uploads }, () => withWriteWindow((writes) => Promise.resolve(writes))));

describe('the writes that uploads have in flight', () => {
  it("fill the channel for each of one host's four programs", async () => {
    assert.deepEqual(await windowsOf(4), [64, 64, 64, 64]);
  });

  it('stay under 32 MiB for the programs of 16 hosts, and leave none without', async () => {
    const windows = await windowsOf(16 * 4);
    assert.ok(windows.reduce((sum, writes) => sum + writes) * 32 * 1024 < 32 * 2 ** 20);
    assert.equal(Math.min(...windows), 8);
  });

  it('are given back by uploads that fail', async () => {
    const failing = Array.from({ length: 20 }, () => withWriteWindow(() => Promise.reject(new Error('Disk full'))));
    for (const upload of failing) await assert.rejects(upload, /Disk full/);
    assert.deepEqual(await windowsOf(1), [64]);
  });
});
