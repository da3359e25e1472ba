import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { rootCertificates } from 'node:tls';
import { References } from '../../../../clients/cluster/references.js';
import type { Kube } from '../../../../clients/kube/client.js';
import { FleetSpecSchema } from '../../../../model/api/fleet.js';
import { NOT_TEXT, SAVED_AS, UNMARKED } from '../../../support/saved-as.js';

/** Resolves settings in a cluster where every Secret and ConfigMap holds these files. */
function resolve(spec: object, files: Record<string, Buffer>) {
  const encoded = Object.fromEntries(Object.entries(files).map(([key, bytes]) => [key, bytes.toString('base64')]));
  const of = ({ kind }) => ({
    get: () => Promise.resolve(kind === 'Secret' ? { data: encoded } : { binaryData: encoded }),
  });
  return new References({ of } as unknown as Kube, 'casement').resolve(
    FleetSpecSchema.parse({ release: 'any', ...spec }),
  );
}

const refused = (message: RegExp) => ({ reason: 'InvalidSettings', message });
const IN_CODE_PAGE = /a login in Secret login has a letter in a Windows code page; save it as UTF-8/;

describe('a bundle of certificates in a ConfigMap', () => {
  const certificate = new X509Certificate(rootCertificates[0] ?? '');
  const pem = certificate.toString();
  const read = async (file: Buffer) =>
    (await resolve({ trustedCA: { configMap: 'ca', key: 'ca.crt' } }, { 'ca.crt': file })).live.trustedCa;

  it('reads the same however it is saved', async () => {
    for (const [how, save] of Object.entries(SAVED_AS)) assert.equal(await read(save(pem)), pem, how);
  });

  it('is refused in DER, and in an encoding that Casement does not guess', async () => {
    for (const file of [certificate.raw, ...Object.values(UNMARKED).map((save) => save(pem))]) {
      await assert.rejects(read(file), refused(/ConfigMap ca, key ca\.crt, it is not text .* in PEM form/));
    }
  });
});

describe('a Docker config in a pull secret', () => {
  const config = (password: string) =>
    JSON.stringify({ auths: { 'registry.invalid': { username: 'me', password } } }, null, 2);
  const read = async (file: Buffer) =>
    (await resolve({ registries: { pullSecret: 'login' } }, { '.dockerconfigjson': file })).live.registries.logins;

  it('reads the same however it is saved', async () => {
    const logins = { 'registry.invalid': Buffer.from('me:Zoë').toString('base64') };
    // JSON has no comments.
    for (const [how, save] of Object.entries(SAVED_AS).filter(([name]) => !name.includes('comment'))) {
      assert.deepEqual(await read(save(config('Zoë'))), logins, how);
    }
  });

  it('is refused in an encoding that Casement does not guess', async () => {
    for (const save of Object.values(UNMARKED)) await assert.rejects(read(save(config('a'))), refused(NOT_TEXT));
    await assert.rejects(read(Buffer.from(config('Zoë'), 'latin1')), refused(IN_CODE_PAGE));
  });

  const GOOD = { 'good.invalid': { auth: btoa('me:hunter2') } };
  const readBesideGood = (auths: object) => read(Buffer.from(JSON.stringify({ auths: { ...GOOD, ...auths } })));

  it('is refused whole for one damaged entry, so that no host loses that login', async () => {
    const message =
      'spec.registries.pullSecret: Secret login has a damaged entry for registry bad.invalid: "auth" must be the base64 of user:password; "kubectl create secret docker-registry" makes a valid one. Correct it; no host changes until then.';
    const damaged = [
      { auth: 'me:hunter2' },
      { auth: btoa('hunter2') },
      { auth: `${btoa('me:hun')}*ter2` },
      { auth: btoa('hunter2'), username: 'me', password: 'hunter2' },
      { auth: 2 },
      'me:hunter2',
    ];
    for (const entry of damaged) {
      await assert.rejects(readBesideGood({ 'bad.invalid': entry }), { reason: 'InvalidSettings', message });
    }
    await assert.rejects(readBesideGood({ 'https://me:hunter2@bad.invalid': { auth: '?' } }), { message });
  });

  it('may have entries with no password', async () => {
    const logins = await readBesideGood({
      'helper.invalid': {},
      'empty.invalid': { auth: '', username: null },
      'token.invalid': { identitytoken: 'token' },
      'user.invalid': { auth: btoa('me:'), identitytoken: 'token' },
    });
    assert.deepEqual(logins, { 'good.invalid': btoa('me:hunter2'), 'user.invalid': btoa('me:') });
  });

  it('may have an "auth" that is unpadded, wrapped or URL-safe', async () => {
    for (const auth of ['bWU6Pz8/Pw', 'bWU6\r\nPz8/Pw==\n', 'bWU6Pz8_Pw==']) {
      assert.equal((await readBesideGood({ 'other.invalid': { auth } }))['other.invalid'], btoa('me:????'));
    }
  });
});

describe("a proxy's password in a Secret", () => {
  const proxy = { httpsProxy: 'http://proxy.invalid:3128', credentialsSecret: 'login' };
  const read = async (password: Buffer) =>
    (await resolve({ proxy }, { username: Buffer.from('me'), password })).settings.proxy;

  it('reads the same when PowerShell has redirected it to a file', async () => {
    const plain = await read(Buffer.from('Zoë'));
    assert.match(JSON.stringify(plain), /me:Zo%C3%AB/);
    assert.deepEqual(await read(Buffer.from('\uFEFFZoë\r\n', 'utf16le')), plain);
  });

  it('is refused in an encoding that Casement does not guess', async () => {
    for (const save of Object.values(UNMARKED)) await assert.rejects(read(save('secret')), refused(NOT_TEXT));
    await assert.rejects(read(Buffer.from('Zoë', 'latin1')), refused(IN_CODE_PAGE));
  });
});
