import { CommanderError } from 'commander';
import { hasCategory } from '../model/contract/reasons/index.js';
import { CasementError, messageOf } from '../model/util/errors.js';
import { buildProgram } from './program.js';

const FAILED = 1;
const WRONG_USE = 2;

/** By the SDK's names for its errors, since a command that needs no Temporal does not load the SDK. */
function explained(error: unknown): unknown {
  if (!(error instanceof Error)) return error;
  const next = 'The worker carries on from the cluster: see "casement status", and repeat the command if need be.';
  if (error.name === 'WorkflowNotFoundError') {
    return new CasementError('Interrupted', `Temporal no longer has the run, as after a loss of its history. ${next}`);
  }
  if (error.name !== 'ServiceError') return error;
  return new CasementError('TemporalUnreachable', `Temporal failed: ${messageOf(error.cause ?? error)}. ${next}`);
}

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

try {
  await buildProgram().parseAsync();
} catch (thrown) {
  const error = explained(thrown);
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : WRONG_USE;
  else if (error instanceof CasementError) {
    process.stderr.write(`✗ ${error.message}\n`);
    process.exitCode = hasCategory(error.reason, 'usage') ? WRONG_USE : FAILED;
  } else throw error;
}
