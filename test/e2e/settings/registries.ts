import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { pull } from '../../../lab/judges/observe.js';
import { startRegistry, type Registry } from '../../../lab/releases/registry.js';
import { costOf, FREE, putSecret } from '../../support/costs.js';
import { driveContents, fleetStatus, readDrive } from '../../support/engine.js';
import { placesWith } from '../../support/secrets.js';
import { PASSWORDS, type Fleet } from './fleet.js';

export function registriesTests({ lab, hosts, first, changing }: Fleet) {
  let source: Registry;
  let mirror: Registry;
  let [byTag, byDigest] = ['', ''];
  const comesFrom = (image: string, url: string) => async (host) => (await pull(host, image)).from?.startsWith(url);
  const logIn = (password: string) => {
    mirror.login = { username: 'nodes', password };
    return putSecret(lab, 'pull', {
      '.dockerconfigjson': JSON.stringify({ auths: { [mirror.host]: mirror.login } }),
    });
  };
  const rule = (more = {}) => [{ source: `${source.host}/team`, mirrors: [`${mirror.host}/cache/team`], ...more }];
  before(async () => {
    [source, mirror] = await Promise.all([startRegistry(), startRegistry()]);
    source.push('team/app');
    [byTag, byDigest] = [`${source.host}/team/app:latest`, `${source.host}/team/app@${mirror.push('cache/team/app')}`];
  });
  after(() => Promise.all([source.stop(), mirror.stop()]));

  it('pulls through a mirror with a path, a CA and a login, and says that the rule widens', async () => {
    await logIn('first');
    const cas = [source, mirror].map(({ host, ca }) => ({ name: host, ca: { pem: ca } }));
    const registries = { mirrors: rule(), hosts: cas, pullSecret: 'pull' };
    assert.deepEqual(
      await changing({ registries }, comesFrom(byTag, `https://${mirror.host}/v2/cache/team/app/`)),
      FREE,
    );
    assert.match((await fleetStatus(lab)).warnings?.[0]?.message ?? '', /team hold for every image of their registry/);
  });

  it('passes a changed password on', async () => {
    const shows = comesFrom(byTag, `https://${mirror.host}/`);
    assert.deepEqual(await costOf(lab, hosts, () => logIn(PASSWORDS.mirror), shows), FREE);
  });

  it('sends only digests to a digest-only mirror, and nothing to a source that is forbidden', async () => {
    const asksSourceFirst = async (host) => (await pull(host, byTag)).contacted[0] === source.host;
    await changing({ registries: { mirrors: rule({ digestOnly: true }) } }, asksSourceFirst);
    assert.ok(await comesFrom(byDigest, `https://${mirror.host}/`)(first()));

    const forbidden = rule({ digestOnly: true, neverContactSource: true });
    await changing({ registries: { mirrors: forbidden } }, async (host) => !(await pull(host, byTag)).from);
    const before = source.requests.length;
    assert.ok(await comesFrom(byDigest, `https://${mirror.host}/`)(first()));
    assert.equal((await pull(first(), byDigest.replace('team/app', 'team/absent'))).from, undefined);
    assert.equal(source.requests.length, before);
  });

  it('leaves no file, and no copy of the password, when cleared', async () => {
    const listed = (host) => readdirSync(host.machine.realPath('C:\\k\\containerd\\registries'));
    assert.deepEqual(await changing({ registries: null }, (host) => listed(host).length === 0), FREE);
    const files = Object.entries(driveContents(first())).filter(([, written]) => written > 0);
    const texts = files.map(([name]) => readDrive(first(), `C:\\${name.replaceAll('/', '\\')}`));
    assert.deepEqual(placesWith({ drive: texts }, [PASSWORDS.mirror]), []);
  });
}
