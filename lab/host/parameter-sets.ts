import type { Cmdlet } from './cmdlet.js';
import { PowerShellError, type Translated } from './errors.js';
import type { Fields } from './fields.js';

function bindingError(id: string, text: Translated): PowerShellError {
  const exception = 'System.Management.Automation.ParameterBindingException';
  return new PowerShellError({ id, category: 'InvalidArgument', terminating: true, exception, text });
}

export const ambiguousParameters = (): PowerShellError =>
  bindingError('AmbiguousParameterSet', [
    'Parameter set cannot be resolved using the specified named parameters.',
    'Der Parametersatz kann mit den angegebenen benannten Parametern nicht aufgelöst werden.',
  ]);

export function checkParameterSets({ parameters, parameterSets }: Cmdlet, call: Fields): void {
  if (!parameterSets) return;
  const given = Object.keys(parameters).filter((name) => name in call.values);
  const missing = parameterSets
    .map((set) => set.split(' '))
    .filter((set) => given.every((name) => set.includes(name) || set.includes(`${name}!`)))
    .map((set) => set.filter((name) => name.endsWith('!') && !given.includes(name.slice(0, -1))));
  if (missing.length === 0) throw ambiguousParameters();
  if (missing.some((names) => names.length === 0)) return;
  const names = missing[0]?.join(' ').replaceAll('!', '') ?? '';
  throw bindingError('MissingMandatoryParameter', [
    `Cannot process command because of one or more missing mandatory parameters: ${names}.`,
    `Der Befehl kann aufgrund fehlender erforderlicher Parameter nicht verarbeitet werden: ${names}.`,
  ]);
}
