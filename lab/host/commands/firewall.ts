import { randomUUID } from 'node:crypto';
import { cimError, instance, systemError } from '../cim.js';
import type { Cmdlet, Invocation } from '../cmdlet.js';
import { RULE_DEFAULTS } from '../firewall.js';
import { hasWildcard, isLike, sameText } from '../text.js';
import type { FirewallRule } from '../types.js';
import { member, strings, type Value } from '../values.js';
import { noSuchInstance } from './queries.js';

const module = { name: 'NetSecurity' };
const SELECTORS = { Name: 'string[] 0', DisplayName: 'string[]', Group: 'string[]', InputObject: 'PSObject[] piped' };
// -Enabled takes the words True and False, and no Boolean.
const SETTINGS = {
  Description: 'string',
  Enabled: 'Lab.Enums.Enabled',
  Direction: 'Lab.Enums.Direction',
  Action: 'Lab.Enums.Action',
  Profile: 'string[]',
  Protocol: 'string',
  LocalPort: 'string[]',
  EdgeTraversalPolicy: 'Block|Allow',
};

function describe(rule: FirewallRule): Value {
  return instance({
    Name: rule.name,
    InstanceID: rule.name,
    DisplayName: rule.displayName,
    Description: rule.description || null,
    Group: rule.group || null,
    DisplayGroup: rule.group || null,
    Profile: rule.profile,
    Enabled: member('Enabled', rule.enabled ? 'True' : 'False'),
    Direction: member('Direction', rule.direction),
    Action: member('Action', rule.action),
  });
}

function demandAdministrator({ system }: Invocation): void {
  if (!system.profile.administrator) throw systemError('accessDenied', 'PermissionDenied');
}

async function select(call: Invocation, pipedAs = 'InputObject'): Promise<FirewallRule[]> {
  const { rules } = call.system.firewall;
  if (call.has(pipedAs))
    return rules.filter(({ name }) => call.objects(pipedAs).some((given) => given.text('Name') === name));
  const selectors = [
    ['Name', 'name', 'InstanceID'],
    ['DisplayName', 'displayName', 'DisplayName'],
    ['Group', 'group', 'RuleGroup'],
  ] as const;
  const selector = selectors.find(([parameter]) => call.has(parameter));
  if (!selector) return rules;
  const [parameter, field, property] = selector;
  const selected: FirewallRule[] = [];
  await call.each(call.list(parameter), (pattern) => {
    const found = rules.filter((rule) => isLike(rule[field], pattern));
    if (found.length === 0 && !hasWildcard(pattern)) throw noSuchInstance('MSFT_NetFirewallRule', property, pattern);
    selected.push(...found);
  });
  return selected;
}

function checkPorts({ protocol, localPorts }: FirewallRule): void {
  const isPort = (text: string) => /^\d+(-\d+)?$/.test(text) && text.split('-').every((port) => Number(port) <= 65535);
  if (localPorts.every((port) => sameText(port, 'Any') || (isPort(port) && ['TCP', 'UDP'].includes(protocol)))) return;
  throw cimError('0x80070057', 'InvalidArgument', [
    'The port is invalid, or the protocol has no ports.',
    'Der Port ist ungültig, oder das Protokoll hat keine Ports.',
  ]);
}

function withSettings(call: Invocation, rule: FirewallRule): FirewallRule {
  const protocol = (call.text('Protocol') ?? rule.protocol).toUpperCase();
  const changed: FirewallRule = {
    ...rule,
    description: call.text('Description') ?? rule.description,
    enabled: call.has('Enabled') ? call.text('Enabled') === 'True' : rule.enabled,
    direction: (call.text('Direction') ?? rule.direction) as FirewallRule['direction'],
    action: (call.text('Action') ?? rule.action) as FirewallRule['action'],
    profile: call.has('Profile') ? call.list('Profile').join(', ') : rule.profile,
    protocol: { ANY: 'Any', 6: 'TCP', 17: 'UDP' }[protocol] ?? protocol,
    localPorts: call.has('LocalPort') ? call.list('LocalPort') : rule.localPorts,
  };
  checkPorts(changed);
  return changed;
}

/** Only the name is unique: the same display name twice makes two rules. */
function newRule(call: Invocation): void {
  const { rules } = call.system.firewall;
  demandAdministrator(call);
  const name = call.text('Name') ?? `{${randomUUID()}}`;
  if (rules.some((rule) => sameText(rule.name, name))) throw systemError('alreadyExists', 'ResourceExists');
  const rule = withSettings(call, {
    ...RULE_DEFAULTS,
    name,
    displayName: call.text('DisplayName') ?? '',
    group: call.text('Group') ?? '',
  });
  rules.push(rule);
  call.output(describe(rule));
}

function switchRules(verb: 'Enable' | 'Disable'): Cmdlet {
  return {
    name: `${verb}-NetFirewallRule`,
    module,
    changes: true,
    parameters: SELECTORS,
    async run(call) {
      demandAdministrator(call);
      for (const rule of await select(call)) rule.enabled = verb === 'Enable';
    },
  };
}

export const FIREWALL_CMDLETS: Cmdlet[] = [
  switchRules('Enable'),
  switchRules('Disable'),
  {
    name: 'Get-NetFirewallRule',
    module,
    parameters: SELECTORS,
    run: async (call) => call.output(...(await select(call)).map(describe)),
  },
  {
    name: 'New-NetFirewallRule',
    module,
    changes: true,
    parameters: { Name: 'string', DisplayName: 'string required', Group: 'string', ...SETTINGS },
    run: newRule,
  },
  {
    name: 'Set-NetFirewallRule',
    module,
    changes: true,
    parameters: { ...SELECTORS, ...SETTINGS, NewDisplayName: 'string' },
    async run(call) {
      demandAdministrator(call);
      for (const rule of await select(call)) {
        Object.assign(rule, withSettings(call, rule), { displayName: call.text('NewDisplayName') ?? rule.displayName });
      }
    },
  },
  {
    name: 'Remove-NetFirewallRule',
    module,
    changes: true,
    parameters: SELECTORS,
    async run(call) {
      const { firewall } = call.system;
      demandAdministrator(call);
      const removed = await select(call);
      firewall.rules = firewall.rules.filter((rule) => !removed.includes(rule));
    },
  },
  {
    name: 'Get-NetFirewallPortFilter',
    module,
    parameters: { AssociatedNetFirewallRule: 'PSObject piped' },
    async run(call) {
      for (const { name, protocol, localPorts } of await select(call, 'AssociatedNetFirewallRule')) {
        const LocalPort = localPorts.length === 1 ? localPorts.join() : strings(localPorts);
        call.output(instance({ InstanceID: name, Protocol: protocol, LocalPort, RemotePort: 'Any' }));
      }
    },
  },
];
