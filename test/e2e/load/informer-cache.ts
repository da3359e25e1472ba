import assert from 'node:assert/strict';
import { PassThrough } from 'node:stream';
import { cacheChanges } from '../../../clients/kube/changes.js';
import { InformerCache } from '../../../clients/kube/informer-cache.js';
import { ConfigMaps } from '../../../clients/kube/resources.js';
import type { ConfigMap } from '../../../model/kubernetes/objects.js';
import { eventually, type Lab } from '../../support/lab.js';

/** Against the lab's API server, over a connection that counts lists and can lose a watch's events. */
export function describeInformerCache(lab: Lab): void {
  describe('its cache of a collection', () => {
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
      const cache = new InformerCache({ transport } as never, ConfigMaps, scope);
      const object = (name: string) => ({ metadata: { name: `${group}-${name}`, labels: { group } } });
      const others = lab.kube.of(ConfigMaps, 'default');
      await others.create(object('a'));
      if (follows) {
        void cache.start(stop.signal);
        await eventually('it watches', () => calls.watches > 0);
      }
      const names = async () => (await cache.read('cached')).map(({ metadata }) => metadata.name.slice(-1)).join('');
      return { cache, others, object, names, calls, nameOf: (name: string) => object(name).metadata.name };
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
      const { cache, others, object, names, nameOf } = await start({ isDeaf: true });
      await cache.create(object('b'));
      assert.equal(await names(), 'ab');
      await cache.patch(nameOf('b'), { data: { key: 'new' } });
      assert.deepEqual((await cache.read('cached'))[1]?.data, { key: 'new' });
      await others.create(object('c'));
      await cache.get(nameOf('c'));
      assert.equal(await names(), 'abc');
      await cache.delete(nameOf('a'));
      assert.equal(await names(), 'bc');
      await others.delete(nameOf('b'));
      await cache.get(nameOf('b'));
      assert.equal(await names(), 'c');
    });

    it("finds others' changes in the end though its watch has died, and tells who waits for them", async () => {
      const { cache, others, object, names, nameOf } = await start({ isDeaf: true });
      const told = { a: 0, b: 0 };
      for (const name of ['a', 'b'] as const)
        cacheChanges(cache, ({ metadata }) => metadata.name === nameOf(name))(stop.signal, () => told[name]++);
      assert.deepEqual(told, { a: 1, b: 1 });
      await others.create(object('b'));
      await eventually('it has listed again', async () => (await names()) === 'ab');
      assert.deepEqual(told, { a: 1, b: 2 });
    });

    it('reports a modified object with its previous version, and an added or deleted one alone', async () => {
      const { cache, others, object, nameOf } = await start();
      const heard: unknown[] = [];
      const value = (one?: ConfigMap) => one && (one.data?.key ?? 'empty');
      cache.events.on('change', (changes) =>
        heard.push(...changes.map((one) => [value(one.previous), value(one.object)])),
      );
      await others.create(object('b'));
      await others.patch(nameOf('b'), { data: { key: 'new' } });
      await others.delete(nameOf('b'));
      await eventually('it has heard', () => heard.length === 3);
      assert.deepEqual(heard, [
        [undefined, 'empty'],
        ['empty', 'new'],
        [undefined, 'new'],
      ]);
    });

    it('reports a change that a live read finds before the watch does', async () => {
      const { cache, others, nameOf } = await start({ isDeaf: true });
      const heard: unknown[] = [];
      cache.events.on('change', (changes) =>
        heard.push(...changes.map((one) => [one.previous?.data, one.object.data])),
      );
      await others.patch(nameOf('a'), { data: { key: 'new' } });
      await cache.read('live');
      await cache.read('live');
      assert.deepEqual(heard, [[undefined, { key: 'new' }]]);
    });

    it('makes a read wait for its first list, and opens one watch however often it is started', async () => {
      const { cache, names, calls } = await start({ follows: false });
      void cache.start(stop.signal);
      void cache.start(stop.signal);
      assert.deepEqual(await Promise.all([names(), names()]), ['a', 'a']);
      assert.deepEqual(calls, { lists: 1, watches: 1 });
    });

    it('keeps namesakes in different namespaces apart', async () => {
      stop = new AbortController();
      const name = 'namesake';
      for (const namespace of ['default', 'kube-public'])
        await lab.kube.of(ConfigMaps, namespace).create({ metadata: { name } });
      const cache = new InformerCache(lab.kube, ConfigMaps, { fieldSelector: `metadata.name=${name}` });
      await cache.start(stop.signal);
      const namespaces = (await cache.read('cached')).map(({ metadata }) => metadata.namespace);
      assert.deepEqual(namespaces, ['default', 'kube-public']);
    });
  });
}
