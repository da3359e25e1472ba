import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { placeEngine } from './engine-files.js';
import type { Caller, Order, PowerShell, Stream } from './runspace.js';
import { reachablePwsh, type SharedFolder, shareFolder, spawnConfined } from './sandbox.js';

export interface PowerShellOptions {
  /** The pwsh program. */
  pwsh: string;
  /** A folder of its own, made if missing. */
  dir: string;
}

type Message =
  | { op: 'ready'; call?: undefined }
  | { op: 'request'; call: number; name: string; arguments: unknown[] }
  | { op: 'output'; call: number; stream: Stream; data: string }
  | { op: 'close'; call: number; handle: number }
  | { op: 'exit'; call: number; code: number };

const STDERR_KEPT = 4000;

/** Starts the one real pwsh that all hosts share. It ends with this process. */
export async function startPowerShell({ pwsh, dir }: PowerShellOptions): Promise<ResidentPowerShell> {
  const installation = reachablePwsh(pwsh);
  const home = await shareFolder(dir);
  const saveAssembly = placeEngine(home.path, pwsh);
  const child = spawnConfined(
    installation.program,
    ['-NoProfile', '-NonInteractive', '-File', `${home.alias}/start.ps1`],
    {
      HOME: home.alias,
      TMPDIR: home.alias,
      TZ: 'UTC',
      NO_COLOR: '1',
      POWERSHELL_TELEMETRY_OPTOUT: '1',
      POWERSHELL_UPDATECHECK: 'Off',
      POWERSHELL_DIAGNOSTICS_OPTOUT: '1',
      DOTNET_EnableDiagnostics: '0',
      // Many short scripts on a shared machine: these spare a quarter of the processor time.
      DOTNET_TieredPGO: '0',
      DOTNET_gcConcurrent: '0',
      DOTNET_GCgen0size: '4000000',
      DOTNET_PROCESSOR_COUNT: '1',
      DOTNET_TC_CallCountThreshold: '2000',
      DOTNET_TC_BackgroundWorkerTimeoutMs: '0',
      DOTNET_EnableWriteXorExecute: '0',
      DOTNET_SYSTEM_GLOBALIZATION_INVARIANT: '1',
      DOTNET_SYSTEM_GLOBALIZATION_PREDEFINED_CULTURES_ONLY: '0',
    },
  );
  const resident = new ResidentPowerShell(child, () => {
    home.release();
    installation.release();
  });
  await resident.ready;
  saveAssembly();
  return resident;
}

class ResidentPowerShell implements PowerShell {
  readonly ready: Promise<void>;
  private readonly ended: Promise<void>;
  private readonly calls = new Map<number, { caller: Caller | undefined; finish(code: number): void }>();
  private lastCall = 0;
  private stderr = '';
  private hasEnded = false;

  constructor(
    private readonly child: ChildProcessWithoutNullStreams,
    private readonly release: () => void,
  ) {
    child.stdin.on('error', () => undefined);
    child.on('error', (error) => (this.stderr += error.message));
    child.stderr.on('data', (chunk: Buffer) => (this.stderr = (this.stderr + chunk.toString()).slice(-STDERR_KEPT)));
    this.ended = new Promise((resolve) => child.once('close', resolve)).then(() => {
      this.hasEnded = true;
      release();
      for (const id of this.calls.keys()) this.abandon(id);
    });
    this.ready = new Promise((resolve, reject) => {
      createInterface({ input: child.stdout }).on('line', (line) => {
        if (!line.startsWith('{"op":')) return;
        const message = JSON.parse(line) as Message;
        if (message.op === 'ready') resolve();
        else this.receive(message);
      });
      void this.ended.then(() => reject(new Error(`PowerShell did not start: ${this.stderr.trim()}`)));
    });
  }

  async share(path: string): Promise<SharedFolder> {
    const folder = await shareFolder(path);
    if (folder.alias === folder.path) return folder;
    // A confined call may not look into another process, so pwsh keeps a descriptor of its own.
    const descriptor = await this.begin({ op: 'open', folder: folder.alias });
    folder.release();
    if (this.hasEnded || descriptor < 0) throw new Error(`The lab's PowerShell cannot open ${path}. ${this.stderr}`);
    return { ...folder, alias: `/proc/self/fd/${descriptor}` };
  }

  run(order: Order, caller: Caller): Promise<number> {
    return this.begin({ op: 'run', ...order }, caller);
  }

  /** For one that is never stopped: it no longer keeps this process alive, and is cleared away at the exit. */
  unref(): void {
    this.child.unref();
    for (const pipe of this.child.stdio) (pipe as Socket).unref();
    process.once('exit', this.release);
  }

  async stop(): Promise<void> {
    this.child.kill('SIGKILL');
    await this.ended;
  }

  private begin(message: object, caller?: Caller): Promise<number> {
    const call = ++this.lastCall;
    return new Promise((finish) => {
      this.calls.set(call, { caller, finish });
      if (this.hasEnded) return this.abandon(call);
      this.send({ call, ...message });
      caller?.killed.addEventListener('abort', () => {
        if (this.calls.delete(call)) this.send({ op: 'kill', call });
        finish(1);
      });
    });
  }

  private receive(message: Exclude<Message, { op: 'ready' }>): void {
    const { call } = message;
    const running = this.calls.get(call);
    if (!running) return;
    if (message.op === 'output') running.caller?.write(message.stream, Buffer.from(message.data, 'base64'));
    else if (message.op === 'close') running.caller?.close(message.handle);
    else if (message.op === 'exit') this.finish(call, message.code);
    else
      void running.caller
        ?.answer(message.name, message.arguments)
        .then((reply) => this.send({ op: 'reply', call, ...reply }));
  }

  private abandon(call: number): void {
    this.calls.get(call)?.caller?.write('stderr', Buffer.from(`The lab's PowerShell has ended. ${this.stderr}`));
    this.finish(call, 1);
  }

  private finish(call: number, code: number): void {
    this.calls.get(call)?.finish(code);
    this.calls.delete(call);
  }

  private send(message: object): void {
    this.child.stdin.write(`${JSON.stringify(message)}\n`);
  }
}
