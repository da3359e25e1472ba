import type { ClientChannel } from 'ssh2';
import { LIMITS } from '../../model/api/limits.js';

/** A longer output is read to its end, because searching it after every packet would hold up the worker. */
const MAX_SEARCHED_CHARS = 2 ** 20;

/** What a command printed. The exit code is left out, because a host's shell may change it. */
export interface Output {
  stdout: string;
  stderr: string;
}

interface OutputHandlers {
  isComplete: (stdout: string) => boolean;
  onOutput: (output: Output) => void;
  /** The channel closed before the command had ended. */
  onCutOff: () => void;
}

/** Collects a command's output until it ends, its answer is complete, or it has printed too much. */
export function collectOutput(channel: ClientChannel, { isComplete, onOutput, onCutOff }: OutputHandlers): void {
  const output = { stdout: '', stderr: '' };
  const finishEarly = () => {
    onOutput(output);
    channel.close();
  };
  const collect = (stream: keyof Output) => (chunk: Buffer) => {
    if (output[stream].length >= LIMITS.replyBytes) return;
    output[stream] += chunk.toString('latin1');
    // The caller refuses a reply of this size.
    if (output[stream].length >= LIMITS.replyBytes) finishEarly();
  };
  channel.stderr.on('data', collect('stderr'));
  channel.on('data', collect('stdout')).on('data', () => {
    // A detached child can hold the pipe open long after the answer has come.
    if (output.stdout.length <= MAX_SEARCHED_CHARS && isComplete(output.stdout)) finishEarly();
  });
  channel.on('close', (code?: number | null) => {
    if (typeof code === 'number') onOutput(output);
    else if (!isComplete(output.stdout)) onCutOff();
  });
  channel.end();
}
