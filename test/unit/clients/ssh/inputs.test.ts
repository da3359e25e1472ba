import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { generateKeyPairSync, verify } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import ssh2 from 'ssh2';
import { z } from 'zod';
import { readPrivateKey } from '../../../../clients/ssh/private-key.js';
import { readReply } from '../../../../clients/windows/reply.js';
import { tool } from '../../../../lab/paths.js';

describe('the private key', () => {
  const dir = mkdtempSync(join(tmpdir(), 'casement-key-'));
  after(() => rmSync(dir, { recursive: true }));
  function keygen(name: string, passphrase = '') {
    execFileSync(tool('ssh-keygen'), ['-q', '-t', 'ed25519', '-N', passphrase, '-f', join(dir, name)]);
    return readFileSync(join(dir, name), 'utf8');
  }

  const PAIRS = {
    RSA: () => generateKeyPairSync('rsa', { modulusLength: 2048 }),
    ECDSA: () => generateKeyPairSync('ec', { namedCurve: 'P-256' }),
    Ed25519: () => generateKeyPairSync('ed25519'),
  };
  for (const [type, generate] of Object.entries(PAIRS)) {
    it(`signs with ${type} in PKCS#8`, () => {
      const { privateKey, publicKey } = generate();
      const { text } = readPrivateKey(Buffer.from(privateKey.export({ format: 'pem', type: 'pkcs8' })));
      const [data, digest] = [Buffer.from('data'), type === 'Ed25519' ? undefined : 'sha256'];
      assert.ok(verify(digest, data, publicKey, (ssh2.utils.parseKey(text) as ssh2.ParsedKey).sign(data, digest)));
    });
  }

  it("has ssh-keygen's fingerprint, however Windows saved it", () => {
    const text = keygen('plain');
    const [, fingerprint] = execFileSync(tool('ssh-keygen'), ['-lf', join(dir, 'plain')], { encoding: 'utf8' }).split(
      ' ',
    );
    const crlf = `\uFEFF${text.replaceAll('\n', '\r\n')}`;
    for (const bytes of [Buffer.from(text), Buffer.from(crlf), Buffer.from(crlf, 'utf16le')]) {
      assert.equal(readPrivateKey(bytes).fingerprint, fingerprint);
    }
  });

  it('is refused by name when it has a passphrase, is public, or is cut short', () => {
    const assertRefused = (text: string, message: RegExp) =>
      assert.throws(() => readPrivateKey(Buffer.from(text)), { message });
    assertRefused(keygen('locked', 'secret'), /has a passphrase/);
    assertRefused(readFileSync(join(dir, 'locked.pub'), 'utf8'), /is a public key/);
    assertRefused(keygen('cut').slice(0, 200), /is not a private key/);
  });
});

describe("a host's reply", () => {
  const marked = (reply) => `<casement>${Buffer.from(JSON.stringify(reply)).toString('base64')}</casement>`;
  const read = (stdout, stderr = '') => readReply('win', { stdout, stderr }, z.string());

  it("is found among a profile's banner, wrapped lines and CLIXML on stderr", () => {
    const wrapped = marked({ value: 'ü'.repeat(200) }).replace(/.{7}/g, '$&\r\n');
    assert.equal(read(`Welcome\r\n${wrapped}\r\n`, '#< CLIXML\r\n<Objs/>'), 'ü'.repeat(200));
  });

  it('is never assumed', () => {
    assert.throws(() => read('', 'sh: powershell.exe: not found'), {
      reason: 'NoReply',
      message: /not found.*Windows host/,
    });
    assert.throws(() => read(marked({ value: 5 })), { reason: 'UnexpectedReply' });
  });

  it('keeps a reason of the catalogue, with its rule for retries, and no other reason', () => {
    const failing = (reason: string) => () => read(marked({ reason, error: 'it failed' }));
    assert.throws(failing('HostBusy'), { reason: 'HostBusy', retryable: true });
    assert.throws(failing('ServiceFailed'), { reason: 'ServiceFailed', retryable: false });
    assert.throws(failing(''), { reason: 'HostCommandFailed' });
    for (const reason of ['MadeUp', 'constructor'])
      assert.throws(failing(reason), { reason: 'UnexpectedReply', message: new RegExp(`${reason}: it failed`) });
  });

  it('never passes on a token from a log', () => {
    const error = 'log ends: bad token eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ4In0.c2ln';
    assert.throws(() => read(marked({ reason: 'ServiceFailed', error })), {
      message: 'On win, log ends: bad token [token]',
    });
  });
});
