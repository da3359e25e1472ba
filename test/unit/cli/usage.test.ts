import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildProgram } from '../../../cli/program.js';
import { casement } from '../../support/commands.js';

/** Runs a command that must exit with 2 and print nothing on stdout, and returns its stderr. */
async function usageError(...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await casement(undefined, ...args, '--kubeconfig', 'no-such-file');
  assert.deepEqual([code, stdout], [2, ''], stderr);
  return stderr;
}

describe('a command with a wrong argument', () => {
  it('refuses a drain timeout that is not a duration', async () => {
    assert.match(await usageError('drain', 'win-1', '--drain-timeout', 'soon'), /duration/);
  });

  it('names the flag of a limit that it refuses', async () => {
    assert.match(await usageError('worker', '--max-uploads', '0'), /--max-uploads.*whole number from 1/);
  });

  // A worker takes a second to start, so the other values go straight to the flag's parser.
  for (const flag of ['--max-connections', '--max-uploads']) {
    it(`refuses a ${flag} that is not a whole number above 0`, () => {
      const worker = buildProgram().commands.find((command) => command.name() === 'worker');
      const parse = worker?.options.find(({ long }) => long === flag)?.parseArg ?? assert.fail('it has no parser');
      for (const value of ['0', '1.5', 'many']) assert.throws(() => parse(value, undefined), /whole number from 1/);
    });
  }

  it('refuses a public key that is cut short', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'casement-usage-'));
    try {
      const file = join(folder, 'cut.pub');
      writeFileSync(file, 'ssh-ed25519 AAAA');
      assert.match(await usageError('host-setup', '--key', file), /cut\.pub is not one whole public key/);
    } finally {
      rmSync(folder, { recursive: true });
    }
  });
});
