import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { digestsFor, readChecksumList } from '../../../../clients/artifacts/checksum-file.js';
import { sha256 } from '../../../../model/util/hash.js';
import { NOT_TEXT, UNMARKED } from '../../../support/saved-as.js';

const DIGEST = sha256('kubelet');
const OTHER = sha256('kube-proxy');
const UPPER = DIGEST.toUpperCase();
const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le');

describe('checksum files', () => {
  const readable = {
    'a bare digest': DIGEST,
    'trailing spaces and blank lines': `${DIGEST} \n   \n\n`,
    sha256sum: `${DIGEST}  kubelet.exe\n`,
    'sha256sum in binary mode, with a path': `${DIGEST} *./my files/kubelet.exe`,
    'sha256sum of standard input': `${DIGEST}  -\n`,
    'a list with Windows line ends': `${OTHER}  kube-proxy.exe\r\n${DIGEST}  kubelet.exe\r\n`,
    'a list with old Mac line ends': `${OTHER}  kube-proxy.exe\r${DIGEST}  kubelet.exe\r`,
    'a comment and a repeated line': `# was ${OTHER} kubelet.exe\n${DIGEST}  kubelet.exe\n${DIGEST}  kubelet.exe\n`,
    openssl: `SHA2-256(kubelet.exe)= ${DIGEST}\n`,
    'a translated certutil': `SHA256-Hash von kubelet.exe:\r\n${DIGEST}\r\nCertUtil: -hashfile-Befehl wurde ausgeführt.\r\n`,
    'Get-FileHash in UTF-16': utf16(
      `\r\nAlgorithm Hash Path\r\n---- ---- ----\r\nSHA256 ${UPPER} C:\\k\\Kubelet.exe\r\n`,
    ),
    'big-endian UTF-16': utf16(DIGEST).swap16(),
    'UTF-8 with a byte-order mark': `\ufeff${DIGEST}\r\n`,
  };
  for (const [form, content] of Object.entries(readable)) {
    it(`reads ${form}`, () => assert.deepEqual(digestsFor('kubelet.exe', Buffer.from(content)), [DIGEST]));
  }

  const useless = {
    'an empty file': '',
    'a short digest': DIGEST.slice(1),
    'a SHA-512': DIGEST + OTHER,
    "other files' digests": `${DIGEST}  old-kubelet.exe\n${OTHER}  kubelet.exe.sig\n`,
    'a login page': `<html><input name="csrf" value="${DIGEST}"></html>`,
  };
  for (const [form, content] of Object.entries(useless)) {
    it(`finds nothing in ${form}`, () => assert.deepEqual(digestsFor('kubelet.exe', Buffer.from(content)), []));
  }

  it('names an encoding that it does not guess', async () => {
    const dir = mkdtempSync(join(tmpdir(), 'casement-checksums-'));
    try {
      for (const save of Object.values(UNMARKED)) {
        writeFileSync(join(dir, 'SHA256SUMS'), save(`${DIGEST}  kubelet.exe\n`));
        const read = readChecksumList(pathToFileURL(join(dir, 'SHA256SUMS')).href);
        await assert.rejects(read, { reason: 'ChecksumInvalid', message: NOT_TEXT });
      }
    } finally {
      rmSync(dir, { recursive: true });
    }
  });
});
