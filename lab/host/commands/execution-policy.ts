import type { Cmdlet, Invocation } from '../cmdlet.js';
import { PowerShellError } from '../errors.js';
import type { ExecutionPolicy } from '../profile.js';
import { effectivePolicy } from '../session.js';
import { sameText } from '../text.js';
import { cast, object, type Value } from '../values.js';

export const EXECUTION_POLICIES: ExecutionPolicy[] = [
  'Restricted',
  'AllSigned',
  'RemoteSigned',
  'Unrestricted',
  'Bypass',
];
const SCOPES = ['MachinePolicy', 'UserPolicy', 'Process', 'CurrentUser', 'LocalMachine'] as const;

function policyAt({ system, session }: Invocation, scope: string): Value {
  const policies = { MachinePolicy: system.profile.machinePolicy, Process: session.processPolicy, ...system.policies };
  const policy = Object.entries(policies).find(([name]) => sameText(name, scope))?.[1];
  return cast('Microsoft.PowerShell.ExecutionPolicy', policy ?? 'Undefined');
}

function setPolicy(call: Invocation): void {
  const { system, session } = call;
  const policy = EXECUTION_POLICIES.find((name) => sameText(name, call.text('ExecutionPolicy') ?? ''));
  const scope = call.text('Scope')?.toLowerCase() ?? 'localmachine';
  if (scope === 'localmachine') system.demandAdministrator('HKEY_LOCAL_MACHINE\\SOFTWARE\\Microsoft\\PowerShell');
  if (scope === 'process') session.processPolicy = policy;
  else system.policies[scope === 'localmachine' ? 'LocalMachine' : 'CurrentUser'] = policy;
  if (!policy || effectivePolicy(session) === policy) return;
  throw new PowerShellError({
    id: 'ExecutionPolicyOverride',
    category: 'PermissionDenied',
    exception: 'System.Security.SecurityException',
    terminating: true,
    text: [
      'Windows PowerShell updated your execution policy successfully, but the setting is overridden by a policy defined at a more specific scope.',
      'Die Ausführungsrichtlinie wurde aktualisiert, wird jedoch von einer in einem spezifischeren Bereich definierten Richtlinie überschrieben.',
    ],
  });
}

export const EXECUTION_POLICY_CMDLETS: Cmdlet[] = [
  {
    name: 'Get-ExecutionPolicy',
    parameters: { Scope: `${SCOPES.join('|')} 0`, List: 'switch' },
    run(call) {
      const scope = call.text('Scope');
      const row = (Scope: string) =>
        object('System.Management.Automation.PSCustomObject', { Scope, ExecutionPolicy: policyAt(call, Scope) });
      if (call.flag('List')) call.output(...SCOPES.map(row));
      else
        call.output(
          scope ? policyAt(call, scope) : cast('Microsoft.PowerShell.ExecutionPolicy', effectivePolicy(call.session)),
        );
    },
  },
  {
    name: 'Set-ExecutionPolicy',
    changes: true,
    parameters: {
      ExecutionPolicy: `${EXECUTION_POLICIES.join('|')}|Undefined 0 required`,
      Scope: 'Process|CurrentUser|LocalMachine 1',
      Force: 'switch',
    },
    run: setPolicy,
  },
];
