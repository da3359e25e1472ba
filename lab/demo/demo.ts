import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { directions } from '../control/directions.js';
import { LabError, errorMessage } from '../errors.js';
import { startLab, type Lab } from '../lab.js';
import { labPaths } from '../paths.js';
import type { Say } from './progress.js';
import { Story } from './story.js';

export interface DemoOptions {
  /** Unset: a temporary folder, which is kept only when something fails. */
  dir?: string;
  once: boolean;
  say: Say;
  /** Ctrl-C. */
  signal: AbortSignal;
}

/** Rejects if the lab does not start or the story does not hold. Either way, nothing is left running. */
export async function runDemo(options: DemoOptions): Promise<'held' | 'interrupted'> {
  const { say, signal } = options;
  const dir = options.dir ?? mkdtempSync(path.join(tmpdir(), 'casement-lab-'));
  say('► Starting the lab: a real Kubernetes control plane, a real Temporal, three simulated Windows hosts');
  const lab = await startLab({ dir, hosts: 3, signal }).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
  const outcome = lab ? await present(lab, options).finally(() => lab.stop()) : 'interrupted';
  if (options.dir === undefined) rmSync(dir, { recursive: true, force: true });
  return outcome;
}

async function present(lab: Lab, { once, say }: DemoOptions): Promise<'held' | 'interrupted'> {
  say(`✔ The lab is up\n\n${directions(lab.dir, lab.info)}`);
  const failure = await new Story(lab, say, lab.signal).tell().then(() => undefined, errorMessage);
  if (failure !== undefined && lab.signal.aborted) return 'interrupted';
  if (!once) {
    if (failure !== undefined) say(`✗ ${failure}`);
    say(`\nThe lab stays up until Ctrl-C.\n\n${directions(lab.dir, lab.info)}`);
    await lab.stopped;
  }
  if (failure === undefined) return 'held';
  throw new LabError('StoryFailed', `${failure} The logs are in ${labPaths(lab.dir).logs}.`);
}
