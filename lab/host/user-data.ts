import { type Logon, systemLogon } from './accounts.js';
import type { Installation } from './installation.js';
import type { WindowsProcess } from './processes.js';
import type { HostEvent, TaskRun } from './types.js';

const NAME = 'user data';
const SCRIPT = 'C:\\Windows\\Temp\\UserScript.ps1';

/** Runs a command line outside any SSH session, as a scheduled task does. */
export type RunDetached = (
  commandLine: string,
  how: { task: string; logon: Logon; print: (text: string) => void },
) => WindowsProcess;

interface UserDataHost extends Installation {
  readonly isOn: boolean;
  readonly runDetached: RunDetached;
  emit(name: 'logged', event: HostEvent): void;
}

/** The cloud's agent, which runs an instance's user data as SYSTEM. */
export class UserData {
  lastRun: Promise<TaskRun> | undefined;
  private atNextBoot: string | undefined;

  constructor(private readonly system: UserDataHost) {
    this.atNextBoot = system.profile.userData;
  }

  boot(): void {
    if (this.atNextBoot !== undefined) void this.run(this.atNextBoot);
  }

  /** GCP's startup script has no tags, and runs at every boot. */
  run(text: string): Promise<TaskRun> {
    const isBare = this.system.profile.cloud?.platform === 'gcp';
    this.atNextBoot = isBare || text.includes('<persist>true</persist>') ? text : undefined;
    return (this.lastRun = this.runScript(isBare ? text : /<powershell>(.*)<\/powershell>/s.exec(text)?.[1]));
  }

  private async runScript(script: string | undefined): Promise<TaskRun> {
    const { system } = this;
    const run = { name: NAME, exitCode: 1, output: '' };
    if (script === undefined)
      return { ...run, output: 'The user data has no <powershell> section, so nothing was run.' };
    if (!system.isOn) return { ...run, output: 'The host is off, so nothing was run.' };
    system.machine.writeFile(SCRIPT, script);
    const print = (text: string) => (run.output += text);
    const commandLine = `powershell.exe -ExecutionPolicy Unrestricted -File ${SCRIPT}`;
    run.exitCode = await system.runDetached(commandLine, { task: NAME, logon: systemLogon(system), print }).exited;
    system.emit('logged', { kind: 'userData', exitCode: run.exitCode });
    return run;
  }
}
