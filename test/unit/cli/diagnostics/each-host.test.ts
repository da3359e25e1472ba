import assert from 'node:assert/strict';
import { setImmediate as tick } from 'node:timers/promises';
import { eachHost } from '../../../../cli/diagnostics/each-host.js';
import type { HostRecord } from '../../../../model/api/host.js';

const hosts = Array.from({ length: 50 }, (_, index) => ({ name: `win-${index}` }) as HostRecord);

describe('looking at many hosts', () => {
  it('keeps their order, works on 20 at once, and lets no slow host hold up the rest', async () => {
    let [running, most, done] = [0, 0, 0];
    const names = await eachHost(hosts, async ({ name }) => {
      most = Math.max(most, ++running);
      do await tick();
      while (name === 'win-0' && done < hosts.length - 1);
      running--;
      done++;
      return name;
    });
    assert.deepEqual(
      names,
      hosts.map(({ name }) => name),
    );
    assert.equal(most, 20);
  });

  it('begins no further host after a failure', async () => {
    let begun = 0;
    const fail = async () => {
      begun++;
      await tick();
      throw new Error('a bug');
    };
    await assert.rejects(eachHost(hosts, fail), /a bug/);
    await tick();
    assert.equal(begun, 20);
  });
});
