import fs from 'node:fs';
import { win32 } from 'node:path';
import { aborted, pause } from '../../util/waiting.js';
import { type Cmdlet, instantiate, type Invocation, type ObjectClass } from '../cmdlet.js';
import { catchWin32Error, PowerShellError, type Translated, Win32Error } from '../errors.js';
import type { Fields } from '../fields.js';
import type { WindowsProcess } from '../processes.js';
import { endProcess } from '../programs/tools.js';
import type { Output, Session } from '../session.js';
import { hasWildcard, isLike } from '../text.js';
import { date, type Value } from '../values.js';
import { promptRefused } from './targets.js';

const PROCESS_EXCEPTION = 'Microsoft.PowerShell.Commands.ProcessCommandException';

const processName = ({ path }: WindowsProcess) => win32.basename(path).replace(/\.exe$/i, '');
const recall = (self: Fields, { system }: Session) => system.processes.recall(self.number('Id') ?? 0);

async function exitsWithin(
  { process: self }: Session,
  processes: WindowsProcess[],
  ms: number | undefined,
): Promise<boolean> {
  const done = new AbortController();
  const timeout = ms === undefined || ms < 0 ? aborted(self.killed) : pause(ms, done.signal);
  await Promise.race([Promise.all(processes.map(({ exited }) => exited)), timeout]);
  done.abort();
  return processes.every(({ exitCode }) => exitCode !== undefined);
}

export const PROCESS_CLASS: ObjectClass = {
  type: 'System.Diagnostics.Process',
  methods: {
    Refresh: () => ({}),
    Close: () => ({}),
    Dispose: () => ({}),
    Kill(self, _args, session) {
      const process = recall(self, session);
      if (process) endProcess(session, process);
      return {};
    },
    async WaitForExit(self, [ms], session) {
      const process = recall(self, session);
      const value = await exitsWithin(session, process ? [process] : [], ms === undefined ? undefined : Number(ms));
      return ms === undefined ? {} : { value };
    },
  },
  getters: {
    HasExited: (self, _args, session) => ({ value: recall(self, session)?.exitCode !== undefined }),
    ExitCode: (self, _args, session) => ({ value: recall(self, session)?.exitCode ?? null }),
  },
};

function describe({ system }: Invocation, process: WindowsProcess): Value {
  const { pid, path, startedAt } = process;
  const names = { Name: processName(process), ProcessName: processName(process) };
  return instantiate(PROCESS_CLASS, {
    Id: pid,
    ...names,
    Path: path,
    Handle: pid,
    StartTime: date(startedAt + system.profile.clockSkewMs),
  });
}

function notFound(id: string, target: string, text: Translated): PowerShellError {
  return new PowerShellError({ id, category: 'ObjectNotFound', exception: PROCESS_EXCEPTION, target, text });
}

async function select(call: Invocation): Promise<WindowsProcess[]> {
  const all = call.system.processes.all();
  const selected = all.filter(({ pid }) => call.objects('InputObject').some((given) => given.number('Id') === pid));
  await call.each(call.list('Id'), (id) => {
    const found = all.find(({ pid }) => String(pid) === id);
    if (!found) {
      throw notFound('NoProcessFoundForGivenId', id, [
        `Cannot find a process with the process identifier ${id}.`,
        `Es kann kein Prozess mit der Prozess-ID ${id} gefunden werden.`,
      ]);
    }
    selected.push(found);
  });
  await call.each(call.list('Name'), (name) => {
    const found = all.filter((process) => isLike(processName(process), name));
    if (found.length === 0 && !hasWildcard(name)) {
      throw notFound('NoProcessFoundForGivenName', name, [
        `Cannot find a process with the name "${name}".`,
        `Es kann kein Prozess mit dem Namen "${name}" gefunden werden.`,
      ]);
    }
    selected.push(...found);
  });
  return selected;
}

async function stopProcess(call: Invocation, process: WindowsProcess): Promise<void> {
  // Without -Force it asks before ending another user's process, and services run as SYSTEM.
  if (!call.flag('Force') && !call.session.job.has(process)) throw promptRefused();
  const failure = await catchWin32Error(() => endProcess(call.session, process));
  if (failure)
    throw new PowerShellError({
      id: 'CouldNotStopProcess',
      category: 'CloseError',
      exception: PROCESS_EXCEPTION,
      text: failure.text,
    });
  if (call.flag('PassThru')) call.output(describe(call, process));
}

async function waitProcess(call: Invocation): Promise<void> {
  const seconds = call.number('Timeout');
  if (await exitsWithin(call.session, await select(call), seconds === undefined ? undefined : seconds * 1000)) return;
  throw new PowerShellError({
    id: 'ProcessNotTerminated',
    category: 'CloseError',
    exception: 'System.TimeoutException',
    text: [
      'This command stopped operation because the process is not stopped in the specified time-out.',
      'Der Vorgang wurde beendet, da der Prozess nicht innerhalb des angegebenen Timeouts beendet wurde.',
    ],
  });
}

/** A file that takes a stream stays open, and locked, until the process exits. */
function redirect(call: Invocation, stream: keyof Output, closers: (() => void)[]): Output['stdout'] {
  const { drive, files } = call;
  const given = call.text(stream === 'stdout' ? 'RedirectStandardOutput' : 'RedirectStandardError');
  if (given === undefined) return call.flag('NoNewWindow') ? call.session.output[stream] : () => undefined;
  const file = files.open(drive.fullPath(given, call.location), {
    access: ['write'],
    share: ['read', 'write'],
    create: 'ifMissing',
  });
  const descriptor = fs.openSync(drive.realPath(file.path), 'w');
  let isOpen = true;
  closers.push(file.close, () => {
    isOpen = false;
    fs.closeSync(descriptor);
  });
  return (data) => {
    if (isOpen) fs.writeFileSync(descriptor, data);
  };
}

function launch(call: Invocation): WindowsProcess {
  const closers: (() => void)[] = [];
  const closeFiles = () => closers.forEach((close) => close());
  try {
    const output = { stdout: redirect(call, 'stdout', closers), stderr: redirect(call, 'stderr', closers) };
    // The arguments are joined with spaces, and none is quoted.
    const commandLine = [`"${call.text('FilePath') ?? ''}"`, ...call.list('ArgumentList')].join(' ');
    const process = call.session.start(commandLine, { ...call.session, output });
    void process.exited.then(closeFiles);
    return process;
  } catch (error) {
    closeFiles();
    throw error;
  }
}

async function startProcess(call: Invocation): Promise<void> {
  try {
    const process = launch(call);
    if (call.flag('PassThru')) call.output(describe(call, process));
    if (call.flag('Wait')) await exitsWithin(call.session, [process], undefined);
  } catch (error) {
    if (!(error instanceof Win32Error)) throw error;
    throw new PowerShellError({
      id: 'InvalidOperationException',
      category: 'InvalidOperation',
      exception: 'System.InvalidOperationException',
      terminating: true,
      text: [
        `This command cannot be run due to the error: ${error.text[0]}`,
        `Dieser Befehl kann nicht ausgeführt werden: ${error.text[1]}`,
      ],
    });
  }
}

const SELECTORS = { Name: 'string[] alias=ProcessName', Id: 'int[] alias=PID', InputObject: 'PSObject[] piped' };
const BY_NAME = { ...SELECTORS, Name: 'string[] 0 alias=ProcessName' };

export const PROCESS_CMDLETS: Cmdlet[] = [
  {
    name: 'Get-Process',
    parameters: BY_NAME,
    async run(call) {
      const isNarrowed = Object.keys(SELECTORS).some((name) => call.has(name));
      call.output(
        ...(isNarrowed ? await select(call) : call.system.processes.all()).map((process) => describe(call, process)),
      );
    },
  },
  {
    name: 'Stop-Process',
    changes: true,
    parameters: { ...SELECTORS, Id: 'int[] 0', Force: 'switch', PassThru: 'switch' },
    run: async (call) => call.each(await select(call), (process) => stopProcess(call, process)),
  },
  { name: 'Wait-Process', parameters: { ...BY_NAME, Timeout: 'int 1 alias=TimeoutSec' }, run: waitProcess },
  {
    name: 'Start-Process',
    parameters: {
      FilePath: 'string 0 required',
      ArgumentList: 'string[] 1 alias=Args',
      WorkingDirectory: 'string',
      Wait: 'switch',
      PassThru: 'switch',
      NoNewWindow: 'switch',
      WindowStyle: 'Normal|Hidden|Minimized|Maximized',
      RedirectStandardOutput: 'string',
      RedirectStandardError: 'string',
    },
    run: startProcess,
  },
];
