import { readFileSync } from 'node:fs';
import { fingerprint, sha256 } from '../model/util/hash.js';

export interface Build {
  /** Changes with any change to the code of a workflow or an activity. */
  id: string;
  workflowCode: string;
}

/** Reads the two bundles that make up a worker. */
export function readBuild(folder = new URL('.', import.meta.url)): Build {
  const read = (file: string) => readFileSync(new URL(file, folder), 'utf8');
  const workflowCode = read('workflow-bundle.js');
  return { id: fingerprint([sha256(workflowCode), sha256(read('command.js'))]), workflowCode };
}
