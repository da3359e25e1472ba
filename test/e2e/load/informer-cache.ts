import assert from 'node:assert/strict';
import { PassThrough } from 'node:stream';
import { Mirror } from '../../../clients/kube/informer-cache.js';
import { ConfigMaps } from '../../../clients/kube/resources.js';
import { eventually, type Lab } from '../../support/lab.js';

/** Against the lab's API server, over a connection that counts lists and can lose a watch's events. */
export function describeMirror(lab: Lab): void {
  describe('its copy of a collection', () => {
    let [number, stop] = [0, new AbortController()];
    afterEach(() => stop.abort());

    async function start({ isDeaf = false, follows = true } = {}) {
      stop = new AbortController();
      const group = `copy-${++number}`;
      const calls = { lists: 0, watches: 0 };
      const transport = {
        json(request) {
          if (request.query?.limit) calls.lists++;
          return lab.kube.transport.json(request);
        },
        open(request, signal: AbortSignal) {
          calls.watches++;
          return isDeaf ? Promise.resolve(new PassThrough({ signal })) : lab.kube.transport.open(request, signal);
        },
      };
      const scope = { namespace: 'default', labelSelector: `group=${group}` };
      const mirror = new Mirror({ transport } as never, ConfigMaps, scope);
      const object = (name: string) => ({ metadata: { name: `${group}-${name}`, labels: { group } } });
      const others = lab.kube.of(ConfigMaps, 'default');
      await others.create(object('a'));
      if (follows) {
        void mirror.follow(stop.signal);
        await eventually('it watches', () => calls.watches > 0);
      }
      const names = async () => (await mirror.recent()).map(({ metadata }) => metadata.name.slice(-1)).join('');
      return { mirror, others, object, names, calls, nameOf: (name: string) => object(name).metadata.name };
    }

    it("follows others' changes in order of name, and lists no more", async () => {
      const { others, object, names, calls, nameOf } = await start();
      await others.create(object('c'));
      await others.create(object('b'));
      await others.delete(nameOf('a'));
      await eventually('it has heard', async () => (await names()) === 'bc');
      assert.equal(calls.lists, 1);
    });

    it('asks the API server each time where nothing watches', async () => {
      const { others, object, names } = await start({ follows: false });
      assert.equal(await names(), 'a');
      await others.create(object('b'));
      assert.equal(await names(), 'ab');
    });

    it('is never older than what was written, read or deleted through it, though its watch has died', async () => {
      const { mirror, others, object, names, nameOf } = await start({ isDeaf: true });
      await mirror.create(object('b'));
      assert.equal(await names(), 'ab');
      await mirror.patch(nameOf('b'), { data: { key: 'new' } });
      assert.deepEqual((await mirror.recent())[1]?.data, { key: 'new' });
      await others.create(object('c'));
      await mirror.get(nameOf('c'));
      assert.equal(await names(), 'abc');
      await mirror.delete(nameOf('a'));
      assert.equal(await names(), 'bc');
      await others.delete(nameOf('b'));
      await mirror.get(nameOf('b'));
      assert.equal(await names(), 'c');
    });

    it("finds others' changes in the end though its watch has died, and tells who waits for them", async () => {
      const { mirror, others, object, names, nameOf } = await start({ isDeaf: true });
      const told = { a: 0, b: 0 };
      for (const name of ['a', 'b'] as const)
        mirror.onChange(
          ({ metadata }) => metadata.name === nameOf(name),
          stop.signal,
          () => told[name]++,
        );
      await others.create(object('b'));
      await eventually('it has listed again', async () => (await names()) === 'ab');
      assert.deepEqual(told, { a: 0, b: 1 });
    });
  });
}
