// Other versions of Casement, each in a folder of its own.

import assert from 'node:assert/strict';
import { appendFileSync, cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { extract } from 'tar';
import { PACKAGE_ROOT } from '../../lab/paths.js';
import { run } from './commands.js';

/** Casement 0.1. */
const RELEASED_COMMIT = '7640104';

function prepare(root: string) {
  mkdirSync(root);
  symlinkSync(join(PACKAGE_ROOT, 'node_modules'), join(root, 'node_modules'));
  return { root, bin: join(root, 'bin', 'casement.js') };
}

/** Builds it from this clone's history, without checking its types. @kubernetes/client-node is installed only for it. */
export async function buildReleasedVersion(root: string) {
  const [version, file] = [prepare(root), `${root}.tar`];
  const archived = await run('git', ['-C', PACKAGE_ROOT, 'archive', `--output=${file}`, RELEASED_COMMIT]);
  const remedy = 'In a shallow clone, run: git fetch --unshallow';
  assert.equal(
    archived.code,
    0,
    `This test needs commit ${RELEASED_COMMIT} in the clone. ${remedy}\n${archived.stderr}`,
  );
  await extract({ file, cwd: root });

  const { include } = JSON.parse(readFileSync(join(root, 'tsconfig.json'), 'utf8')) as { include: string[] };
  const filesIn = (folder: string) =>
    readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' }).map((name) => join(root, folder, name));
  const entryPoints = include.flatMap(filesIn).filter((name) => name.endsWith('.ts'));
  await build({ entryPoints, outbase: root, outdir: join(root, 'dist'), format: 'esm', platform: 'node' });
  for (const script of ['dist/workers/bundle-workflows.js', 'scripts/bundle-command.js']) {
    const { code, stderr } = await run(process.execPath, [join(root, script)]);
    assert.equal(code, 0, stderr);
  }
  return version;
}

/** This build with a comment added, which makes it another. */
export function copyAsNextVersion(root: string) {
  const version = prepare(root);
  for (const part of ['bin', 'dist/workers', 'package.json', 'powershell'])
    cpSync(join(PACKAGE_ROOT, part), join(root, part), { recursive: true });
  appendFileSync(join(root, 'dist/workers/command.js'), '\n// The next version.\n');
  return version;
}
