export interface PowerShellOptions {
  /** The pwsh program. */
  pwsh: string;
  /** A folder of its own, made if missing. */
  dir: string;
}

export interface PowerShell {
  stop(): Promise<void>;
}

export function startPowerShell(options: PowerShellOptions): Promise<PowerShell> {
  return Promise.reject(new Error(`Cannot start ${options.pwsh}: simulated hosts are not written yet.`));
}
