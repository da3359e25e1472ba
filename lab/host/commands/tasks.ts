import { accountName, findSid } from '../accounts.js';
import { USER_SID } from '../acls.js';
import { cimError } from '../cim.js';
import type { Cmdlet, Invocation } from '../cmdlet.js';
import { type PowerShellError, Win32Error, type Win32Reason } from '../errors.js';
import { Fields } from '../fields.js';
import { SID } from '../sddl.js';
import { checkDefinition, type Definition } from '../tasks/definition.js';
import { taskState, type Task } from '../tasks/scheduler.js';
import { readTaskXml, writeTaskXml, type XmlDocument } from '../tasks/xml.js';
import { cast, date, member, uint32, type Value } from '../values.js';
import { query } from './queries.js';
import { cimInstance, readParts, SCHEDULED_TASKS, taskProperties } from './task-parts.js';

const NEVER = Date.UTC(1999, 10, 30);
const ONE_TASK = { TaskName: 'string 0 filled', TaskPath: 'string 1 filled', InputObject: 'PSObject piped' };
const QUERY = { TaskName: 'string[] 0', TaskPath: 'string[] 1' };
const PARTS = {
  Action: 'PSObject[] 2 filled',
  Trigger: 'PSObject[] 3 filled',
  Settings: 'PSObject 4 filled',
  Principal: 'PSObject 5 filled',
};

function failure(reason: Win32Reason, category: string): PowerShellError {
  const { code, text } = new Win32Error(reason);
  return cimError(`0x8007${code.toString(16).padStart(4, '0')}`, category, text);
}

function demandAdministrator({ system }: Invocation): void {
  if (!system.profile.administrator) throw failure('accessDenied', 'PermissionDenied');
}

/** The account is given back by its short name, however it was written. */
function describe({ system }: Invocation, task: Task): Value {
  const { Principal } = task.definition;
  const UserId = accountName(system, Principal.UserId).replace(/.*\\/, '');
  return cimInstance('MSFT_ScheduledTask', {
    ...taskProperties({ ...task.definition, Principal: { ...Principal, UserId } }),
    TaskName: task.name,
    TaskPath: task.path,
    URI: task.path + task.name,
    State: member('StateEnum', taskState(task)),
  });
}

function taskLocation(call: Invocation): [path: string, name: string] {
  const [piped] = call.objects('InputObject');
  const read = (name: string) => call.text(name) ?? piped?.text(name) ?? '';
  const full = `\\${read('TaskPath')}\\${read('TaskName')}`.replace(/\\+/g, '\\');
  const end = full.lastIndexOf('\\') + 1;
  return [full.slice(0, end), full.slice(end)];
}

function named(call: Invocation): Task {
  const task = call.system.tasks.find(...taskLocation(call));
  if (!task) throw failure('fileNotFound', 'ObjectNotFound');
  return task;
}

/** A query compares the folder as text, so it needs both of its backslashes. */
const select = (call: Invocation): Task[] =>
  query(call, 'MSFT_ScheduledTask', call.system.tasks.all(), {
    TaskName: ({ name }) => name,
    TaskPath: ({ path }) => path,
  });

function resolvePrincipal(call: Invocation, given: Definition['Principal']): Definition['Principal'] {
  const name = call.text('User') ?? given.UserId ?? USER_SID;
  const UserId = [SID.SY, USER_SID].find((sid) => sid === name || sid === findSid(call.system, name));
  if (!UserId) throw failure('noSuchAccount', 'NotSpecified');
  const LogonType = call.has('Password') ? 'Password' : (given.LogonType ?? 'Interactive');
  const RunLevel = call.text('RunLevel') === 'Highest' ? 'Highest' : given.RunLevel;
  return { UserId, RunLevel, LogonType: UserId === SID.SY ? 'ServiceAccount' : LogonType };
}

function save(call: Invocation, base: object): void {
  const draft = {
    ...base,
    ...readParts(new Fields(call.raw('InputObject')), ['Actions', 'Triggers']),
    ...readParts(call, ['Action', 'Trigger']),
    ...('Xml' in call.values && readTaskXml(call.raw('Xml') as XmlDocument | undefined)),
  };
  const definition = checkDefinition(draft);
  const [path, name] = taskLocation(call);
  if (name === '' || /[<>:"/|?*]/.test(path + name)) throw failure('invalidParameter', 'InvalidArgument');
  const task = call.system.tasks.register(path, name, {
    ...definition,
    Principal: resolvePrincipal(call, definition.Principal),
  });
  call.output(describe(call, task));
}

function start(call: Invocation, task: Task): void {
  const { Enabled, AllowDemandStart } = task.definition.Settings;
  if (!Enabled) throw cimError('0x80041326', 'NotSpecified', ['The task is disabled.', 'Die Aufgabe ist deaktiviert.']);
  if (!AllowDemandStart) {
    throw cimError('0x80041328', 'NotSpecified', [
      'The task settings do not allow the task to start on demand.',
      'Die Aufgabeneinstellungen lassen keinen Start bei Bedarf zu.',
    ]);
  }
  void call.system.tasks.start(task);
}

function info(call: Invocation, task: Task): void {
  const next = call.system.tasks.nextRunAt(task);
  call.output(
    cimInstance('MSFT_TaskDynamicInfo', {
      TaskName: task.name,
      TaskPath: task.path,
      LastRunTime: date(task.lastRunAt ?? NEVER),
      LastTaskResult: uint32(task.lastResult),
      NextRunTime: next && date(next),
      NumberOfMissedRuns: cast('uint32', 0),
    }),
  );
}

const enable = (isEnabled: boolean) => (call: Invocation, task: Task) => {
  task.definition.Settings.Enabled = isEnabled;
  call.output(describe(call, task));
};

function onTask(name: string, action: (call: Invocation, task: Task) => void): Cmdlet {
  const changes = !/^(Get|Export)-/.test(name);
  return {
    name,
    module: SCHEDULED_TASKS,
    changes,
    confirmation: 'none',
    parameters: ONE_TASK,
    parameterSets: ['TaskName! TaskPath', 'InputObject!'],
    run(call) {
      if (changes) demandAdministrator(call);
      action(call, named(call));
    },
  };
}

export const TASK_CMDLETS: Cmdlet[] = [
  {
    name: 'Get-ScheduledTask',
    module: SCHEDULED_TASKS,
    parameters: QUERY,
    run: (call) => call.output(...select(call).map((task) => describe(call, task))),
  },
  {
    name: 'New-ScheduledTask',
    module: SCHEDULED_TASKS,
    parameters: { ...PARTS, Action: 'PSObject[] 0 filled', Description: 'string' },
    run(call) {
      const draft = { Triggers: [], Principal: {}, Settings: {}, ...readParts(call, ['Action', 'Trigger']) };
      call.output(cimInstance('MSFT_ScheduledTask', { ...taskProperties(checkDefinition(draft)), TaskName: null }));
    },
  },
  {
    name: 'Register-ScheduledTask',
    module: SCHEDULED_TASKS,
    changes: true,
    confirmation: 'none',
    parameters: {
      ...ONE_TASK,
      ...PARTS,
      Xml: 'XmlText',
      Description: 'string filled',
      User: 'string filled',
      Password: 'string',
      RunLevel: 'Lab.Enums.RunLevelEnum',
      Force: 'switch',
    },
    parameterSets: [
      'TaskName! TaskPath Force Action! Trigger Settings Description User Password RunLevel',
      'TaskName! TaskPath Force Action! Trigger Settings Description Principal',
      'TaskName! TaskPath Force Xml! User Password',
      'TaskName TaskPath Force InputObject! User Password',
    ],
    run(call) {
      demandAdministrator(call);
      if (!call.flag('Force') && call.system.tasks.find(...taskLocation(call)))
        throw failure('alreadyExists', 'ResourceExists');
      save(call, { Triggers: [], Principal: {}, Settings: {} });
    },
  },
  {
    ...onTask('Set-ScheduledTask', (call, task) => save(call, task.definition)),
    parameters: { ...ONE_TASK, ...PARTS, User: 'string filled', Password: 'string' },
    parameterSets: [
      'TaskName! TaskPath Action Trigger Settings User Password',
      'TaskName! TaskPath Action Trigger Settings Principal',
      'InputObject! User Password',
    ],
  },
  {
    name: 'Unregister-ScheduledTask',
    module: SCHEDULED_TASKS,
    changes: true,
    confirmation: 'asked',
    parameters: { ...QUERY, InputObject: 'PSObject piped' },
    parameterSets: ['TaskName TaskPath', 'InputObject!'],
    run(call) {
      demandAdministrator(call);
      for (const task of call.has('InputObject') ? [named(call)] : select(call)) call.system.tasks.unregister(task);
    },
  },
  onTask('Start-ScheduledTask', start),
  onTask('Stop-ScheduledTask', ({ system }, task) => system.tasks.stop(task)),
  onTask('Enable-ScheduledTask', enable(true)),
  onTask('Disable-ScheduledTask', enable(false)),
  onTask('Export-ScheduledTask', (call, { path, name, definition }) =>
    call.output(writeTaskXml(path + name, definition)),
  ),
  onTask('Get-ScheduledTaskInfo', info),
];
