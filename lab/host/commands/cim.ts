import { cimError, instance as toInstance } from '../cim.js';
import type { Cmdlet, Invocation } from '../cmdlet.js';
import { invalidArgument, notSimulated } from '../errors.js';
import { Fields } from '../fields.js';
import { findIgnoringCase, sameText } from '../text.js';
import { object, type Properties, uint32 } from '../values.js';
import { CIM_CLASSES, type CimClass } from './cim-classes.js';
import { applyFilter, invalidQuery } from './wql.js';

const module = { name: 'CimCmdlets', namespace: 'Microsoft.Management.Infrastructure.CimCmdlets' };
const COMMON = { Namespace: 'string', Query: 'string', OperationTimeoutSec: 'uint' };

function classNamed(name: string): CimClass {
  const found = findIgnoringCase(CIM_CLASSES, name);
  if (!found) throw cimError('0x80041010', 'MetadataError', [`Invalid class ${name}`, `Ungültige Klasse ${name}`]);
  return found;
}

/** Properties that were not asked for are still there, but empty. */
function project(instance: Properties, names: string[], key: string): Properties {
  if (names.length === 0 || names.includes('*')) return instance;
  if (names.some((name) => findIgnoringCase(instance, name) === undefined)) {
    throw invalidQuery();
  }
  const isKept = (name: string) => [key, ...names].some((wanted) => sameText(wanted, name));
  return Object.fromEntries(Object.entries(instance).map(([name, value]) => [name, isKept(name) ? value : null]));
}

function parseQuery(call: Invocation): { className: string; filter: string | undefined; names: string[] } {
  const query = call.text('Query');
  if (query === undefined)
    return { className: call.text('ClassName') ?? '', filter: call.text('Filter'), names: call.list('Property') };
  const [, names = '', className, filter] =
    /^\s*select\s+(.+?)\s+from\s+(\w+)(?:\s+where\s+(.*))?\s*$/is.exec(query) ?? [];
  if (!className) throw invalidQuery();
  return { className, filter, names: names.split(/\s*,\s*/) };
}

function query(call: Invocation): Properties[] {
  if (!/^root[\\/]cimv2$/i.test(call.text('Namespace') ?? 'root/cimv2')) throw notSimulated('CIM outside root/cimv2');
  const { className, filter, names } = parseQuery(call);
  const cimClass = classNamed(className);
  const CreationClassName = Object.keys(CIM_CLASSES).find((name) => sameText(name, className)) ?? className;
  return applyFilter(cimClass.instances(call.system), filter).map((instance) => ({
    ...project(instance, names, cimClass.key),
    CreationClassName,
  }));
}

/** An instance is a copy, so what it stands for may have gone since it was read. */
function current(call: Invocation, given: Fields): Properties {
  const CreationClassName = given.text('CreationClassName') ?? '';
  const cimClass = classNamed(CreationClassName);
  const found = cimClass.instances(call.system).find((instance) => instance[cimClass.key] === given.text(cimClass.key));
  if (!found) throw cimError('0x80041002', 'ObjectNotFound', ['Not found', 'Nicht gefunden']);
  return { ...found, CreationClassName };
}

function selectInstances(call: Invocation): Properties[] {
  return call.has('InputObject') ? call.objects('InputObject').map((given) => current(call, given)) : query(call);
}

function invoke(call: Invocation, properties: Properties, name: string): Promise<number> {
  const instance = new Fields(properties);
  const method = findIgnoringCase(classNamed(instance.text('CreationClassName') ?? '').methods ?? {}, name);
  if (!method)
    throw cimError('0x80041055', 'ObjectNotFound', [
      `Method ${name} not found`,
      `Die Methode ${name} wurde nicht gefunden`,
    ]);
  const args = new Fields(call.raw('Arguments'));
  const unknown = Object.keys(args.values).find((given) => !method.parameters.some((known) => sameText(known, given)));
  if (unknown) {
    throw invalidArgument('System.ArgumentException', [
      `Parameter '${unknown}' not found in method '${name}'.`,
      `Der Parameter "${unknown}" wurde in der Methode "${name}" nicht gefunden.`,
    ]);
  }
  return method.run(call.session, instance, args);
}

export const CIM_CMDLETS: Cmdlet[] = [
  {
    name: 'Get-CimInstance',
    module,
    parameters: {
      ...COMMON,
      ClassName: 'string 0',
      Filter: 'string',
      Property: 'string[]',
      InputObject: 'PSObject piped',
    },
    run: (call) => call.output(...selectInstances(call).map(toInstance)),
  },
  {
    name: 'Invoke-CimMethod',
    module,
    changes: true,
    parameters: {
      ...COMMON,
      InputObject: 'PSObject 0 piped alias=CimInstance',
      Arguments: 'System.Collections.IDictionary 1',
      MethodName: 'string 2 required alias=Name',
    },
    run: (call) =>
      call.each(selectInstances(call), async (instance) => {
        const ReturnValue = uint32(await invoke(call, instance, call.text('MethodName') ?? ''));
        call.output(
          object('Microsoft.Management.Infrastructure.CimMethodResult', { ReturnValue, PSComputerName: null }),
        );
      }),
  },
];
