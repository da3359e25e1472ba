import type { Cmdlet, Invocation } from '../cmdlet.js';
import { PowerShellError, Win32Error } from '../errors.js';
import { ambiguousParameters } from '../parameter-sets.js';
import { object } from '../values.js';
import { CERTIFICATE_ITEMS, isCertificatePath } from './certificates.js';
import { eachItem, expand, PATHS, parseRegistryKey, type Target, parseTargets } from './targets.js';

function exists(call: Invocation, target: Target): boolean {
  const type = call.text('PathType')?.toLowerCase() ?? 'any';
  if (isCertificatePath(target.given)) return CERTIFICATE_ITEMS.exists(call, target);
  const key = parseRegistryKey(target.given);
  if (key) return type !== 'leaf' && call.system.registry.values(key) !== undefined;
  const wanted = { leaf: ['file'], container: ['folder'] }[type] ?? ['file', 'folder'];
  try {
    return expand(call, target).some((path) => wanted.includes(call.system.drive.entryKind(path) ?? ''));
  } catch (error) {
    if (error instanceof Win32Error && error.reason === 'pathNotFound') return false;
    throw error;
  }
}

/** A real path, from Convert-Path or FullName, keeps its slashes so that .NET can still use it. */
function withSeparators(call: Invocation, path: string): string {
  return path.startsWith(call.system.drive.folder.alias) ? path.replaceAll('\\', '/') : path.replaceAll('/', '\\');
}

function join(call: Invocation, parent: string): string {
  const drive = /^(\w+):(?!:)/.exec(parent)?.[1];
  if (drive && !/^(c|cert|hklm|hkcu)$/i.test(drive)) {
    throw new PowerShellError({
      id: 'DriveNotFound',
      category: 'ObjectNotFound',
      exception: 'System.Management.Automation.DriveNotFoundException',
      text: [
        `Cannot find drive. A drive with the name '${drive}' does not exist.`,
        `Das Laufwerk "${drive}" wurde nicht gefunden.`,
      ],
    });
  }
  const child = call.text('ChildPath') ?? '';
  return withSeparators(call, `${parent.replace(/[\\/]$/, '')}\\${child.replace(/^[\\/]/, '')}`);
}

function split(call: Invocation, path: string): string | boolean {
  const qualifier = /^\w+:/.exec(path)?.[0] ?? '';
  if (call.flag('IsAbsolute')) return qualifier !== '' || path.startsWith(call.system.drive.folder.alias);
  if (call.flag('Qualifier')) return qualifier;
  if (call.flag('NoQualifier')) return path.slice(qualifier.length);
  const [, parent = '', leaf = ''] = /^(?:(.*)[\\/])?([^\\/]+)[\\/]*$/s.exec(path) ?? [];
  if (call.flag('Leaf')) return leaf === qualifier ? `${leaf}\\` : leaf;
  return withSeparators(call, parent.replace(/^\w+:$/, '$&\\'));
}

export const PATH_CMDLETS: Cmdlet[] = [
  {
    name: 'Test-Path',
    parameters: { ...PATHS, PathType: 'Any|Container|Leaf alias=Type' },
    run: (call) =>
      call.each(parseTargets(call), (target) => call.output(exists(call, target)), 'ItemExistsArgumentError'),
  },
  {
    name: 'Join-Path',
    parameters: { Path: 'string[] 0 required piped', ChildPath: 'string 1' },
    run: (call) => call.each(call.list('Path'), (parent) => call.output(join(call, parent))),
  },
  {
    name: 'Split-Path',
    parameters: {
      ...PATHS,
      Parent: 'switch',
      Leaf: 'switch',
      Qualifier: 'switch',
      NoQualifier: 'switch',
      IsAbsolute: 'switch',
    },
    run(call) {
      // In 5.1, -LiteralPath is in a parameter set of its own.
      if (
        call.has('LiteralPath') &&
        ['Parent', 'Leaf', 'Qualifier', 'NoQualifier', 'IsAbsolute'].some((name) => call.has(name))
      ) {
        throw ambiguousParameters();
      }
      call.output(...parseTargets(call).map(({ given }) => split(call, given)));
    },
  },
  {
    name: 'Convert-Path',
    parameters: PATHS,
    run: (call) => eachItem(call, (path) => call.output(call.system.drive.scriptPath(path))),
  },
  {
    name: 'Resolve-Path',
    parameters: PATHS,
    run: (call) =>
      eachItem(call, (path) => {
        const properties = { Path: path, ProviderPath: call.system.drive.scriptPath(path) };
        call.output(object('System.Management.Automation.PathInfo', properties, path));
      }),
  },
];
