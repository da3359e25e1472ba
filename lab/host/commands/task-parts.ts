// The objects that make up a scheduled task, and the commands that make them.
import { instance } from '../cim.js';
import type { Cmdlet, Invocation } from '../cmdlet.js';
import { invalidArgument, notSimulated } from '../errors.js';
import { Fields } from '../fields.js';
import { type Definition, formatDuration, SETTINGS, type Trigger } from '../tasks/definition.js';
import { member, object, type Properties, type Value } from '../values.js';

export const SCHEDULED_TASKS = { name: 'ScheduledTasks' };

type Draft = Record<string, unknown>;
type Loose = Record<string, Value | undefined>;

const INFO = ['Author', 'Description', 'Documentation', 'Source', 'Version'];
const TRIGGER = ['Enabled', 'StartBoundary', 'EndBoundary', 'Delay', 'RandomDelay', 'ExecutionTimeLimit'];
const ACTION = ['Execute', 'Arguments', 'WorkingDirectory'];
const nulls = (names: string[]) => Object.fromEntries(names.map((name) => [name, null]));

export function cimInstance(className: string, properties: Loose): Value {
  const given: Properties = Object.fromEntries(
    Object.entries(properties).map(([name, value]) => [name, value ?? null]),
  );
  const CimClass = object('Microsoft.Management.Infrastructure.CimClass', { CimClassName: className }, className);
  return instance({ ...given, CimClass, CreationClassName: className });
}

const actionObject = (action: Loose) => cimInstance('MSFT_TaskExecAction', { ...nulls(ACTION), Id: null, ...action });

const repetitionObject = (pattern: Loose = {}) =>
  cimInstance('MSFT_TaskRepetitionPattern', { Interval: null, Duration: null, StopAtDurationEnd: false, ...pattern });

function triggerObject(kind: Trigger['Kind'], properties: Loose): Value {
  const own = TRIGGER.filter((name) => name !== (kind === 'Time' ? 'Delay' : 'RandomDelay'));
  return cimInstance(`MSFT_Task${kind}Trigger`, { ...nulls(own), Enabled: true, Repetition: null, ...properties });
}

const principalObject = ({ UserId, LogonType, RunLevel }: Definition['Principal']) =>
  cimInstance('MSFT_TaskPrincipal2', {
    UserId,
    GroupId: null,
    Id: 'Author',
    LogonType: member('LogonTypeEnum', LogonType ?? 'Interactive'),
    RunLevel: member('RunLevelEnum', RunLevel),
  });

const settingsObject = ({ MultipleInstances, ...settings }: Definition['Settings']) =>
  cimInstance('MSFT_TaskSettings3', {
    RestartInterval: null,
    ...settings,
    // The module's enumeration lacks this one of the four policies.
    MultipleInstances: MultipleInstances === 'StopExisting' ? null : member('MultipleInstancesEnum', MultipleInstances),
  });

export function taskProperties({ Actions, Triggers, Principal, Settings, ...info }: Definition): Loose {
  const triggers = Triggers.map(({ Kind, Repetition, ...rest }) =>
    triggerObject(Kind, { ...rest, Repetition: repetitionObject(Repetition) }),
  );
  return {
    ...nulls(INFO),
    ...info,
    Actions: Actions.map(actionObject),
    Triggers: triggers.length > 0 ? triggers : null,
    Principal: principalObject(Principal),
    Settings: settingsObject(Settings),
  };
}

function pick(given: Fields, className: RegExp, names: string[]): Draft {
  if (!className.test(given.text('CreationClassName') ?? '')) {
    throw invalidArgument('MismatchedPSTypeName', [
      `Cannot bind the argument, because its type is not ${className.source}.`,
      `Das Argument kann nicht gebunden werden, da es nicht den Typ ${className.source} hat.`,
    ]);
  }
  return Object.fromEntries(names.filter((name) => given.text(name)).map((name) => [name, given.raw(name)]));
}

function readTrigger(given: Fields): Draft {
  const pattern = new Fields(given.raw('Repetition'));
  const repeats = pattern.text('Interval') ?? pattern.text('Duration');
  return {
    ...pick(given, /MSFT_Task\w+Trigger/, TRIGGER),
    Kind: /^MSFT_Task(\w+)Trigger$/.exec(given.text('CreationClassName') ?? '')?.[1],
    Repetition: repeats && pick(pattern, /MSFT_TaskRepetitionPattern/, ['Interval', 'Duration', 'StopAtDurationEnd']),
  };
}

/** Gives the parts of a definition that a task object, or a command's parameters, hold. */
export function readParts(given: Fields, [actions, triggers]: [string, string]): Draft {
  const one = (name: string, className: RegExp, names: string[]) =>
    given.has(name) && { [name]: pick(new Fields(given.raw(name)), className, names) };
  return {
    ...Object.fromEntries(INFO.filter((name) => given.text(name)).map((name) => [name, given.text(name)])),
    ...(given.has(actions) && { Actions: given.objects(actions).map((a) => pick(a, /MSFT_TaskExecAction/, ACTION)) }),
    ...(given.has(triggers) && { Triggers: given.objects(triggers).map(readTrigger) }),
    ...one('Principal', /MSFT_TaskPrincipal/, ['UserId', 'LogonType', 'RunLevel']),
    ...one('Settings', /MSFT_TaskSettings/, Object.keys(SETTINGS.shape)),
  };
}

const span = (call: Invocation, name: string) => (call.has(name) ? formatDuration(call.number(name) ?? 0) : undefined);

function newTrigger(call: Invocation): Value {
  if (call.flag('Daily') || call.flag('Weekly')) throw notSimulated('daily and weekly triggers');
  if (!call.has('At')) return triggerObject(call.flag('AtStartup') ? 'Boot' : 'Logon', {});
  const [Interval, Duration] = [span(call, 'RepetitionInterval'), span(call, 'RepetitionDuration')];
  return triggerObject('Time', {
    StartBoundary: new Date(call.text('At') ?? '').toISOString().replace(/\.\d+/, ''),
    RandomDelay: span(call, 'RandomDelay'),
    Repetition: (Interval ?? Duration) && repetitionObject({ Interval, Duration, StopAtDurationEnd: true }),
  });
}

const TURNS_ON = ['Hidden', 'RunOnlyIfIdle', 'RunOnlyIfNetworkAvailable', 'StartWhenAvailable', 'WakeToRun'];
const TURNS_OFF = {
  DisallowDemandStart: 'AllowDemandStart',
  DisallowHardTerminate: 'AllowHardTerminate',
  AllowStartIfOnBatteries: 'DisallowStartIfOnBatteries',
  DontStopIfGoingOnBatteries: 'StopIfGoingOnBatteries',
  Disable: 'Enabled',
};

function newSettings(call: Invocation): Value {
  const defaults = SETTINGS.parse({ MultipleInstances: call.text('MultipleInstances') });
  return settingsObject({
    ...defaults,
    ...Object.fromEntries(TURNS_ON.map((name) => [name, call.flag(name)])),
    ...Object.fromEntries(Object.entries(TURNS_OFF).map(([flag, name]) => [name, !call.flag(flag)])),
    ExecutionTimeLimit: span(call, 'ExecutionTimeLimit') ?? defaults.ExecutionTimeLimit,
    Priority: call.number('Priority') ?? defaults.Priority,
    RestartCount: call.number('RestartCount') ?? 0,
    RestartInterval: span(call, 'RestartInterval'),
  });
}

const switches = (...names: string[]) => Object.fromEntries(names.map((name) => [name, 'switch']));

export const TASK_PART_CMDLETS: Cmdlet[] = [
  {
    name: 'New-ScheduledTaskAction',
    module: SCHEDULED_TASKS,
    parameters: {
      Execute: 'string 0 required',
      Argument: 'string 1 filled',
      WorkingDirectory: 'string 2 filled',
      Id: 'string',
    },
    run(call) {
      const [Execute, Arguments, WorkingDirectory] = ['Execute', 'Argument', 'WorkingDirectory'].map((n) =>
        call.text(n),
      );
      call.output(actionObject({ Execute, Arguments, WorkingDirectory }));
    },
  },
  {
    name: 'New-ScheduledTaskTrigger',
    module: SCHEDULED_TASKS,
    parameters: {
      ...switches('Once', 'Daily', 'Weekly', 'AtStartup', 'AtLogOn'),
      At: 'System.DateTimeOffset',
      RandomDelay: 'System.TimeSpan',
      RepetitionInterval: 'System.TimeSpan',
      RepetitionDuration: 'System.TimeSpan',
    },
    parameterSets: [
      'Once! At! RandomDelay RepetitionInterval RepetitionDuration',
      'Daily! At! RandomDelay',
      'Weekly! At! RandomDelay',
      'AtStartup! RandomDelay',
      'AtLogOn! RandomDelay',
    ],
    run: (call) => call.output(newTrigger(call)),
  },
  {
    name: 'New-ScheduledTaskPrincipal',
    module: SCHEDULED_TASKS,
    parameters: {
      UserId: 'string 0 required',
      LogonType: 'Lab.Enums.LogonTypeEnum 1',
      RunLevel: 'Lab.Enums.RunLevelEnum 2',
      Id: 'string',
    },
    run(call) {
      const given = {
        UserId: call.text('UserId'),
        LogonType: call.text('LogonType'),
        RunLevel: call.text('RunLevel') ?? 'Limited',
      };
      call.output(principalObject(given as Definition['Principal']));
    },
  },
  {
    name: 'New-ScheduledTaskSettingsSet',
    module: SCHEDULED_TASKS,
    parameters: {
      ...switches(...TURNS_ON, ...Object.keys(TURNS_OFF), 'DontStopOnIdleEnd', 'RestartOnIdle'),
      Compatibility: 'At|V1|Vista|Win7|Win8',
      ExecutionTimeLimit: 'System.TimeSpan',
      MultipleInstances: 'Lab.Enums.MultipleInstancesEnum',
      Priority: 'int',
      RestartCount: 'int',
      RestartInterval: 'System.TimeSpan',
    },
    run: (call) => call.output(newSettings(call)),
  },
];
