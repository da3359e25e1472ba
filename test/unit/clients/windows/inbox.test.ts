import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { chmodSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SshConnection } from '../../../../clients/ssh/connection.js';
import { readPrivateKey } from '../../../../clients/ssh/private-key.js';
import { Inbox } from '../../../../clients/windows/inbox.js';
import { sha256 } from '../../../../model/util/hash.js';
import { startSshd } from '../../../support/sshd.js';

describe("uploading several programs at once to OpenSSH's sshd", () => {
  for (const sessions of [1, 2, 10]) {
    it(`delivers each whole where MaxSessions is ${sessions}`, async () => {
      const dir = mkdtempSync(join(tmpdir(), 'casement-inbox-'));
      const folder = join(dir, 'inbox');
      mkdirSync(folder);
      for (const path of [dir, folder]) chmodSync(path, 0o777);
      const files = Array.from({ length: 6 }, (_, index) => {
        const [content, localPath] = [randomBytes(3_000_000), join(dir, String(index))];
        writeFileSync(localPath, content);
        return { sha256: sha256(content), content: () => Promise.resolve({ localPath }) };
      });
      const sshd = await startSshd(() => ['Subsystem sftp internal-sftp', `MaxSessions ${sessions}`]);
      try {
        const ssh = await SshConnection.open({ ...sshd.login, key: readPrivateKey(Buffer.from(sshd.privateKey)) });
        await new Inbox(ssh, folder.slice(1)).send(files).finally(() => ssh.close());
        const arrived = readdirSync(folder).map((name) => [name, sha256(readFileSync(join(folder, name)))]);
        assert.deepEqual(arrived.sort(), files.map((file) => [file.sha256, file.sha256]).sort());
      } finally {
        await sshd.stop();
        rmSync(dir, { recursive: true });
      }
    });
  }
});
