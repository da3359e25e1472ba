import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { buildPayload } from '../../../clients/windows/inbox.js';
import { hostSetupScript } from '../../../clients/windows/scripts.js';
import { startRegistry, type Registry } from '../../../lab/releases/registry.js';
import { registryResources } from '../../../model/desired-state/components/registries.js';
import { listDesiredFiles, resolveTarget } from '../../../model/desired-state/desired.js';
import { PATHS } from '../../../model/desired-state/paths.js';
import type { Layers } from '../../../model/desired-state/resources.js';
import { KEY } from '../../support/lab-host.js';
import type { WindowsHosts } from '../../support/windows-host.js';

export function loginsTests({ start }: WindowsHosts) {
  let mirror: Registry;
  before(async () => void (mirror = await startRegistry({ login: { username: 'nodes', password: 'hunter2' } })));
  after(() => mirror.stop());

  it("writes no registry's login while its token server is plain HTTP", async () => {
    const { windows, install, exists } = await start();
    await install();
    const rules = [{ source: 'source.invalid', mirrors: [mirror.host] }];
    const resources = registryResources({ rules, hosts: [], logins: { [mirror.host]: btoa('nodes:hunter2') } });
    const layer = resolveTarget({ settings: 'one', resources }, ({ source }) => source);
    const [{ name, content }] = listDesiredFiles({ resources });
    const configure = () => windows.configureDaemon(layer, [buildPayload(name, Buffer.from(content['text']))]);

    mirror.tokenRealm = `http://${mirror.host}/token`;
    await assert.rejects(configure(), { reason: 'InsecureTokenRealm', message: new RegExp(mirror.host) });
    assert.equal(exists(name), false);
    mirror.tokenRealm = `https://${mirror.host}/token`;
    await configure();
    assert.equal(exists(name), true);
    assert.ok(mirror.requests.every(({ authorization }) => authorization === undefined));
  });

  it('writes all but a new login while its registry does not answer, and still goes back to an old one', async () => {
    const { host, windows, install } = await start();
    await install();
    const registry = await startRegistry();
    const configure = async (password: string, other: string, previous?: Layers) => {
      const rules = [
        { source: 'source.invalid', mirrors: [registry.host], neverContactSource: true },
        { source: 'other.invalid', mirrors: [other] },
      ];
      const logins = { [registry.host]: btoa(`nodes:${password}`) };
      const resources = registryResources({ rules, hosts: [], logins }).map((one) => ({ ...one, live: true as const }));
      const layer = resolveTarget({ settings: password, resources }, ({ source }) => source);
      const payloads = listDesiredFiles({ resources }).map(({ name, content }) =>
        buildPayload(name, Buffer.from(content['text'])),
      );
      return { layer, ...(await windows.configureDaemon(layer, payloads, [], previous)) };
    };
    const read = (source: string) =>
      readFileSync(host.machine.realPath(`${PATHS.registries}\\${source}\\hosts.toml`), 'utf8');

    const { layer: first } = await configure('first', 'one.invalid');
    await configure('second', 'one.invalid', first);
    await registry.stop();
    await windows.configureDaemon(first, []);
    assert.ok(read('source.invalid').includes(btoa('nodes:first')));

    const { warning } = await configure('third', 'two.invalid');
    assert.ok(read('source.invalid').includes(btoa('nodes:first')));
    assert.match(read('other.invalid'), /two\.invalid/);
    assert.match(warning, new RegExp(`${registry.host} did not answer`));

    await windows.configureDaemon({ settings: 'none', resources: [] }, []);
    await configure('fourth', 'two.invalid');
    assert.doesNotMatch(read('source.invalid'), /Basic/);
    assert.ok(read('source.invalid').includes(`server = "https://${registry.host}/v2"`));
  });

  it('writes the login of a mirror that answers, beside one that does not', async () => {
    const { host, windows, install } = await start();
    await install();
    mirror.tokenRealm = `https://${mirror.host}/token`;
    const rules = [{ source: 'source.invalid', mirrors: [mirror.host, '127.0.0.1:1'], neverContactSource: true }];
    const logins = { [mirror.host]: btoa('nodes:answers'), '127.0.0.1:1': btoa('nodes:silent') };
    const resources = registryResources({ rules, hosts: [], logins });
    const layer = resolveTarget({ settings: 'one', resources }, ({ source }) => source);
    const [{ name, content }] = listDesiredFiles({ resources });

    const { unchecked } = await windows.configureDaemon(layer, [buildPayload(name, Buffer.from(content['text']))]);
    const written = readFileSync(host.machine.realPath(name), 'utf8');
    assert.deepEqual(
      [unchecked, ...Object.values(logins).map((login) => written.includes(login))],
      ['127.0.0.1:1', true, false],
    );
  });

  it("turns password login off where host-setup starts sshd, and leaves a running one's alone", async () => {
    const { host } = await start();
    const setUp = async () => {
      const script = hostSetupScript(KEY.publicKey.trim(), {});
      const { exitCode, output } = await host.runUserData(`<powershell>${script}</powershell>`);
      assert.equal(exitCode, 0, output);
      return host.offersPasswordLogin();
    };
    host.machine.writeFile('C:\\ProgramData\\ssh\\ssh_host_ed25519_key.pub', host.hostKey);
    assert.equal(await setUp(), true);
    await host.stopService('sshd');
    assert.equal(await setUp(), false);
  });
}
