import { aborted, pause } from '../../util/waiting.js';
import { Flags } from '../flags.js';
import { listen, NOT_FOUND, type Site } from '../listening.js';
import { standardErrors, type Main, type Process } from '../process.js';
import { exporterFeatures } from './versions.js';
import { readTlsOptions } from './web-config.js';

/** Long enough for the service manager to have said that the service started. */
const INITIALISE_MS = 100;

export const windowsExporter: Main = async (self) => {
  // The real program answers the service manager before it reads anything, so every mistake ends it once Running.
  if (self.context.service) self.becomeService();
  await pause(INITIALISE_MS, self.signal);
  self.signal.throwIfAborted();
  const flags = readFlags(self);
  const collectors = enabledCollectors(flags, self.identity.version);
  self.log(`Enabled collectors: ${collectors.join(', ')}`);

  const [, address, port] = /^(.*):([0-9]+)$/.exec(flags.text('web.listen-address') ?? ':9182') ?? [];
  if (address === undefined) throw new Error('missing port in --web.listen-address');
  const pages = new Map([
    ['/health', '{"status":"ok"}\n'],
    [flags.text('telemetry.path') ?? '/metrics', metrics(self, collectors)],
  ]);
  const answer: Site['answer'] = ({ url = '' }) => {
    const body = pages.get(url.replace(/\?.*/, ''));
    return body === undefined ? NOT_FOUND : { status: 200, body };
  };
  listen(self, { address, port: Number(port), tls: loadTls(self, flags.text('web.config.file')), answer });
  self.log(`Listening on ${address}:${port ?? ''}`);
  await aborted(self.signal);
};

function readFlags({ context, identity, disk, machine }: Process): Flags {
  const flags = new Flags(context.args, exporterFeatures(identity.version).flags);
  if (flags.rest.length > 0) throw new Error(`unexpected ${flags.rest.join(' ')}`);
  const logFile = flags.text('log.file') ?? 'eventlog';
  if (!['stdout', 'stderr', 'eventlog'].includes(logFile)) {
    standardErrors(machine).set(context.pid, disk.openLog(logFile).write);
  }
  flags.expect('log.level', /^(debug|info|warn|error)$/);
  flags.expect('log.format', /^(logfmt|json)$/);
  flags.expect('process.priority', /^(realtime|high|abovenormal|normal|belownormal|low)$/);
  return flags;
}

function enabledCollectors(flags: Flags, version: string): string[] {
  const { collectors, defaults } = exporterFeatures(version);
  const named = (flags.list('collectors.enabled') ?? defaults).flatMap((name) =>
    name === '[defaults]' ? defaults : name,
  );
  const unknown = named.find((name) => !collectors.includes(name));
  if (unknown) throw new Error(`couldn't enable collectors: unknown collector ${unknown}`);
  return [...new Set(named)].filter((name) => !flags.list('collectors.disabled')?.includes(name));
}

/** Whether there is TLS is settled at the start. Its files are read again for each connection. */
function loadTls({ disk }: Process, file: string | undefined): Site['tls'] {
  if (!file || !readTlsOptions(disk, file)) return undefined;
  return () => {
    const options = readTlsOptions(disk, file);
    if (!options) throw new Error('TLS config is not present');
    return options;
  };
}

function metrics({ identity }: Process, collectors: string[]): string {
  return [
    `windows_exporter_build_info{version="${identity.version}"} 1\n`,
    ...collectors.map((name) => `windows_exporter_collector_success{collector="${name}"} 1\n`),
  ].join('');
}
