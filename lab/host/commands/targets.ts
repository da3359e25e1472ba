// Turns -Path and -LiteralPath into the items that they name.
import { win32 } from 'node:path';
import type { Invocation } from '../cmdlet.js';
import { invalidArgument, PowerShellError } from '../errors.js';
import { hasWildcard, isLike } from '../text.js';

export const PATHS = { Path: 'string[] 0 piped', LiteralPath: 'string[] byName alias=PSPath' };

export interface Target {
  given: string;
  isPattern: boolean;
}

export function parseTargets(call: Invocation, fallback?: string): Target[] {
  const isLiteral = call.has('LiteralPath');
  const paths = call.has('Path') || isLiteral ? call.list(isLiteral ? 'LiteralPath' : 'Path') : [fallback ?? ''];
  if (paths.includes('')) {
    throw invalidArgument('ParameterArgumentValidationErrorEmptyStringNotAllowed', [
      "Cannot bind argument to parameter 'Path' because it is an empty string.",
      'Das Argument kann nicht an den Parameter "Path" gebunden werden, da es sich um eine leere Zeichenfolge handelt.',
    ]);
  }
  return paths.map((given) => ({ given, isPattern: !isLiteral && hasWildcard(given) }));
}

export function pathNotFound(path: string): PowerShellError {
  return new PowerShellError({
    id: 'PathNotFound',
    category: 'ObjectNotFound',
    target: path,
    exception: 'System.Management.Automation.ItemNotFoundException',
    text: [
      `Cannot find path '${path}' because it does not exist.`,
      `Der Pfad "${path}" kann nicht gefunden werden, da er nicht vorhanden ist.`,
    ],
  });
}

/** The registry key that a path names, if it names one. */
export function parseRegistryKey(path: string): string | undefined {
  const match = /^(?:(HKLM|HKCU):|(?:[\w.]+\\)?Registry::(HKEY_LOCAL_MACHINE|HKEY_CURRENT_USER|HKLM|HKCU))(.*)$/i.exec(
    path,
  );
  if (!match) return undefined;
  const [, drive, hive, rest = ''] = match;
  return [/LM|LOCAL/i.test(drive ?? hive ?? '') ? 'HKLM' : 'HKCU', ...rest.split(/[\\/]/).filter(Boolean)].join('\\');
}

/** Wildcards match what exists; any other path is given back whether it exists or not. */
export function expand(call: Invocation, { given, isPattern }: Target): string[] {
  const { drive, files } = call;
  if (!isPattern) return [drive.fullPath(given, call.location)];
  const parent = win32.dirname(given);
  return expand(call, { given: parent, isPattern: hasWildcard(parent) })
    .flatMap((folder) => (drive.entryKind(folder) === 'folder' ? files.list(folder) : []))
    .filter((path) => isLike(win32.basename(path), win32.basename(given)));
}

export function existing(call: Invocation, target: Target): string[] {
  const paths = expand(call, target);
  const missing = paths.find((path) => !call.system.drive.entryKind(path));
  if (missing) throw pathNotFound(missing);
  return paths;
}

/** Runs `action` on each existing file or folder, reporting failures one by one. */
export function eachItem(call: Invocation, action: (path: string) => unknown, errorId?: string): Promise<void> {
  return call.each(parseTargets(call), (target) => call.each(existing(call, target), action, errorId));
}

export function promptRefused(): PowerShellError {
  return new PowerShellError({
    id: 'InvalidOperation',
    category: 'InvalidOperation',
    terminating: true,
    exception: 'System.Management.Automation.PSInvalidOperationException',
    text: [
      'Windows PowerShell is in NonInteractive mode. Read and Prompt functionality is not available.',
      'Windows PowerShell wird im NonInteractive-Modus ausgeführt. Lese- und Eingabeaufforderungsfunktionen sind nicht verfügbar.',
    ],
  });
}
