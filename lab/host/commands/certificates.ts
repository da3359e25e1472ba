import { X509Certificate } from 'node:crypto';
import { certificateThumbprint } from '../certificates.js';
import type { Cmdlet, Invocation } from '../cmdlet.js';
import { notSimulated, PowerShellError, type Translated, Win32Error } from '../errors.js';
import { asText } from '../fields.js';
import type { Session } from '../session.js';
import { isLike, sameText } from '../text.js';
import { bytes, cast, construct, object, type Value } from '../values.js';
import { pathNotFound, type Target } from './targets.js';

const STORE = 'LocalMachine\\Root';
const PROVIDER = 'Microsoft.PowerShell.Security\\Certificate::';
const DRIVE = /^(?:Cert:|(?:[\w.]+\\)?Certificate::)[\\/]*/i;

export const isCertificatePath = (path: string): boolean => DRIVE.test(path);

function demandRootStore(store: string): void {
  if (!sameText(store, STORE)) throw notSimulated(`the certificate store ${store}`);
}

/** What follows the store in a path: a thumbprint, a pattern, or nothing. */
function leafName(path: string): string {
  const parts = path.replace(DRIVE, '').split(/[\\/]/).filter(Boolean);
  demandRootStore(parts.slice(0, 2).join('\\'));
  return parts.slice(2).join('\\');
}

function item(certificate: X509Certificate): Value {
  const type = 'System.Security.Cryptography.X509Certificates.X509Certificate2';
  const PSChildName = certificateThumbprint(certificate);
  const notes = { PSPath: `${PROVIDER}${STORE}\\${PSChildName}`, PSParentPath: PROVIDER + STORE, PSChildName };
  return object(type, { ...notes, PSIsContainer: false }, construct(type, bytes(certificate.raw)));
}

function matching({ system }: Invocation, { given, isPattern }: Target): X509Certificate[] {
  const leaf = leafName(given);
  return system.roots
    .all()
    .filter((one) => leaf === '' || (isPattern ? isLike : sameText)(certificateThumbprint(one), leaf));
}

function existing(call: Invocation, target: Target): X509Certificate[] {
  const found = matching(call, target);
  if (found.length === 0 && !target.isPattern && leafName(target.given)) throw pathNotFound(target.given);
  return found;
}

function cryptographicError(text: Translated): PowerShellError {
  const exception = 'System.Security.Cryptography.CryptographicException';
  return new PowerShellError({ id: exception, category: 'NotSpecified', exception, text, terminating: true });
}

/** The drive `Cert:`, for the commands that work on items. */
export const CERTIFICATE_ITEMS = {
  exists: (call: Invocation, target: Target): boolean => !leafName(target.given) || matching(call, target).length > 0,
  list: (call: Invocation, target: Target): void => call.output(...existing(call, target).map(item)),
  get: (call: Invocation, target: Target): void => {
    if (leafName(target.given)) return call.output(...existing(call, target).map(item));
    const type = 'System.Security.Cryptography.X509Certificates.X509Store';
    call.output(
      object(
        type,
        { PSPath: PROVIDER + STORE, PSIsContainer: true },
        construct(type, 'Root', cast('System.Security.Cryptography.X509Certificates.StoreLocation', 'LocalMachine')),
      ),
    );
  },
  remove: (call: Invocation, target: Target): void => {
    if (!leafName(target.given)) throw notSimulated('removing a certificate store');
    const found = existing(call, target);
    call.system.demandAdministrator(target.given);
    for (const certificate of found) call.system.roots.remove(certificateThumbprint(certificate));
  },
};

/** What the engine's X509Store asks. */
export const STORE_REQUESTS: Record<string, (session: Session, ...args: unknown[]) => unknown> = {
  openStore({ system }, store, writes) {
    demandRootStore(asText(store));
    if (writes === true && !system.profile.administrator) throw cryptographicError(new Win32Error('accessDenied').text);
  },
  listRoots: ({ system }) => system.roots.all().map(({ raw }) => raw.toString('base64')),
  addRoot({ system }, data) {
    system.demandAdministrator();
    system.roots.add(new X509Certificate(Buffer.from(asText(data), 'base64')));
  },
  removeRoot({ system }, thumbprint) {
    system.demandAdministrator();
    system.roots.remove(asText(thumbprint));
  },
};

function firstCertificateIn(content: Buffer): X509Certificate {
  try {
    return new X509Certificate(content);
  } catch {
    throw cryptographicError(['Cannot find the requested object.', 'Das angeforderte Objekt wurde nicht gefunden.']);
  }
}

export const CERTIFICATE_CMDLETS: Cmdlet[] = [
  {
    name: 'Import-Certificate',
    module: { name: 'PKI', namespace: 'Microsoft.CertificateServices.Commands' },
    changes: true,
    parameters: { FilePath: 'string 0 required byName alias=FullName', CertStoreLocation: 'string' },
    run(call) {
      const store = call.text('CertStoreLocation') ?? call.location;
      if (!isCertificatePath(store) || leafName(store)) throw new Win32Error('invalidParameter', store);
      const certificate = firstCertificateIn(
        call.files.read(call.drive.fullPath(call.text('FilePath') ?? '', call.location)),
      );
      call.system.demandAdministrator(store);
      call.system.roots.add(certificate);
      call.output(item(certificate));
    },
  },
];
