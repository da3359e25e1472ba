import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { createPrivateKey, createPublicKey, generateKeyPairSync, verify } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import ssh2 from 'ssh2';
import { readPrivateKey } from '../../../../clients/ssh/private-key.js';
import { tool } from '../../../../lab/paths.js';
import { NOT_TEXT, SAVED_AS, UNMARKED } from '../../../support/saved-as.js';

describe('a private key as people bring it', () => {
  const dir = mkdtempSync(join(tmpdir(), 'casement-keys-'));
  after(() => rmSync(dir, { recursive: true }));
  const run = (program: string, ...args: string[]) => execFileSync(tool(program), args, { encoding: 'utf8' });
  const read = (text: string | Buffer) => readPrivateKey(Buffer.from(text));

  function keygen(options: string, passphrase = '') {
    const path = join(mkdtempSync(join(dir, 'key-')), 'id');
    run('ssh-keygen', '-q', '-C', '', '-N', passphrase, '-f', path, ...options.split(' '));
    return { path, text: readFileSync(path, 'utf8'), publicKey: readFileSync(`${path}.pub`, 'utf8').trim() };
  }

  const PASTED = {
    indented: (text: string) => text.replace(/^/gm, '    '),
    'on one line': (text: string) => text.replaceAll('\n', ' '),
    'as a JSON string': (text: string) => JSON.stringify(text),
    'under a remark': (text: string) => `# NOT ENCRYPTED\nBag Attributes: <none>\n${text}`,
  };

  for (const [options, label] of [
    ['-t ed25519', 'OPENSSH PRIVATE KEY'],
    ['-t ecdsa -b 384', 'OPENSSH PRIVATE KEY'],
    ['-t rsa -b 1024', 'OPENSSH PRIVATE KEY'],
    ['-t rsa -b 1024 -m PEM', 'RSA PRIVATE KEY'],
    ['-t ecdsa -b 521 -m PEM', 'EC PRIVATE KEY'],
    ['-t rsa -b 1024 -m PKCS8', 'PRIVATE KEY'],
    ['-t ecdsa -m PKCS8', 'PRIVATE KEY'],
  ] as const) {
    it(`is the same key from ssh-keygen ${options}, however it is saved or pasted`, () => {
      const { text, publicKey } = keygen(options);
      assert.ok(text.startsWith(`-----BEGIN ${label}-`));
      for (const [how, change] of Object.entries({ ...SAVED_AS, ...PASTED })) {
        assert.equal(read(change(text)).publicKey, publicKey, how);
      }
      assert.equal(read(`${publicKey}\n${text}`).publicKey, publicKey);
      assert.equal(read(read(text).text).publicKey, publicKey);
    });
  }

  for (const encoding of ['named_curve', 'explicit']) {
    it(`signs with OpenSSL's key after its parameters, with the curve as ${encoding}`, () => {
      const text = run('openssl', 'ecparam', '-genkey', '-name', 'prime256v1', '-param_enc', encoding);
      const data = Buffer.from('data');
      const signature = (ssh2.utils.parseKey(read(text).text) as ssh2.ParsedKey).sign(data, 'sha256');
      assert.ok(verify('sha256', data, createPublicKey(text), signature));
    });
  }

  for (const options of ['-no_public', '-conv_form compressed']) {
    it(`is the same key after openssl ec ${options}`, () => {
      const { path, publicKey } = keygen('-t ecdsa -m PEM');
      run('openssl', 'ec', '-in', path, '-out', `${path}.new`, ...options.split(' '));
      assert.equal(read(readFileSync(`${path}.new`)).publicKey, publicKey);
    });
  }

  it('is refused with what it is instead, and none of it is repeated', () => {
    const { path, text, publicKey } = keygen('-t ecdsa -m PEM');
    const locked = (type: 'sec1' | 'pkcs8') =>
      createPrivateKey(text).export({ format: 'pem', type, cipher: 'aes-128-cbc', passphrase: 'secret' });
    const putty = (version: number) => `PuTTY-User-Key-File-${version}: ssh-rsa\nEncryption: none\nComment: a\n`;
    const cases: [RegExp, ...(string | Buffer)[]][] = [
      [/is encrypted: it has a passphrase/, locked('sec1'), locked('pkcs8'), keygen('-t ed25519 -a 1', 'secret').text],
      [/is a PuTTY key\. Convert it with "puttygen/, putty(2), putty(3)],
      [
        /is a public key/,
        `# mine\n${publicKey}`,
        ...['RFC4716', 'PKCS8'].map((form) => run('ssh-keygen', '-e', '-m', form, '-f', path)),
      ],
      [/is a certificate/, '-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n'],
      [/holds 2 private keys/, text + keygen('-t ed25519').text],
      [/base64 once too often/, Buffer.from(text).toString('base64')],
      [/END line is missing/, text.slice(0, 150)],
      [
        /damaged, or of another type/,
        text.replace(/\n.*/, ''),
        generateKeyPairSync('x25519').privateKey.export({ format: 'pem', type: 'pkcs8' }),
      ],
      [NOT_TEXT, ...Object.values(UNMARKED).map((save) => save(text))],
      [/is empty/, '', '\r\n'],
      [/larger than the limit of 1 MiB/, text.padEnd(2 ** 20 + 1)],
    ];
    for (const [message, ...files] of cases) {
      for (const file of files) {
        assert.throws(() => read(file), { reason: 'InvalidKey', message });
        assert.throws(() => read(file), { message: /^(?![^]*[\w+/]{20})/ });
      }
    }
  });
});
