import { pause } from '../../util/waiting.js';
import { type Cmdlet, instantiate, type Invocation, type Member, type ObjectClass } from '../cmdlet.js';
import { catchWin32Error, PowerShellError, type Translated } from '../errors.js';
import { asText, Fields } from '../fields.js';
import type { Service } from '../services.js';
import type { System } from '../system.js';
import { hasWildcard, isLike, sameText } from '../text.js';
import type { StartMode } from '../types.js';
import { cast, type Properties, type Value } from '../values.js';

const POLL_MS = 10;
const STATUSES = ['Stopped', 'StartPending', 'StopPending', 'Running'];
const NAMED = { Name: 'string[] 0 alias=ServiceName', DisplayName: 'string[]', InputObject: 'PSObject[] piped' };
const STARTUP_TYPE = 'Automatic|Manual|Disabled';

const serviceStatus = (service: Service) => service.state.replace(' ', '');
const serviceName = (self: Fields) => self.text('ServiceName') ?? '';

function serviceProperties(service: Service): Properties {
  return {
    Status: cast('System.ServiceProcess.ServiceControllerStatus', serviceStatus(service)),
    Name: service.name,
    DisplayName: service.displayName,
    ServiceName: service.name,
    MachineName: '.',
    StartType: cast('System.ServiceProcess.ServiceStartMode', service.startMode.replace('Auto', 'Automatic')),
    CanStop: service.state === 'Running',
  };
}

const controller = (service: Service): Value => instantiate(SERVICE_CLASS, serviceProperties(service));

function requiredBy({ services }: System, name: string): Service[] {
  return services.get(name).dependencies.flatMap((needed) => services.find(needed) ?? []);
}

/** ServiceController turns every failure of Windows into this. */
async function asInvalidOperation(action: () => unknown): Promise<void> {
  const failure = await catchWin32Error(action);
  if (!failure) return;
  const exception = 'System.InvalidOperationException';
  throw new PowerShellError({
    id: 'InvalidOperationException',
    category: 'NotSpecified',
    exception,
    text: failure.text,
  });
}

function parseTimeout(timeout: unknown): number {
  if (timeout === undefined) return Infinity;
  if (typeof timeout === 'number') return timeout;
  return (
    1000 *
    asText(timeout)
      .split(':')
      .reduce((total, part) => total * 60 + Number(part), 0)
  );
}

const waitForStatus: Member = async (self, [status, timeout], { system, process }) => {
  const wanted = typeof status === 'number' ? (STATUSES[status - 1] ?? '') : asText(status);
  const deadline = Date.now() + parseTimeout(timeout);
  const current = () => system.services.get(serviceName(self));
  await asInvalidOperation(async () => {
    while (!sameText(serviceStatus(current()), wanted) && !process.killed.aborted) {
      if (Date.now() > deadline) {
        throw new PowerShellError({
          id: 'TimeoutException',
          category: 'NotSpecified',
          exception: 'System.ServiceProcess.TimeoutException',
          text: [
            'Time out has expired and the operation has not been completed.',
            'Der Vorgang wurde wegen Zeitüberschreitung nicht abgeschlossen.',
          ],
        });
      }
      await pause(POLL_MS, process.killed);
    }
  });
  return { changed: serviceProperties(current()) };
};

const control =
  (action: 'start' | 'stop'): Member =>
  async (self, _args, { system }) => {
    await asInvalidOperation(() => {
      system.demandAdministrator();
      return system.services[action](serviceName(self));
    });
    return {};
  };

const dependedOn: Member = (self, _args, { system }) => ({
  value: requiredBy(system, serviceName(self)).map(controller),
});

/** Its Status stays as it was read until Refresh or WaitForStatus. */
export const SERVICE_CLASS: ObjectClass = {
  type: 'System.ServiceProcess.ServiceController',
  methods: {
    WaitForStatus: waitForStatus,
    Start: control('start'),
    Stop: control('stop'),
    Close: () => ({}),
    Dispose: () => ({}),
    ToString: (self) => ({ value: serviceName(self) }),
    Refresh(self, _args, { system }) {
      const service = system.services.find(serviceName(self));
      return { changed: service ? serviceProperties(service) : { Status: null } };
    },
  },
  getters: {
    ServicesDependedOn: dependedOn,
    RequiredServices: dependedOn,
    DependentServices: (self, _args, { system }) => ({
      value: system.services.listDependants(serviceName(self)).map(controller),
    }),
  },
};

function serviceError(id: string, category: string, target: string, text: Translated): PowerShellError {
  return new PowerShellError({
    id,
    category,
    target,
    text,
    exception: 'Microsoft.PowerShell.Commands.ServiceCommandException',
  });
}

function matching(call: Invocation, pattern: string): Service[] {
  const byDisplayName = call.has('DisplayName') && !call.has('Name') && !call.has('InputObject');
  const isNamed = ({ name, displayName }: Service) =>
    byDisplayName ? isLike(displayName, pattern) : isLike(name, pattern) || sameText(displayName, pattern);
  const found = call.system.services.all().filter(isNamed);
  if (found.length > 0 || hasWildcard(pattern)) return found;
  throw serviceError(
    byDisplayName ? 'NoServiceFoundForGivenDisplayName' : 'NoServiceFoundForGivenName',
    'ObjectNotFound',
    pattern,
    [
      `Cannot find any service with service name '${pattern}'.`,
      `Es kann kein Dienst mit dem Dienstnamen "${pattern}" gefunden werden.`,
    ],
  );
}

function eachService(call: Invocation, action: (service: Service) => unknown, fallback: string[] = []): Promise<void> {
  const piped = call
    .items('InputObject')
    .map((item) => (typeof item === 'string' ? item : (new Fields(item).text('Name') ?? '')));
  const given = ['InputObject', 'Name', 'DisplayName'].find((name) => call.has(name));
  const patterns = given === 'InputObject' ? piped : given ? call.list(given) : fallback;
  return call.each(patterns, (pattern) =>
    call.each(matching(call, pattern), async (service) => {
      await action(service);
      if (call.flag('PassThru')) call.output(controller(service));
    }),
  );
}

async function attempt(
  call: Invocation,
  name: string,
  [id, category]: [string, string],
  action: () => unknown,
): Promise<void> {
  const failure = await catchWin32Error(() => {
    call.system.demandAdministrator();
    return action();
  });
  if (!failure) return;
  throw serviceError(failure.reason === 'processAborted' ? 'StartServiceFailed' : id, category, name, [
    `Service '${name}' reported the following error: ${failure.text[0]}`,
    `Der Dienst "${name}" hat folgenden Fehler gemeldet: ${failure.text[1]}`,
  ]);
}

function start(call: Invocation, { name }: Service): Promise<void> {
  return attempt(call, name, ['CouldNotStartService', 'OpenError'], () => call.system.services.startAndWait(name));
}

/** Gives the dependants that it stopped on the way. */
async function stop(call: Invocation, service: Service, force: boolean): Promise<Service[]> {
  const { services } = call.system;
  const dependants = services.listDependants(service.name).filter(({ state }) => state !== 'Stopped');
  if (dependants.length > 0 && !force) {
    throw serviceError('ServiceHasDependentServices', 'InvalidOperation', service.name, [
      `Cannot stop service '${service.name}' because it has dependent services. It can only be stopped if the Force flag is set.`,
      `Der Dienst "${service.name}" kann nicht beendet werden, da abhängige Dienste vorhanden sind.`,
    ]);
  }
  for (const next of [...dependants, service]) {
    await attempt(call, next.name, ['CouldNotStopService', 'CloseError'], async () => {
      if (next.state !== 'Stopped') services.stop(next.name);
      if (!call.flag('NoWait')) await services.leave(next, 'Stop Pending');
    });
  }
  return dependants;
}

function parseStartMode(call: Invocation): StartMode | undefined {
  return (['Auto', 'Manual', 'Disabled'] as const).find((mode) => isLike(call.text('StartupType') ?? '', `${mode}*`));
}

async function setService(call: Invocation, service: Service): Promise<void> {
  const change = {
    displayName: call.text('DisplayName'),
    description: call.text('Description'),
    startMode: parseStartMode(call),
  };
  await attempt(call, service.name, ['CouldNotSetService', 'PermissionDenied'], () =>
    call.system.services.change(service.name, change),
  );
  const status = call.text('Status')?.toLowerCase();
  if (status === 'running') await start(call, service);
  if (status === 'stopped') await stop(call, service, false);
}

function newService(call: Invocation): Promise<void> {
  const name = call.text('Name') ?? '';
  return attempt(call, name, ['CouldNotNewService', 'PermissionDenied'], () => {
    const service = call.system.services.create({
      name,
      commandLine: call.text('BinaryPathName') ?? '',
      startMode: parseStartMode(call),
      displayName: call.text('DisplayName'),
      description: call.text('Description'),
      dependencies: call.list('DependsOn'),
    });
    call.output(controller(service));
  });
}

function getService(call: Invocation, service: Service): void {
  if (call.flag('DependentServices')) call.output(...call.system.services.listDependants(service.name).map(controller));
  else if (call.flag('RequiredServices')) call.output(...requiredBy(call.system, service.name).map(controller));
  else call.output(controller(service));
}

export const SERVICE_CMDLETS: Cmdlet[] = [
  {
    name: 'Get-Service',
    parameters: { ...NAMED, DependentServices: 'switch', RequiredServices: 'switch alias=ServicesDependedOn' },
    run: (call) => eachService(call, (service) => getService(call, service), ['*']),
  },
  {
    name: 'New-Service',
    changes: true,
    parameters: {
      Name: 'string 0 required',
      BinaryPathName: 'string 1 required',
      DisplayName: 'string',
      Description: 'string',
      StartupType: STARTUP_TYPE,
      DependsOn: 'string[]',
    },
    run: newService,
  },
  {
    name: 'Set-Service',
    changes: true,
    parameters: {
      Name: 'string 0',
      InputObject: 'PSObject piped',
      DisplayName: 'string',
      Description: 'string',
      StartupType: `${STARTUP_TYPE} alias=StartMode`,
      Status: 'Running|Stopped',
      PassThru: 'switch',
    },
    run: (call) => eachService(call, (service) => setService(call, service)),
  },
  {
    name: 'Start-Service',
    changes: true,
    parameters: { ...NAMED, PassThru: 'switch' },
    run: (call) => eachService(call, (service) => start(call, service)),
  },
  {
    name: 'Stop-Service',
    changes: true,
    parameters: { ...NAMED, PassThru: 'switch', Force: 'switch', NoWait: 'switch' },
    run: (call) => eachService(call, (service) => stop(call, service, call.flag('Force'))),
  },
  {
    name: 'Restart-Service',
    changes: true,
    parameters: { ...NAMED, PassThru: 'switch', Force: 'switch' },
    run: (call) =>
      eachService(call, async (service) => {
        const dependants = await stop(call, service, call.flag('Force'));
        for (const next of [service, ...dependants.reverse()]) await start(call, next);
      }),
  },
];
