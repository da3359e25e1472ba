export type Language = 'en' | 'de';
/** The same sentence in each language that a host can have. */
export type Translated = readonly [en: string, de: string];

export const translate = (text: Translated, language: Language): string => text[language === 'en' ? 0 : 1];

const WIN32_ERRORS = {
  fileNotFound: [2, 'The system cannot find the file specified.', 'Das System kann die angegebene Datei nicht finden.'],
  pathNotFound: [3, 'The system cannot find the path specified.', 'Das System kann den angegebenen Pfad nicht finden.'],
  accessDenied: [5, 'Access is denied.', 'Zugriff verweigert'],
  sharingViolation: [
    32,
    'The process cannot access the file because it is being used by another process.',
    'Der Prozess kann nicht auf die Datei zugreifen, da sie von einem anderen Prozess verwendet wird.',
  ],
  fileExists: [80, 'The file exists.', 'Die Datei ist vorhanden.'],
  invalidParameter: [87, 'The parameter is incorrect.', 'Falscher Parameter.'],
  diskFull: [
    112,
    'There is not enough space on the disk.',
    'Es steht nicht genug Speicherplatz auf dem Datenträger zur Verfügung.',
  ],
  invalidName: [
    123,
    'The filename, directory name, or volume label syntax is incorrect.',
    'Die Syntax für den Dateinamen, Verzeichnisnamen oder die Datenträgerbezeichnung ist falsch.',
  ],
  folderNotEmpty: [145, 'The directory is not empty.', 'Das Verzeichnis ist nicht leer.'],
  alreadyExists: [
    183,
    'Cannot create a file when that file already exists.',
    'Eine Datei kann nicht erstellt werden, wenn sie bereits vorhanden ist.',
  ],
  badProgram: [193, '%1 is not a valid Win32 application.', '%1 ist keine zulässige Win32-Anwendung.'],
  notAFolder: [267, 'The directory name is invalid.', 'Der Verzeichnisname ist ungültig.'],
  dependantsRunning: [
    1051,
    'A stop control has been sent to a service that other running services are dependent on.',
    'Ein Stoppzeichen wurde an einen Dienst gesendet, von dem andere Dienste abhängen.',
  ],
  serviceTimeout: [
    1053,
    'The service did not respond to the start or control request in a timely fashion.',
    'Der Dienst antwortete nicht rechtzeitig auf die Start- oder Steuerungsanforderung.',
  ],
  alreadyRunning: [
    1056,
    'An instance of the service is already running.',
    'Es wird bereits eine Instanz des Dienstes ausgeführt.',
  ],
  serviceDisabled: [
    1058,
    'The service cannot be started, either because it is disabled or because it has no enabled devices associated with it.',
    'Der angegebene Dienst kann nicht gestartet werden. Er ist deaktiviert oder nicht mit aktivierten Geräten verbunden.',
  ],
  circularDependency: [
    1059,
    'Circular service dependency was specified.',
    'Es wurde eine Ringdienstabhängigkeit angegeben.',
  ],
  noSuchService: [
    1060,
    'The specified service does not exist as an installed service.',
    'Der angegebene Dienst ist kein installierter Dienst.',
  ],
  serviceBusy: [
    1061,
    'The service cannot accept control messages at this time.',
    'Der Dienst kann zurzeit keine Steuerungsmeldungen annehmen.',
  ],
  notStarted: [1062, 'The service has not been started.', 'Der Dienst wurde nicht gestartet.'],
  processAborted: [1067, 'The process terminated unexpectedly.', 'Der Prozess wurde unerwartet beendet.'],
  dependencyFailed: [
    1068,
    'The dependency service or group failed to start.',
    'Der Abhängigkeitsdienst oder die Abhängigkeitsgruppe konnte nicht gestartet werden.',
  ],
  markedForDeletion: [
    1072,
    'The specified service has been marked for deletion.',
    'Der angegebene Dienst wurde zum Löschen markiert.',
  ],
  serviceExists: [1073, 'The specified service already exists.', 'Der angegebene Dienst ist bereits vorhanden.'],
  dependencyMissing: [
    1075,
    'The dependency service does not exist or has been marked for deletion.',
    'Der Abhängigkeitsdienst ist nicht vorhanden oder wurde zum Löschen markiert.',
  ],
  duplicateDisplayName: [
    1078,
    'The name is already in use as either a service name or a service display name.',
    'Der Name wird bereits als Dienstname oder als Dienstinstanzname verwendet.',
  ],
  shuttingDown: [1115, 'A system shutdown is in progress.', 'Der Computer wird heruntergefahren.'],
  noShutdown: [
    1116,
    'Unable to abort the system shutdown because no shutdown was in progress.',
    'Das Herunterfahren des Systems konnte nicht abgebrochen werden, da das System nicht heruntergefahren wurde.',
  ],
  cannotRemoveReplaced: [
    1175,
    'Unable to remove the file to be replaced.',
    'Die zu ersetzende Datei kann nicht entfernt werden.',
  ],
  shutdownScheduled: [
    1190,
    'A system shutdown has already been scheduled.',
    'Das Herunterfahren des Systems wurde bereits geplant.',
  ],
  elementNotFound: [1168, 'Element not found.', 'Element nicht gefunden.'],
  objectExists: [5010, 'The object already exists.', 'Das Objekt ist bereits vorhanden.'],
  noSuchAccount: [
    1332,
    'No mapping between account names and security IDs was done.',
    'Zuordnungen von Kontennamen und Sicherheitskennungen wurden nicht durchgeführt.',
  ],
} as const;

export type Win32Reason = keyof typeof WIN32_ERRORS;

/** A failure of Windows itself, which each command dresses up in its own way. */
export class Win32Error extends Error {
  readonly code: number;
  readonly text: Translated;

  constructor(
    readonly reason: Win32Reason,
    readonly subject = '',
  ) {
    const [code, en, de] = WIN32_ERRORS[reason];
    const fill = (text: string) => (text.includes('%1') ? text.replace('%1', () => subject) : text);
    super(subject ? `${subject}: ${fill(en)}` : en);
    this.code = code;
    this.text = [fill(en), fill(de)];
  }
}

export interface ErrorDetails {
  /** PowerShell appends the command to this, to give the FullyQualifiedErrorId. */
  id: string;
  category: string;
  /** A .NET type. */
  exception: string;
  text: Translated;
  target?: string;
  code?: number;
  terminating?: boolean;
}

/** What becomes an ErrorRecord in PowerShell. */
export class PowerShellError extends Error {
  constructor(readonly details: ErrorDetails) {
    super(details.text[0]);
  }
}

const IO_EXCEPTIONS: Partial<Record<Win32Reason, [exception: string, category: string]>> = {
  fileNotFound: ['System.IO.FileNotFoundException', 'ObjectNotFound'],
  pathNotFound: ['System.IO.DirectoryNotFoundException', 'ObjectNotFound'],
  accessDenied: ['System.UnauthorizedAccessException', 'PermissionDenied'],
  invalidName: ['System.ArgumentException', 'InvalidArgument'],
};

/** Describes any failure the way .NET's file classes would. */
export function describeError(error: unknown, id = 'IOError'): ErrorDetails {
  if (error instanceof PowerShellError) return error.details;
  if (error instanceof Win32Error) {
    const [exception, category] = IO_EXCEPTIONS[error.reason] ?? ['System.IO.IOException', 'WriteError'];
    const suffix = error.subject && ` : '${error.subject}'`;
    const text = [error.text[0] + suffix, error.text[1] + suffix] as const;
    return { id, category, exception, text, target: error.subject, code: error.code };
  }
  return notSimulated(error instanceof Error ? (error.stack ?? error.message) : String(error)).details;
}

/** Where Windows would do something that the lab cannot, the lab says so rather than pretend. */
export function notSimulated(what: string): PowerShellError {
  const text = `The lab does not simulate this: ${what}`;
  const exception = 'System.NotSupportedException';
  return new PowerShellError({
    id: 'NotSimulated',
    category: 'NotImplemented',
    exception,
    text: [text, text],
    terminating: true,
  });
}

export function invalidArgument(id: string, text: Translated): PowerShellError {
  return new PowerShellError({
    id,
    category: 'InvalidArgument',
    exception: 'System.ArgumentException',
    text,
    terminating: true,
  });
}

/** For programs and WMI methods, which report a failure as a number. */
export async function catchWin32Error(action: () => unknown): Promise<Win32Error | undefined> {
  try {
    await action();
    return undefined;
  } catch (error) {
    if (error instanceof Win32Error) return error;
    throw error;
  }
}
