import { USER_SID } from '../acls.js';
import type { Cmdlet, Invocation } from '../cmdlet.js';
import { notSimulated, PowerShellError, type Translated } from '../errors.js';
import { loginAccount } from '../installation.js';
import type { System } from '../system.js';
import { hasWildcard, isLike } from '../text.js';
import { object } from '../values.js';

const module = { name: 'Microsoft.PowerShell.LocalAccounts', namespace: 'Microsoft.PowerShell.Commands' };
const SELECTORS = { Name: 'string[] 0', SID: 'string[]', InputObject: 'PSObject[] piped' };

function listUsers(system: System) {
  return [
    { Name: loginAccount(system).name, sid: USER_SID, Enabled: system.account.isEnabled },
    { Name: system.say(['Guest', 'Gast']), sid: USER_SID.replace(/\d+$/, '501'), Enabled: false },
  ];
}

const failure = (id: string, category: string, text: Translated) =>
  new PowerShellError({ id, category, exception: 'System.InvalidOperationException', text });

const weakPassword = () =>
  failure('InvalidPassword', 'InvalidArgument', [
    'Unable to update the password. The value provided does not meet the length, complexity, or history requirements.',
    'Das Kennwort kann nicht aktualisiert werden. Der Wert entspricht nicht den Kennwortrichtlinien.',
  ]);

function select(call: Invocation) {
  const piped = call.objects('InputObject').map((user) => user.text('Name') ?? '');
  const wanted = [...call.list('Name'), ...call.list('SID'), ...piped];
  return (wanted.length > 0 ? wanted : ['*']).flatMap((pattern) => {
    const found = listUsers(call.system).filter(({ Name, sid }) => isLike(Name, pattern) || sid === pattern);
    if (found.length > 0 || hasWildcard(pattern)) return found;
    throw failure('UserNotFound', 'ObjectNotFound', [
      `User ${pattern} was not found.`,
      `Benutzer ${pattern} wurde nicht gefunden.`,
    ]);
  });
}

function changer(verb: string, more: Record<string, string>, change: (call: Invocation) => void): Cmdlet {
  return {
    name: `${verb}-LocalUser`,
    module,
    changes: true,
    parameters: { ...SELECTORS, ...more },
    parameterSets: Object.keys(SELECTORS).map((name) => [`${name}!`, ...Object.keys(more)].join(' ')),
    run(call) {
      call.system.demandAdministrator();
      if (select(call).some(({ sid }) => sid !== USER_SID)) throw notSimulated('changing the guest account');
      change(call);
    },
  };
}

export const LOCAL_USER_CMDLETS: Cmdlet[] = [
  {
    name: 'Get-LocalUser',
    module,
    parameters: { Name: SELECTORS.Name, SID: SELECTORS.SID },
    run(call) {
      for (const { sid, ...user } of select(call)) {
        const SID = object('System.Security.Principal.SecurityIdentifier', { Value: sid }, sid);
        call.output(object('Microsoft.PowerShell.Commands.LocalUser', { ...user, SID, PrincipalSource: 'Local' }));
      }
    },
  },
  // Windows Server's policy wants three kinds of character, and refuses to enable an account that has no password.
  changer('Set', { Password: 'System.Security.SecureString', PasswordNeverExpires: 'bool' }, (call) => {
    const password = call.text('Password');
    if (password === undefined) return;
    const kinds = [/[a-z]/, /[A-Z]/, /\d/, /[^a-z\d]/i].filter((kind) => kind.test(password));
    if (password.length < 6 || kinds.length < 3) throw weakPassword();
    call.system.account.hasPassword = true;
  }),
  changer('Enable', {}, ({ system: { account } }) => {
    if (!account.hasPassword) throw weakPassword();
    account.isEnabled = true;
  }),
  changer('Disable', {}, ({ system: { account } }) => (account.isEnabled = false)),
];
