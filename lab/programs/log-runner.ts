import semver from 'semver';
import { aborted } from '../util/waiting.js';
import { absolute } from './disk.js';
import { DURATION, Flags, QUANTITY } from './flags.js';
import { openRotatingLog } from './log-rotation.js';
import { standardErrors, type Main } from './process.js';
import { amount, milliseconds } from './units.js';

const ROTATION_FLAGS = ['flush-interval', 'log-file-size', 'log-file-age'];
const ROTATION_SINCE = '1.34.0';

/** Runs a program with its output in a file. It knows nothing of services: its child answers the service manager. */
export const logRunner: Main = async (self) => {
  const rotates = semver.gte(self.identity.version, ROTATION_SINCE);
  const flags = new Flags(self.context.args, {
    style: 'go',
    switches: ['also-stdout', 'redirect-stderr'],
    valued: ['log-file', ...(rotates ? ROTATION_FLAGS : [])],
  });
  flags.expect('flush-interval', DURATION);
  flags.expect('log-file-age', DURATION);
  flags.expect('log-file-size', QUANTITY);
  const [program, ...args] = flags.rest;
  if (program === undefined) throw new Error('not enough arguments to run');

  const logFile = flags.text('log-file');
  const output = logFile && openRotatingLog(self.disk, logFile, parseLimits(flags));
  const file = self.disk.isFile(program) ? program : `${program}.exe`;
  const child = self.machine.spawn(absolute(file), args, self.context);
  if (output && flags.isOn('redirect-stderr') !== false) {
    standardErrors(self.machine).set(child.pid, (line) => self.signal.aborted || output(line));
  }

  const code = await Promise.race([child.exited, aborted(self.signal)]);
  if (code) throw new Error(`running command: exit status ${code}`);
};

function parseLimits(flags: Flags) {
  return { bytes: amount(flags.text('log-file-size') ?? '0'), ageMs: milliseconds(flags.text('log-file-age') ?? '0') };
}
