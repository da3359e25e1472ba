import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { findOnPath, root, run, stampOf } from './checkout.js';

/** @param {string} path */
const read = (path) => readFileSync(join(root, path));

/** The platform counts because the lock file picks native packages by it. */
const packagesStamp = () => stampOf('node_modules', [read('package-lock.json'), process.platform, process.arch]);

/** Goes by names and contents, since a checkout or a rebase changes file times for nothing. */
export function buildStamp() {
  /** @type {unknown} */
  const tsconfig = JSON.parse(read('tsconfig.json').toString());
  const sources = /** @type {{ include: string[] }} */ (tsconfig).include
    .filter((folder) => existsSync(join(root, folder)))
    .flatMap((folder) =>
      readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name)),
    )
    .filter((path) => /\.([cm]?[jt]s|json)$/.test(path))
    .sort();
  const files = ['package.json', 'package-lock.json', 'tsconfig.json', ...sources];
  return stampOf(
    'dist',
    files.flatMap((path) => [path, read(path)]),
  );
}

export function ensurePackages() {
  const stamp = packagesStamp();
  if (stamp.isCurrent()) return;
  const npm = findOnPath('npm');
  if (!npm) throw new Error('npm is not on PATH. Install npm.');
  console.error('► Installing npm packages');
  // NODE_ENV=production would otherwise leave out the compiler.
  if (!run(npm, ['ci', '--include=dev', '--no-audit', '--no-fund'])) {
    throw new Error('`npm ci` failed. Correct what it reports above, then run `npm run setup`.');
  }
  stamp.write();
}

export function ensureBuild() {
  if (buildStamp().isCurrent()) return;
  console.error('► Building');
  if (!run(process.execPath, ['scripts/build.js'])) {
    throw new Error('the build failed. Correct what it reports above; if a package is missing, run `npm ci`.');
  }
}
