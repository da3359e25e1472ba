import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { LabError, errorMessage } from '../errors.js';
import { labPaths, TOOLS_FOLDER } from '../paths.js';
import { findLab, type Contact } from './control.js';

/** Says that the lab's files in a folder may be replaced. */
const MARKER = '.casement-lab';

export interface LabEnv extends Record<string, string> {
  KUBECONFIG: string;
  TEMPORAL_ADDRESS: string;
  CASEMENT_CLUSTER: string;
  CASEMENT_NAMESPACE: string;
}

/** The content of lab.json. */
export interface LabInfo {
  env: LabEnv;
  workerEnv: LabEnv;
  uiUrl: string;
  releases: { current: string; next: string; broken: string };
  hosts: { address: string; port: number; username: string; nodeName: string; drive: string; log: string }[];
}

/** Takes the folder for this lab, and clears away an earlier lab's files but nobody else's. */
export async function claimFolder(dir: string, contact: Contact): Promise<void> {
  const { control, ...contents } = labPaths(dir);
  const inUse = new LabError(
    'LabInUse',
    `A lab is already running in ${dir}. Choose another --dir, or run: casement lab down --dir ${shellWord(dir)}`,
  );
  mark(dir);
  if (existsSync(control)) {
    if (await findLab(dir)) throw inUse;
    rmSync(control, { force: true });
  }
  try {
    writeFileSync(control, JSON.stringify(contact), { flag: 'wx', mode: 0o600 });
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === 'EEXIST' ? inUse : error;
  }
  for (const leftover of Object.values(contents)) rmSync(leftover, { recursive: true, force: true });
  for (const folder of [contents.cluster, contents.logs]) mkdirSync(folder, { mode: 0o700 });
}

function mark(dir: string): void {
  const marker = path.join(dir, MARKER);
  const foreign = existsSync(marker) ? undefined : Object.values(labPaths(dir)).find((file) => existsSync(file));
  if (foreign)
    throw new LabError('Usage', `The lab would replace ${foreign}, which is not its own. Choose another --dir.`);
  try {
    mkdirSync(dir, { recursive: true });
    writeFileSync(marker, '');
  } catch (error) {
    throw new LabError('Usage', `Cannot use ${dir} for the lab: ${errorMessage(error)}. Choose another --dir.`);
  }
}

export function releaseFolder(dir: string): void {
  rmSync(labPaths(dir).control, { force: true });
}

export function publishInfo(dir: string, info: LabInfo): void {
  const paths = labPaths(dir);
  const lines = Object.entries(info.env).map(([name, value]) => `export ${name}=${shellWord(value)}\n`);
  // Last, so that the tools' own ssh and openssl do not replace the user's.
  writeFileSync(paths.env, `${lines.join('')}export PATH="$PATH":${shellWord(TOOLS_FOLDER)}\n`);
  writeFileSync(paths.info, `${JSON.stringify(info, null, 2)}\n`);
}

export function shellWord(text: string): string {
  return /^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
