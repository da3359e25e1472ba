import assert from 'node:assert/strict';
import { type DrivenHost, eventually, useHosts } from '../../support/lab-host.js';

const REPEATING =
  'New-ScheduledTaskTrigger -Once -At (Get-Date).AddSeconds(-1) -RepetitionInterval (New-TimeSpan -Minutes 2)';

const register = (command: string, more = '-User SYSTEM') =>
  `$null = Register-ScheduledTask job -Action (New-ScheduledTaskAction powershell.exe '${command}') ${more}`;

const xml = (inner: string, encoding = 'UTF-16') => `'<?xml version="1.0" encoding="${encoding}"?>
  <Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">${inner}
  <Actions><Exec><Command>powershell.exe</Command><Arguments>-Command exit 4</Arguments></Exec></Actions></Task>'`;

describe('a simulated host’s Task Scheduler', () => {
  const start = useHosts({ shared: true });
  let win: DrivenHost;
  const task = () => win.host.tasks()[0];
  const count = (state: string) =>
    win.events().filter((event) => event.kind === 'task' && event.state === state).length;

  before(async () => (win = await start()));
  afterEach(() =>
    win.lines('Get-ScheduledTask | % { $_ | Stop-ScheduledTask; $_ | Unregister-ScheduledTask -Confirm:$false }'),
  );

  it('runs a script as SYSTEM, under the execution policy and outside SSH', async () => {
    win.write('C:\\job.ps1', 'whoami; "$(Get-Location)"; Get-Content C:\\secret; exit 3');
    win.write('C:\\secret', 'for SYSTEM');
    win.host.setAcl('C:\\secret', 'D:P(A;;FA;;;SY)');
    await win.lines(register('-File C:\\job.ps1', `-User SYSTEM -Trigger (${REPEATING})`));
    assert.match((await win.host.runTasks())[0].output, /running scripts is disabled/);

    await win.lines(
      `Set-ScheduledTask job -Action (New-ScheduledTaskAction powershell '-ep Bypass -File "C:\\job.ps1"')`,
    );
    const commands = win.events().filter(({ kind }) => kind === 'exec').length;
    const output = 'nt authority\\system\r\nC:/Windows/System32\r\nfor SYSTEM\r\n';
    assert.deepEqual(await win.host.runTasks(), [{ name: 'job', exitCode: 3, output }]);
    assert.equal(win.events().filter(({ kind }) => kind === 'exec').length, commands);

    const read = `$t = Get-ScheduledTask job; "$($t.State) $($t.Principal.UserId) $($t.Triggers[0].Repetition.Interval)"
      $t.Triggers[0].CimClass.CimClassName; ($t | Get-ScheduledTaskInfo).LastTaskResult; $null = $t | Disable-ScheduledTask`;
    assert.deepEqual(await win.lines(read), ['Ready SYSTEM PT2M', 'MSFT_TaskTimeTrigger', '3']);
    assert.deepEqual(await win.host.runTasks(), []);
    assert.equal(await win.errorId('Start-ScheduledTask job'), 'HRESULT 0x80041326');
  });

  it('repeats in real time', async () => {
    const ended = count('ended');
    const trigger = REPEATING.replace('(-1)', '(-117)');
    await win.lines(register('-Command exit 5', `-User S-1-5-18 -Trigger (${trigger})`));
    await eventually(() => count('ended') > ended);
    assert.equal(task().lastResult, 5);
  });

  it('starts a boot trigger and its repetition only at a boot, and ends the run with the power', async () => {
    const trigger = `$boot = New-ScheduledTaskTrigger -AtStartup; $boot.Repetition = (${REPEATING}).Repetition`;
    await win.lines(
      `${trigger}; ${register('-Command if (!(Test-Path C:\\go)) { sleep 600 }', '-User SYSTEM -Trigger $boot')}`,
    );
    assert.deepEqual(await win.host.runTasks(), []);
    win.host.pauseTaskTimer();
    await win.host.reboot();
    await eventually(() => task().state === 'Running');
    await win.host.powerOff();
    assert.equal(task().state, 'Ready');
    win.write('C:\\go', '');
    await win.host.powerOn();
    win.host.resumeTaskTimer();
    assert.deepEqual(await win.host.runTasks(), [{ name: 'job', exitCode: 0, output: '' }]);
  });

  it('outlives the session, ignores a second start, and ends a run at its time limit', async () => {
    const started = count('started');
    await win.lines(`${register('-Command sleep 600')}; Start-ScheduledTask job; Start-ScheduledTask job`);
    assert.deepEqual([task().state, count('started')], ['Running', started + 1]);
    await win.lines(`Stop-ScheduledTask job
      $limit = New-ScheduledTaskSettingsSet -ExecutionTimeLimit (New-TimeSpan -Seconds 1) -MultipleInstances Parallel
      Set-ScheduledTask job -Settings $limit; Start-ScheduledTask job; Start-ScheduledTask job`);
    await eventually(() => task().state === 'Ready');
    assert.deepEqual([task().lastResult, count('started')], [0x41306, started + 3]);
  });

  it('never runs a task that waits for its user to log on', async () => {
    await win.lines(`${register('-Command exit 1', '')}; Start-ScheduledTask job`);
    assert.deepEqual([task().state, task().lastResult], ['Ready', 0x41303]);
  });

  it('takes XML, and its own export', async () => {
    const inner = `<Triggers><RegistrationTrigger/></Triggers><Settings><AllowStartOnDemand>false</AllowStartOnDemand></Settings>
      <Principals><Principal id="a"><UserId>S-1-5-18</UserId><RunLevel>HighestAvailable</RunLevel></Principal></Principals>`;
    await win.lines(`Register-ScheduledTask job -TaskPath own -Xml ${xml(inner)}`);
    await eventually(() => task().lastResult === 4);
    const exported = task().xml;
    assert.match(exported, /<URI>\\own\\job<.*HighestAvailable.*<AllowStartOnDemand>false/s);
    await win.lines('Register-ScheduledTask own\\job -Force -Xml (Export-ScheduledTask job \\own\\)');
    assert.equal(task().xml, exported);
    assert.equal(await win.errorId('Get-ScheduledTask job \\own'), 'CmdletizationQuery_NotFound');
  });

  it('refuses what Windows refuses', async () => {
    await win.lines(register('-Command exit'));
    const replace = (more: string) => register('-Command exit', `-Force ${more}`);
    const refusals = {
      [register('-Command exit')]: 'HRESULT 0x800700b7',
      [replace('-User nobody')]: 'HRESULT 0x80070534',
      [replace(`-Trigger (${REPEATING.replace('-Minutes', '-Seconds')})`)]: 'HRESULT 0x80041318',
      [replace(`-Trigger (${REPEATING} -RepetitionDuration ([TimeSpan]::MaxValue))`)]: 'HRESULT 0x80041318',
      [replace('-RunLevel Highest -Principal (New-ScheduledTaskPrincipal SYSTEM)')]: 'AmbiguousParameterSet',
      'New-ScheduledTaskTrigger -AtStartup -RepetitionInterval 0:2': 'AmbiguousParameterSet',
      [`Register-ScheduledTask other -Xml ${xml('', 'UTF-8')}`]: 'HRESULT 0x8004131a',
      [`Register-ScheduledTask other -Xml ${xml('<Settings><Enable>true</Enable></Settings>')}`]: 'HRESULT 0x80041316',
      'Get-ScheduledTask other': 'CmdletizationQuery_NotFound_TaskName',
      'Unregister-ScheduledTask job': 'InvalidOperation',
    };
    for (const [script, id] of Object.entries(refusals)) assert.equal(await win.errorId(script), id, script);
    assert.equal(win.host.tasks().length, 1);
  });
});
