import { joinArguments, splitArguments } from './command-line.js';
import { Win32Error } from './errors.js';
import { POWERSHELL_EXE } from './installation.js';
import type { WindowsProcess } from './processes.js';
import { startProgram } from './programs/index.js';
import { parseStart } from './programs/powershell.js';
import type { Shell } from './session.js';
import { crlf } from './text.js';

/** The text of an `-EncodedCommand`, or else the command itself. */
export function decodeScript(command: string): string {
  const { script, isEncoded } = parseStart(splitArguments(command).slice(1));
  return (isEncoded ? script : undefined) ?? command;
}

type Login = Pick<Shell, 'system' | 'powershell' | 'output' | 'beforeChange' | 'logon'>;

/** Starts a program that belongs to no SSH session, as Task Scheduler does. */
export function runDetached(
  commandLine: string,
  login: Omit<Login, 'output'>,
  print: (text: string) => void,
): WindowsProcess {
  const write = (data: string | Buffer) => print(data.toString('latin1'));
  const output = { stdout: write, stderr: write };
  return startProgram(commandLine, { ...login, output, job: new Set(), start: startProgram });
}

/** Runs a command as sshd does: through the default shell, in a job that ends with that shell. */
export async function runInDefaultShell(command: string, login: Login): Promise<number> {
  const { system, output } = login;
  const commandLine =
    system.profile.defaultShell === 'cmd'
      ? `"c:\\windows\\system32\\cmd.exe" /c "${command}"`
      : joinArguments([POWERSHELL_EXE, '-c', command]);
  const job = new Set<WindowsProcess>();
  try {
    return await startProgram(commandLine, { ...login, job, start: startProgram }).exited;
  } catch (error) {
    if (!(error instanceof Win32Error)) throw error;
    output.stderr(crlf([system.say(error.text)]));
    return 1;
  } finally {
    for (const process of job) process.kill();
  }
}
