import { win32 } from 'node:path';
import { accountName } from '../accounts.js';
import { catchWin32Error, type Translated, Win32Error } from '../errors.js';
import type { WindowsProcess } from '../processes.js';
import { SID } from '../sddl.js';
import type { Running, SystemProgram } from '../session.js';
import type { System } from '../system.js';
import { crlf, isLike } from '../text.js';

const NOT_FOUND_EXIT_CODE = 128;

/** Reads `/name` and `-name` alike. */
function parseSwitches({ process }: Running) {
  const words = process.args.map((arg) => arg.toLowerCase().replace(/^-/, '/'));
  const has = (name: string) => words.includes(name);
  return { words, has, argument: (name: string) => (has(name) ? words[words.indexOf(name) + 1] : undefined) };
}

export const hostname: SystemProgram = ({ system, output }) => {
  output.stdout(crlf([system.hostname]));
  return 0;
};

function listGroups(system: System): string[][] {
  const { administrator } = system.profile;
  const known = system.say(['Well-known group', 'Bekannte Gruppe']);
  const enabled = system.say([
    'Mandatory group, Enabled by default, Enabled group',
    'Verbindliche Gruppe, Standardmäßig aktiviert, Aktivierte Gruppe',
  ]);
  const group = (name: Translated, type: string, sid: string) => [system.say(name), type, sid, enabled];
  const level: Translated = administrator
    ? ['Mandatory Label\\High Mandatory Level', 'Verbindliche Beschriftung\\Hohe Verbindlichkeitsstufe']
    : ['Mandatory Label\\Medium Mandatory Level', 'Verbindliche Beschriftung\\Mittlere Verbindlichkeitsstufe'];
  return [
    group(['Everyone', 'Jeder'], known, SID.WD),
    ...(administrator ? [group(['BUILTIN\\Administrators', 'VORDEFINIERT\\Administratoren'], 'Alias', SID.BA)] : []),
    group(['BUILTIN\\Users', 'VORDEFINIERT\\Benutzer'], 'Alias', SID.BU),
    group(['NT AUTHORITY\\NETWORK', 'NT-AUTORITÄT\\NETZWERK'], known, SID.NU),
    group(['NT AUTHORITY\\Authenticated Users', 'NT-AUTORITÄT\\Authentifizierte Benutzer'], known, SID.AU),
    [system.say(level), system.say(['Label', 'Bezeichnung']), administrator ? 'S-1-16-12288' : 'S-1-16-8192', ''],
  ];
}

export const whoami: SystemProgram = (running) => {
  const { system, output } = running;
  const { words, has, argument } = parseSwitches(running);
  const account = accountName(system, running.logon.sid).toLowerCase();
  if (words.length === 0) {
    output.stdout(crlf([account]));
    return 0;
  }
  if (!has('/groups') && !has('/user')) {
    output.stderr(crlf([system.say(['ERROR: Invalid syntax.', 'FEHLER: Ungültige Syntax.'])]));
    return 1;
  }
  const [header, rows]: [Translated, string[][]] = has('/groups')
    ? [['Group Name,Type,SID,Attributes', 'Gruppenname,Typ,SID,Attribute'], listGroups(system)]
    : [['User Name,SID', 'Benutzername,SID'], [[account, running.logon.sid]]];
  const format = (row: string[]) =>
    argument('/fo') === 'csv' ? row.map((cell) => `"${cell}"`).join(',') : row.map((cell) => cell.padEnd(20)).join(' ');
  output.stdout(crlf([...(has('/nh') ? [] : [system.say(header).split(',')]), ...rows].map(format)));
  return 0;
};

export const shutdown: SystemProgram = async (running) => {
  const { system, output } = running;
  const { words, has, argument } = parseSwitches(running);
  const seconds = argument('/t') ?? '30';
  const failure = await catchWin32Error(() => {
    const isUnknown = words.some((word) => /^\/\w+$/.test(word) && !/^\/[rsaftcd]$/.test(word));
    if (isUnknown || ['/r', '/s', '/a'].filter(has).length !== 1 || !/^\d+$/.test(seconds))
      throw new Win32Error('invalidParameter');
    system.demandAdministrator();
    if (has('/a')) system.abortShutdown();
    else system.requestShutdown({ restart: has('/r'), delayMs: Number(seconds) * 1000 });
  });
  if (failure) output.stderr(crlf([`${system.say(failure.text)}(${failure.code})`]));
  return failure?.code ?? 0;
};

/** An ordinary user may end only what its own shells have started. */
export function endProcess({ system, job }: Running, process: WindowsProcess): void {
  if (!job.has(process)) system.demandAdministrator();
  process.kill();
}

export const taskkill: SystemProgram = async (running) => {
  const { system, output } = running;
  const { has, argument } = parseSwitches(running);
  const all = system.processes.all();
  const withChildren = (parent: WindowsProcess): WindowsProcess[] => [
    ...all.filter(({ launch }) => has('/t') && launch.parentPid === parent.pid).flatMap(withChildren),
    parent,
  ];
  const named = all.filter(
    ({ pid, path }) => String(pid) === argument('/pid') || isLike(win32.basename(path), argument('/im') ?? ''),
  );
  if (named.length === 0) {
    output.stderr(
      crlf([system.say(['ERROR: The process was not found.', 'FEHLER: Der Prozess wurde nicht gefunden.'])]),
    );
    return NOT_FOUND_EXIT_CODE;
  }
  const failure = await catchWin32Error(() => {
    // Without /f it asks a window to close, and these have none.
    if (!has('/f')) throw new Win32Error('accessDenied');
    for (const process of named.flatMap(withChildren)) endProcess(running, process);
  });
  if (failure) output.stderr(crlf([system.say(failure.text)]));
  return failure ? 1 : 0;
};
