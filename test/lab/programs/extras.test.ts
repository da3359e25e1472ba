import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { loadDefinition } from '../../../lab/cluster/definitions.js';
import { MONITORS } from '../../../lab/cluster/monitoring.js';
import { visit } from '../../../lab/judges/observe.js';
import { programFile, type ProgramIdentity } from '../../../lab/programs/program-file.js';
import { createAuthority } from '../../../lab/util/pki.js';
import { eventually } from '../../support/eventually.js';
import { FakeMachine } from '../../support/fake-machine.js';
import { readText } from '../../support/hand-made-node.js';

const LOG = 'C:\\k\\log';
const WEB_CONFIG = 'C:\\k\\web.yaml';

describe("the lab's optional parts", () => {
  let machine: FakeMachine;
  beforeEach(() => (machine = new FakeMachine()));
  afterEach(() => machine.dispose());

  function start(name: ProgramIdentity['name'], version: string, args: string[]) {
    machine.writeFile(`C:\\k\\${name}.exe`, programFile({ name, version }));
    return machine.startService(`C:\\k\\${name}.exe`, args);
  }

  describe('csi-proxy', () => {
    const started = (version: string, ...args: string[]) =>
      start('csi-proxy', version, ['-windows-service', ...args]).started;

    it('writes its log file only with -logtostderr=false', async () => {
      assert.ok(await started('v1.3.0', `-log_file=${LOG}`));
      assert.equal(existsSync(machine.realPath(LOG)), false);
      assert.ok(await started('v1.3.0', `-log_file=${LOG}`, '-logtostderr=false'));
      assert.match(readText(machine, LOG), /Version: v1.3.0/);
    });

    it('has only the flags of its version', async () => {
      assert.equal(await started('v1.2.0', '-require-privacy=false'), true);
      assert.equal(await started('v1.1.3', '-require-privacy=false'), false);
    });
  });

  describe('windows_exporter', () => {
    const startExporter = (version: string, ...args: string[]) =>
      start('windows_exporter', version, [`--log.file=${LOG}`, ...args]);
    const listening = () => eventually('it listens', () => readText(machine, LOG).includes('Listening'), 5000);
    const metrics = { port: 9182, path: '/metrics' };

    it("serves its version's collectors while the firewall admits it", async () => {
      const service = startExporter('0.30.9', '--collectors.enabled', '[defaults],logon');
      await listening();
      await assert.rejects(visit({ machine }, { ...metrics, plain: true }), { code: 'ECONNRESET' });
      machine.openPorts.add(9182);
      assert.match((await visit({ machine }, { ...metrics, plain: true })).body, /"cs".*"logon"/s);
      await service.stop();
      await assert.rejects(visit({ machine }, { ...metrics, plain: true }), { code: 'ECONNREFUSED' });
    });

    it('reads its TLS files again for each connection', async () => {
      const certify = async () => {
        const authority = await createAuthority('service-ca');
        const { cert, key } = await authority.issue({ commonName: 'exporter', hosts: machine.addresses }, 'serverAuth');
        machine.writeFile('C:\\k\\tls.crt', cert);
        machine.writeFile('C:\\k\\tls.key', key);
        return authority.cert;
      };
      machine.writeFile(WEB_CONFIG, 'tls_server_config: { cert_file: tls.crt, key_file: C:\\k\\tls.key }');
      machine.openPorts.add(9182);
      const first = await certify();
      startExporter('0.31.8', `--web.config.file=${WEB_CONFIG}`);
      await listening();
      assert.equal((await visit({ machine }, { ...metrics, ca: first })).status, 200);
      const second = await certify();
      assert.equal((await visit({ machine }, { ...metrics, ca: second })).status, 200);
      await assert.rejects(visit({ machine }, { ...metrics, ca: first }), /certificate/);
    });

    const mistakes: [string, string, RegExp][] = [
      ['--collectors.enabled=cpu,cs', '', /unknown collector cs/],
      [`--web.config.file=${WEB_CONFIG}`, 'tls_config: {}', /tls_config/],
      [`--web.config.file=${WEB_CONFIG}`, 'tls_server_config: { cert_file: a, key_file: b }', /cannot find the file/],
    ];
    for (const [flag, webConfig, reason] of mistakes) {
      it(`ends once it is Running, given ${webConfig || flag}`, async () => {
        machine.writeFile(WEB_CONFIG, webConfig);
        const service = startExporter('0.31.8', flag);
        assert.deepEqual([await service.started, await service.exited], [true, 1]);
        assert.match(readText(machine, LOG), reason);
      });
    }
  });

  it("prefer an upstream CRD to the lab's own, where the folder has one", () => {
    machine.writeFile('C:\\crds\\prometheus-operator\\servicemonitors.monitoring.coreos.com.yaml', 'kind: Upstream');
    const kinds = (folder?: string) => Object.values(MONITORS).map((kind) => loadDefinition(kind, folder)[0]?.kind);
    assert.deepEqual(kinds(machine.realPath('C:\\crds')), ['Upstream', 'CustomResourceDefinition']);
    assert.deepEqual(kinds(), ['CustomResourceDefinition', 'CustomResourceDefinition']);
    assert.throws(() => kinds(machine.realPath('C:\\absent')), /CASEMENT_LAB_CRDS/);
  });
});
