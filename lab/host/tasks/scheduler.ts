import { pause } from '../../util/waiting.js';
import { Win32Error } from '../errors.js';
import type { WindowsProcess } from '../processes.js';
import { sameText } from '../text.js';
import type { HostEvent, TaskInfo, TaskRun } from '../types.js';
import { type Definition, parseDuration, parseBoundary, type Trigger } from './definition.js';

const RESULT = { running: 0x41301, neverRun: 0x41303, terminated: 0x41306, refused: 0x800710e0 };
const WIN32_FACILITY = 0x80070000;
const LONGEST_TIMER_MS = 2 ** 30;
const OUTPUT_KEPT = 20_000;

interface Instance {
  stop: AbortController;
  ended: Promise<TaskRun>;
}

export interface Task {
  /** The folder, with a backslash at each end. */
  path: string;
  name: string;
  definition: Definition;
  instances: Set<Instance>;
  isQueued: boolean;
  lastResult: number;
  lastRunAt: number | undefined;
  lastOutput: string;
  /** When each trigger that is under way began, or will. A boot trigger is not until the next boot. */
  starts: Map<Trigger, number>;
  timers: AbortController;
}

export interface TaskHost {
  /** By the host's own clock. */
  now(): number;
  launch(task: Task, action: Definition['Actions'][number], print: (text: string) => void): WindowsProcess;
  log(event: HostEvent): void;
}

/** The first time after `after` at which a trigger that began at `start` fires. */
function nextFiring({ Repetition, EndBoundary }: Trigger, start: number, after: number): number | undefined {
  const interval = parseDuration(Repetition?.Interval);
  if (start <= after && !interval) return undefined;
  const next = start > after ? start : start + interval * (Math.floor((after - start) / interval) + 1);
  const last = Math.min(
    Repetition?.Duration ? start + parseDuration(Repetition.Duration) : Infinity,
    EndBoundary ? parseBoundary(EndBoundary) : Infinity,
  );
  return next <= last ? next : undefined;
}

export function taskState({ instances, definition }: Task): TaskInfo['state'] {
  if (instances.size > 0) return 'Running';
  return definition.Settings.Enabled ? 'Ready' : 'Disabled';
}

export class TaskScheduler {
  isTimerPaused = false;
  private tasks: Task[] = [];
  private isOn = false;

  constructor(private readonly host: TaskHost) {}

  all(): Task[] {
    return [...this.tasks];
  }

  find(path: string, name: string): Task | undefined {
    return this.tasks.find((task) => sameText(task.path + task.name, path + name));
  }

  /** An instance of the task that is replaced runs on. */
  register(path: string, name: string, definition: Definition): Task {
    const task: Task = this.find(path, name) ?? {
      ...{ path, name, definition, instances: new Set(), isQueued: false },
      ...{ lastResult: RESULT.neverRun, lastRunAt: undefined, lastOutput: '' },
      ...{ starts: new Map(), timers: new AbortController() },
    };
    if (!this.tasks.includes(task)) this.tasks.push(task);
    task.definition = definition;
    this.arm(task, 'Registration');
    return task;
  }

  /** A running instance runs on. */
  unregister(task: Task): void {
    task.timers.abort();
    this.tasks = this.tasks.filter((other) => other !== task);
  }

  /** Gives nothing if the task's settings or its account keep it from starting now. */
  start(task: Task): Promise<TaskRun> | undefined {
    const { Settings, Principal } = task.definition;
    // Nobody is ever logged on at the console.
    if (!this.isOn || !this.tasks.includes(task) || !Settings.Enabled || Principal.LogonType === 'Interactive') return;
    if (task.instances.size > 0 && !this.makeRoom(task)) return;
    const stop = new AbortController();
    const ended = this.run(task, stop).finally(() => {
      task.instances.delete(instance);
      if (!task.isQueued) return;
      task.isQueued = false;
      void this.start(task);
    });
    const instance = { stop, ended };
    task.instances.add(instance);
    return ended;
  }

  stop(task: Task): void {
    task.isQueued = false;
    for (const { stop } of task.instances) stop.abort();
  }

  nextRunAt(task: Task): number | undefined {
    const times = [...task.starts].flatMap(([trigger, start]) => nextFiring(trigger, start, this.host.now()) ?? []);
    return times.length > 0 && task.definition.Settings.Enabled ? Math.min(...times) : undefined;
  }

  /** Brings the next repetition of every task forward. A run that is under way ends first. */
  async repeatNow(): Promise<TaskRun[]> {
    const repeats = ({ starts }: Task) =>
      [...starts].some(([trigger, start]) => trigger.Repetition && nextFiring(trigger, start, this.host.now()));
    const runs = this.tasks.filter(repeats).map(async (task) => {
      while (task.instances.size > 0) await Promise.all([...task.instances].map(({ ended }) => ended));
      return (await this.start(task)) ?? [];
    });
    return (await Promise.all(runs)).flat();
  }

  boot(): void {
    this.isOn = true;
    for (const task of this.tasks) this.arm(task, 'Boot');
  }

  powerLost(): void {
    this.isOn = false;
    for (const task of this.tasks) {
      task.timers.abort();
      this.stop(task);
      task.instances.clear();
    }
  }

  private makeRoom(task: Task): boolean {
    const policy = task.definition.Settings.MultipleInstances;
    if (policy === 'StopExisting') this.stop(task);
    if (policy === 'Queue') task.isQueued = true;
    if (policy === 'IgnoreNew') task.lastResult = RESULT.refused;
    return policy === 'StopExisting' || policy === 'Parallel';
  }

  private arm(task: Task, event: 'Boot' | 'Registration'): void {
    const now = this.host.now();
    task.timers.abort();
    task.timers = new AbortController();
    task.starts.clear();
    for (const trigger of task.definition.Triggers.filter(({ Enabled }) => Enabled)) {
      const boundary = trigger.StartBoundary ? parseBoundary(trigger.StartBoundary) : now;
      if (trigger.Kind === 'Time') task.starts.set(trigger, boundary);
      else if (trigger.Kind === event && boundary <= now) task.starts.set(trigger, now + parseDuration(trigger.Delay));
    }
    for (const [trigger, start] of task.starts) void this.follow(task, trigger, start, now - 1);
  }

  private async follow(task: Task, trigger: Trigger, start: number, after: number): Promise<void> {
    const { signal } = task.timers;
    for (let next = nextFiring(trigger, start, after); next; next = nextFiring(trigger, start, this.host.now())) {
      do await pause(Math.min(next - this.host.now(), LONGEST_TIMER_MS), signal);
      while (!signal.aborted && this.host.now() < next);
      if (signal.aborted) return;
      const isEvent = trigger.Kind !== 'Time' && next === start;
      if (isEvent || !this.isTimerPaused) void this.start(task);
    }
  }

  private async run(task: Task, stop: AbortController): Promise<TaskRun> {
    const { name, definition } = task;
    Object.assign(task, { lastResult: RESULT.running, lastRunAt: this.host.now() });
    this.host.log({ kind: 'task', name, state: 'started' });
    const limitMs = Math.min(parseDuration(definition.Settings.ExecutionTimeLimit), LONGEST_TIMER_MS);
    const limit = limitMs > 0 ? setTimeout(() => stop.abort(), limitMs) : undefined;
    const run = { name, exitCode: 0, output: '' };
    const print = (text: string) => (run.output = (run.output + text).slice(-OUTPUT_KEPT));
    for (const action of definition.Actions) {
      if (!stop.signal.aborted) run.exitCode = await perform(() => this.host.launch(task, action, print), stop.signal);
    }
    clearTimeout(limit);
    Object.assign(task, { lastResult: run.exitCode, lastOutput: run.output });
    this.host.log({ kind: 'task', name, state: 'ended', exitCode: run.exitCode });
    return run;
  }
}

/** Stopping a task ends the action's own process, and none that it has started. */
async function perform(launch: () => WindowsProcess, stop: AbortSignal): Promise<number> {
  try {
    const process = launch();
    stop.addEventListener('abort', () => process.kill());
    const code = await process.exited;
    return stop.aborted ? RESULT.terminated : code >>> 0;
  } catch (error) {
    if (error instanceof Win32Error) return WIN32_FACILITY + error.code;
    throw error;
  }
}
