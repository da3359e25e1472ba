// Task Scheduler's XML, to and from a definition.
import { cimError } from '../cim.js';
import { notSimulated } from '../errors.js';
import { SID } from '../sddl.js';
import { badValue, type Definition, SETTINGS, unexpectedNode } from './definition.js';

/** An element with children, by their names. */
type Tree = Record<string, unknown>;

/** What engine/XmlText.cs makes of a text. */
export interface XmlDocument {
  encoding: string | null;
  namespace: string;
  root: Tree;
}

const NAMESPACE = 'http://schemas.microsoft.com/windows/2004/02/mit/task';
const RUN_LEVELS = { LeastPrivilege: 'Limited', HighestAvailable: 'Highest' };
const LOGON_TYPES = {
  S4U: 'S4U',
  Password: 'Password',
  InteractiveToken: 'Interactive',
  InteractiveTokenOrPassword: 'InteractiveOrPassword',
};
const SETTING_NAMES = { MultipleInstancesPolicy: 'MultipleInstances', AllowStartOnDemand: 'AllowDemandStart' };

const toTree = (node: unknown): Tree => (typeof node === 'object' ? { ...node } : {});
const many = (node: unknown): Tree[] => (node === undefined ? [] : [node].flat().map(toTree));
const findKey = (names: Record<string, string>, value: unknown) =>
  Object.keys(names).find((key) => names[key] === value);
const omit = (tree: Tree, ...names: string[]) =>
  Object.fromEntries(Object.entries(tree).filter(([name]) => !names.includes(name)));

function refuseOthers(tree: Tree, ...known: string[]): Tree {
  const [other] = Object.keys(omit(tree, ...known));
  if (other) throw unexpectedNode(other);
  return tree;
}

function translate(names: Record<string, string>, value: unknown): string | undefined {
  if (value === undefined) return undefined;
  const found = typeof value === 'string' ? names[value] : undefined;
  if (!found) throw badValue(JSON.stringify(value));
  return found;
}

function readSettings({ RestartOnFailure, ...tree }: Tree): Tree {
  const misnamed = [...Object.values(SETTING_NAMES), 'RestartCount', 'RestartInterval'].find((name) => name in tree);
  if (misnamed) throw unexpectedNode(misnamed);
  const { Count, Interval } = toTree(RestartOnFailure);
  return {
    ...omit(tree, 'IdleSettings', ...Object.keys(SETTING_NAMES)),
    MultipleInstances: tree.MultipleInstancesPolicy,
    AllowDemandStart: tree.AllowStartOnDemand,
    RestartCount: Count,
    RestartInterval: Interval,
  };
}

function readTriggers([name, nodes]: [string, unknown]): Tree[] {
  if (/^(Calendar|Event|Idle|SessionStateChange)Trigger$/.test(name)) throw notSimulated(name);
  const Kind = /^(Boot|Time|Registration|Logon)Trigger$/.exec(name)?.[1];
  if (!Kind) throw unexpectedNode(name);
  if (many(nodes).some((node) => (Kind === 'Time' ? 'Delay' : 'RandomDelay') in node)) throw unexpectedNode('Delay');
  return many(nodes).map((node) => ({ ...node, Kind }));
}

/** Gives a draft for `checkDefinition`. The text is UTF-16 by now, so it may declare no other encoding. */
export function readTaskXml(document: XmlDocument | undefined): Tree {
  if (!document || !/^(utf-16)?$/i.test(document.encoding ?? ''))
    throw cimError('0x8004131a', 'InvalidArgument', ['The task XML is malformed.', 'Die Aufgaben-XML ist fehlerhaft.']);
  if (document.namespace !== NAMESPACE) throw unexpectedNode('Task');
  const root = toTree(refuseOthers(document.root, 'Task').Task);
  refuseOthers(root, 'RegistrationInfo', 'Triggers', 'Principals', 'Settings', 'Actions', 'Data');
  const principal = toTree(refuseOthers(toTree(root.Principals), 'Principal').Principal);
  return {
    ...omit(toTree(root.RegistrationInfo), 'URI', 'Date'),
    Triggers: Object.entries(toTree(root.Triggers)).flatMap(readTriggers),
    Actions: many(refuseOthers(toTree(root.Actions), 'Exec').Exec).map(({ Command, ...rest }) => ({
      ...rest,
      Execute: Command,
    })),
    Principal: {
      ...principal,
      RunLevel: translate(RUN_LEVELS, principal.RunLevel),
      LogonType: translate(LOGON_TYPES, principal.LogonType),
    },
    Settings: readSettings(toTree(root.Settings)),
  };
}

function element(opening: string, content: unknown): string[] {
  const [name = ''] = opening.split(' ');
  if (Array.isArray(content)) return content.flatMap((item) => element(opening, item));
  if (typeof content === 'string' || typeof content === 'number' || typeof content === 'boolean') {
    const escaped = String(content).replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
    return [`<${opening}>${escaped}</${name}>`];
  }
  if (content === undefined) return [];
  const lines = Object.entries(toTree(content)).flatMap(([child, value]) => element(child, value));
  return lines.length > 0 ? [`<${opening}>`, ...lines.map((line) => `  ${line}`), `</${name}>`] : [`<${opening} />`];
}

/** Windows leaves out most settings that have their default value. */
function writeSettings({ RestartCount, RestartInterval, ...settings }: Definition['Settings']): Tree {
  const defaults: Tree = omit(
    SETTINGS.parse({}),
    'MultipleInstances',
    'DisallowStartIfOnBatteries',
    'StopIfGoingOnBatteries',
  );
  const written = Object.entries(settings).filter(([name, value]) => value !== defaults[name]);
  return {
    ...Object.fromEntries(written.map(([name, value]) => [findKey(SETTING_NAMES, name) ?? name, value])),
    RestartOnFailure: RestartInterval && { Count: RestartCount, Interval: RestartInterval },
  };
}

export function writeTaskXml(uri: string, { Actions, Triggers, Principal, Settings, ...info }: Definition): string {
  const triggers = (kind: string) =>
    Triggers.filter(({ Kind }) => Kind === kind).map((one) => omit(one, 'Kind', one.Enabled ? 'Enabled' : ''));
  const task = {
    RegistrationInfo: { ...info, URI: uri },
    Principals: {
      'Principal id="Author"': {
        UserId: Principal.UserId,
        LogonType: Principal.UserId === SID.SY ? undefined : findKey(LOGON_TYPES, Principal.LogonType),
        RunLevel: Principal.RunLevel === 'Highest' ? 'HighestAvailable' : undefined,
      },
    },
    Settings: writeSettings(Settings),
    Triggers: Object.fromEntries(Triggers.map(({ Kind }) => [`${Kind}Trigger`, triggers(Kind)])),
    'Actions Context="Author"': { Exec: Actions.map(({ Execute, ...rest }) => ({ Command: Execute, ...rest })) },
  };
  const lines = element(`Task version="1.3" xmlns="${NAMESPACE}"`, task);
  return ['<?xml version="1.0" encoding="UTF-16"?>', ...lines].join('\r\n');
}
