import { accountName, findSid } from '../accounts.js';
import { type Cmdlet, instantiate, type Invocation, type Member, type ObjectClass } from '../cmdlet.js';
import { PowerShellError } from '../errors.js';
import { asText, Fields } from '../fields.js';
import { type Ace, type Descriptor, formatSddl, isInherited, parseSddl, protect } from '../sddl.js';
import type { System } from '../system.js';
import { cast, object, type Properties, type Value } from '../values.js';
import { existingKey } from './registry.js';
import { existing, pathNotFound, PATHS, parseRegistryKey, type Target, parseTargets } from './targets.js';

const parseAcl = (acl: Fields) => parseSddl(acl.text('Sddl') ?? '');

function aclProperties(system: System, descriptor: Descriptor): Properties {
  const { owner, group, dacl } = descriptor;
  return {
    Owner: accountName(system, owner),
    Group: accountName(system, group),
    Sddl: formatSddl(descriptor),
    AreAccessRulesProtected: dacl?.isProtected ?? false,
  };
}

/** `sections` is an AccessControlSections, by name or by number. */
function pick({ owner, group, dacl }: Descriptor, sections: unknown = 'All'): Descriptor {
  const has = (name: string, bit: number) =>
    typeof sections === 'number' ? sections & bit : new RegExp(`All|${name}`, 'i').test(asText(sections));
  return { ...(has('Access', 2) && { dacl }), ...(has('Owner', 4) && { owner }), ...(has('Group', 8) && { group }) };
}

function toAccessRule(system: System, ace: Ace): Value {
  const name = accountName(system, ace.sid);
  const security = 'System.Security.AccessControl';
  return object(`${security}.FileSystemAccessRule`, {
    FileSystemRights: ace.mask >= 0x10000000 ? ace.mask | 0 : cast(`${security}.FileSystemRights`, ace.mask),
    AccessControlType: cast(`${security}.AccessControlType`, ace.allow ? 'Allow' : 'Deny'),
    IdentityReference: object('System.Security.Principal.NTAccount', { Value: name }, name),
    IsInherited: isInherited(ace),
    InheritanceFlags: cast(
      `${security}.InheritanceFlags`,
      Number(ace.flags.includes('CI')) + 2 * Number(ace.flags.includes('OI')),
    ),
  });
}

const RULE_FLAGS = { ObjectInherit: 'OI', ContainerInherit: 'CI', NoPropagateInherit: 'NP', InheritOnly: 'IO' };

/** A rule is as engine/AccountShadows.cs encodes it. Its name is looked up only now. */
function toAce(system: System, rule: Fields): Ace {
  const sid = rule.text('sid') ?? findSid(system, rule.text('name') ?? '');
  if (!sid) {
    throw new PowerShellError({
      id: 'IdentityNotMappedException',
      category: 'NotSpecified',
      exception: 'System.SystemException',
      text: [
        'Some or all identity references could not be translated.',
        'Manche oder alle Identitätsverweise konnten nicht übersetzt werden.',
      ],
    });
  }
  const flags = Object.entries(RULE_FLAGS).flatMap(([name, flag]) => (rule.text('flags')?.includes(name) ? flag : []));
  return { sid, flags, allow: rule.flag('allow'), mask: rule.number('mask') ?? 0 };
}

function addRule(replaces: boolean): Member {
  return (self, [rule], { system }) => {
    const { dacl = protect(undefined, false, false), ...owners } = parseAcl(self);
    const added = toAce(system, new Fields(rule));
    const isReplaced = (ace: Ace) =>
      replaces && !isInherited(ace) && ace.sid === added.sid && ace.allow === added.allow;
    const aces = [added, ...dacl.aces.filter((ace) => !isReplaced(ace))];
    return { changed: aclProperties(system, { ...owners, dacl: { ...dacl, aces } }) };
  };
}

export const SECURITY_CLASS: ObjectClass = {
  type: 'System.Security.AccessControl.FileSystemSecurity',
  methods: {
    GetSecurityDescriptorSddlForm: (self, [sections]) => ({ value: formatSddl(pick(parseAcl(self), sections)) }),
    SetSecurityDescriptorSddlForm: (self, [sddl, sections], { system }) => ({
      changed: aclProperties(system, { ...parseAcl(self), ...pick(parseSddl(asText(sddl)), sections) }),
    }),
    SetAccessRuleProtection(self, [isProtected, keepsInherited], { system }) {
      const descriptor = parseAcl(self);
      const dacl = protect(descriptor.dacl, isProtected === true, keepsInherited === true);
      return { changed: aclProperties(system, { ...descriptor, dacl }) };
    },
    AddAccessRule: addRule(false),
    SetAccessRule: addRule(true),
  },
  getters: {
    Access: (self, _args, { system }) => ({
      value: (parseAcl(self).dacl?.aces ?? []).map((ace) => toAccessRule(system, ace)),
    }),
  },
};

/** In 5.1 these commands do not find a registry key by -LiteralPath. */
function targetKey(call: Invocation, { given }: Target): string | undefined {
  const key = parseRegistryKey(given);
  if (key && call.has('LiteralPath')) throw pathNotFound(given);
  return key && existingKey(call, key);
}

function getAcl(call: Invocation): Promise<void> {
  const output = (path: string, descriptor: Descriptor) => {
    const Path = `Microsoft.PowerShell.Core\\${path}`;
    call.output(instantiate(SECURITY_CLASS, { Path, ...aclProperties(call.system, descriptor) }));
  };
  return call.each(parseTargets(call), (target) => {
    const key = targetKey(call, target);
    if (key) return output(`Registry::${key}`, call.system.registry.readAcl(key));
    return call.each(existing(call, target), (path) => output(`FileSystem::${path}`, call.files.readAcl(path)));
  });
}

/** Without a path, a descriptor goes back where it was read. */
function setAcl(call: Invocation, acl: Fields): Promise<void> {
  const descriptor = parseAcl(acl);
  const apply = (target: Target) => {
    const key = targetKey(call, target);
    if (!key) return existing(call, target).forEach((path) => call.files.setAcl(path, descriptor));
    call.system.demandAdministrator(key);
    call.system.registry.setAcl(key, descriptor);
  };
  return call.each(parseTargets(call, acl.text('Path')), apply, 'System.UnauthorizedAccessException');
}

export const SECURITY_CMDLETS: Cmdlet[] = [
  { name: 'Get-Acl', parameters: PATHS, run: getAcl },
  {
    name: 'Set-Acl',
    changes: true,
    parameters: { Path: 'string[] 0', LiteralPath: 'string[] alias=PSPath', AclObject: 'PSObject 1 required piped' },
    run: (call) => call.each(call.objects('AclObject'), (acl) => setAcl(call, acl)),
  },
];
