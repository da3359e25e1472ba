// How the commands that Windows generates from CIM classes select their instances.
import type { Invocation } from '../cmdlet.js';
import { PowerShellError } from '../errors.js';
import { asText } from '../fields.js';
import { hasWildcard, isLike } from '../text.js';

/** The ID names the property only if the query had no other. */
export function noSuchInstance(className: string, property: string, value: string, isAlone = true): PowerShellError {
  return new PowerShellError({
    id: `CmdletizationQuery_NotFound${isAlone ? `_${property}` : ''}`,
    category: 'ObjectNotFound',
    target: value,
    exception: 'Microsoft.PowerShell.Cmdletization.Cim.CimJobException',
    text: [
      `No ${className} objects found with property '${property}' equal to '${value}'.`,
      `Es wurden keine ${className}-Objekte gefunden, bei denen die Eigenschaft "${property}" gleich "${value}" ist.`,
    ],
  });
}

/** Keeps the items that match each parameter named like one of their `keys`. Finding none is an error, bar wildcards. */
export function query<T>(
  call: Invocation,
  className: string,
  items: T[],
  keys: Record<string, (item: T) => unknown>,
): T[] {
  const given = Object.entries(keys).filter(([name]) => call.has(name));
  const found = items.filter((item) =>
    given.every(([name, read]) => call.list(name).some((wanted) => isLike(asText(read(item)), wanted))),
  );
  const [exact] = given.find(([name]) => !call.list(name).every(hasWildcard)) ?? [];
  if (found.length === 0 && exact) throw noSuchInstance(className, exact, call.text(exact) ?? '', given.length === 1);
  return found;
}
