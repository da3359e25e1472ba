import { accountName, findSid } from '../accounts.js';
import { catchWin32Error, Win32Error } from '../errors.js';
import { type Ace, isInherited, protect, RIGHTS, type Descriptor } from '../sddl.js';
import type { SystemProgram } from '../session.js';
import type { System } from '../system.js';
import { crlf } from '../text.js';

type Acl = Required<Descriptor>;
type Edit = (acl: Acl, values: string[], system: System) => void;

const PERMISSIONS: Record<string, number> = { F: RIGHTS.FA, M: 0x1301bf, RX: 0x1200a9, R: RIGHTS.FR, W: 0x100116 };

/** A SID needs its asterisk, or it is taken for a name. */
function accountSid(system: System, name: string): string {
  const sid = /^\*(S-1(?:-\d+)+)$/.exec(name)?.[1] ?? findSid(system, name);
  if (!sid) throw new Win32Error('noSuchAccount', name);
  return sid;
}

function parseGrant(system: System, grant: string): Ace {
  const [, name = '', flags = '', permission = ''] = /^(.+):((?:\((?:OI|CI|IO|NP)\))*)\(?(\w+)\)?$/i.exec(grant) ?? [];
  const mask = PERMISSIONS[permission.toUpperCase()];
  if (!mask) throw new Win32Error('invalidParameter', grant);
  return { allow: true, mask, flags: flags.toUpperCase().match(/\w+/g) ?? [], sid: accountSid(system, name) };
}

/** Only an account's own entries go; inherited ones stay. */
const remove: Edit = ({ dacl }, names, system) => {
  const sids = names.map((name) => accountSid(system, name));
  dacl.aces = dacl.aces.filter((ace) => isInherited(ace) || !sids.includes(ace.sid));
};

const grant: Edit = ({ dacl }, grants, system) => dacl.aces.push(...grants.map((one) => parseGrant(system, one)));

const EDITS: Record<string, Edit> = {
  '/inheritance:r': (acl) => (acl.dacl = protect(acl.dacl, true, false)),
  '/inheritance:d': (acl) => (acl.dacl = protect(acl.dacl, true, true)),
  '/inheritance:e': (acl) => (acl.dacl = protect(acl.dacl, false, true)),
  '/reset': (acl) => (acl.dacl = { ...acl.dacl, isProtected: false, aces: [] }),
  '/grant': grant,
  '/grant:r': (acl, grants, system) => {
    remove(
      acl,
      grants.map((one) => one.replace(/:[^:]*$/, '')),
      system,
    );
    grant(acl, grants, system);
  },
  '/remove': remove,
  '/remove:g': remove,
  '/setowner': (acl, [name = ''], system) => (acl.owner = accountSid(system, name)),
};

function describe(system: System, ace: Ace): string {
  const permission =
    Object.keys(PERMISSIONS).find((name) => PERMISSIONS[name] === ace.mask) ?? `0x${ace.mask.toString(16)}`;
  const flags = [...(isInherited(ace) ? ['I'] : []), ...ace.flags.filter((flag) => flag !== 'ID'), permission];
  return `${accountName(system, ace.sid)}:${ace.allow ? '' : '(DENY)'}(${flags.join(')(')})`;
}

export const icacls: SystemProgram = async ({ system, logon, process, output }) => {
  const [given = '', ...rest] = process.args;
  const words = rest.filter((word) => !/^\/[qc]$/i.test(word));
  const failure = await catchWin32Error(() => {
    const path = system.drive.fullPath(given, logon.folder);
    const acl = structuredClone(logon.files.readAcl(path));
    if (words.length === 0)
      return output.stdout(crlf([given, ...acl.dacl.aces.map((ace) => `  ${describe(system, ace)}`)]));
    for (const [option = '', ...values] of words
      .join('\n')
      .split(/\n(?=\/)/)
      .map((group) => group.split('\n'))) {
      const edit = EDITS[option.toLowerCase()];
      if (!edit) throw new Win32Error('invalidParameter', option);
      edit(acl, values, system);
    }
    logon.files.setAcl(path, acl);
  });
  if (failure) output.stderr(crlf([`${failure.subject}: ${system.say(failure.text)}`]));
  else output.stdout(crlf([system.say(['Successfully processed 1 files', '1 Dateien erfolgreich verarbeitet'])]));
  return failure?.code ?? 0;
};
