import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { accessSync, constants, existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';

export const root = join(import.meta.dirname, '..', '..');

/**
 * Records what a generated folder was made from. It lies inside the folder, so that the two are deleted together.
 * @param {string} folder
 * @param {(string | Buffer)[]} inputs
 */
export function stampOf(folder, inputs) {
  const path = join(root, folder, '.casement-stamp');
  const hash = createHash('sha256');
  for (const input of inputs) hash.update(input).update('\0');
  const expected = hash.digest('hex');
  return {
    isCurrent: () => existsSync(path) && readFileSync(path, 'utf8') === expected,
    write: () => writeFileSync(path, expected),
  };
}

/**
 * Runs a program in the checkout and says whether it succeeded. All that it prints is progress, and goes to stderr.
 * @param {string} program
 * @param {string[]} args
 * @param {Record<string, string>} [env]
 */
export function run(program, args, env = {}) {
  const { status, error } = spawnSync(program, args, {
    cwd: root,
    env: { ...process.env, ...env },
    stdio: ['ignore', 2, 2],
  });
  if (error) console.error(error.message);
  return status === 0;
}

/** @param {string} name */
export function findOnPath(name) {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name)).find(isProgram);
}

/** @param {string} path */
export function isProgram(path) {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
