import assert from 'node:assert/strict';
import { pull } from '../../../../../lab/judges/observe.js';
import { pipes } from '../../../../../lab/programs/cri.js';
import { programFile } from '../../../../../lab/programs/program-file.js';
import { RELEASES } from '../../../../../lab/releases/releases.js';
import { containerdConfiguration } from '../../../../../model/desired-state/components/containerd.js';
import {
  registryResources,
  registryWarnings,
  type Registries,
} from '../../../../../model/desired-state/components/registries.js';
import { listDesiredFiles } from '../../../../../model/desired-state/desired.js';
import { FakeMachine } from '../../../../support/fake-machine.js';
import * as node from '../../../../support/hand-made-node.js';

describe("containerd, with Casement's settings", () => {
  let machine: FakeMachine;
  beforeEach(() => void (machine = new FakeMachine()));
  afterEach(() => machine.dispose());

  async function start(containerd = '2.3.4') {
    node.writeNodeFiles(machine, { ...RELEASES.next, containerd });
    machine.writeFile(node.CONTAINERD_CONFIG, containerdConfiguration(containerd));
    assert.ok(await machine.startService(node.CONTAINERD, node.CONTAINERD_ARGS).started);
  }

  for (const version of ['1.7.29', '2.0.10', '2.3.4']) {
    it(`runs Casement's shim in ${version}, although another is on the PATH`, async () => {
      const name = 'containerd-shim-runhcs-v1';
      machine.writeFile(`C:\\Program Files\\containerd\\${name}.exe`, programFile({ name, version: '1.6.8' }));
      machine.env = { Path: 'C:\\Windows;C:\\Program Files\\containerd' };
      await start(version);
      const [cri] = pipes(machine).values();
      assert.ok(cri);
      cri.run({ id: 'a', images: [], hostNetwork: true });
      assert.equal(cri.sandboxes().get('a')?.path, node.SHIM);
    });
  }

  describe("and OpenShift's rules that forbid a source", () => {
    const forbidding = (source: string, mirrors = ['mirror.invalid/copy']) => [
      { source, mirrors, neverContactSource: true },
    ];
    const DIGEST = `@sha256:${'0'.repeat(64)}`;

    /** Gives, for each image, the registries that a pull would ask. The lab dials none of them. */
    async function asked(given: Partial<Registries>, ...images: string[]) {
      const resources = registryResources({ rules: [], hosts: [], logins: {}, ...given });
      for (const { name, content } of listDesiredFiles({ resources })) machine.writeFile(name, content['text']);
      await start();
      return Promise.all(images.map(async (image) => (await pull({ machine }, image)).contacted));
    }

    it('follows one that has capitals', async () => {
      const rules = forbidding('Source.Invalid', ['Mirror.Invalid/copy']);
      assert.deepEqual(await asked({ rules }, 'source.invalid/app'), [['mirror.invalid']]);
    });

    it('asks nobody where it names no mirror', async () => {
      assert.deepEqual(await asked({ rules: forbidding('source.invalid', []) }, 'source.invalid/app'), [[]]);
    });

    it("keeps away from all under a wildcard, and never takes another registry's tag from its mirror", async () => {
      const images = [`a.source.invalid/app${DIGEST}`, 'b.c.source.invalid:5000/app', 'other.invalid/app'];
      assert.deepEqual(await asked({ rules: forbidding('*.Source.invalid') }, ...images), [['mirror.invalid'], [], []]);
    });

    it('applies a wildcard exactly to the registries that are named anywhere', async () => {
      const registries = {
        rules: [...forbidding('*.source.invalid'), { source: 'b.source.invalid:5000', mirrors: ['own.invalid'] }],
        hosts: [{ name: 'a.source.invalid' }, { name: 'other.invalid' }],
        pauseImage: 'pause.invalid/pause:3.9',
      };
      const names = ['a.source.invalid', 'b.source.invalid:5000', 'other.invalid', 'pause.invalid', 'mirror.invalid'];
      assert.deepEqual(await asked(registries, ...names.map((name) => `${name}/app`)), [
        ['mirror.invalid'],
        ['own.invalid', 'mirror.invalid'],
        ['other.invalid'],
        ['pause.invalid'],
        ['mirror.invalid'],
      ]);
      assert.match(registryWarnings({ ...registries, logins: {} }).join(), /\*\.source\.invalid.*registries\.hosts/);
    });
  });
});
