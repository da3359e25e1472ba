import type { Cmdlet } from '../cmdlet.js';
import { catchWin32Error, notSimulated, PowerShellError } from '../errors.js';

function powerCmdlet(verb: 'Restart' | 'Stop'): Cmdlet {
  return {
    name: `${verb}-Computer`,
    changes: true,
    parameters: { Force: 'switch' },
    async run({ system }) {
      const failure = await catchWin32Error(() => {
        system.demandAdministrator();
        system.requestShutdown({ restart: verb === 'Restart', delayMs: 0 });
      });
      if (!failure) return;
      const exception = 'System.InvalidOperationException';
      throw new PowerShellError({
        id: `${verb}computerFailed`,
        category: 'OperationStopped',
        exception,
        text: failure.text,
      });
    },
  };
}

export const COMPUTER_CMDLETS: Cmdlet[] = [
  powerCmdlet('Restart'),
  powerCmdlet('Stop'),
  {
    name: 'Add-Type',
    parameters: {
      AssemblyName: 'string[]',
      TypeDefinition: 'string 0',
      MemberDefinition: 'string[]',
      Name: 'string',
      Namespace: 'string',
    },
    run(call) {
      // .NET's own assemblies load on first use. New code could call into this machine.
      if (!call.has('AssemblyName')) throw notSimulated('compiling types');
    },
  },
];
