import { win32 } from 'node:path';
import { aborted } from '../util/waiting.js';
import { DEFAULT_CONFIG_FILE, parseContainerdConfig, type ContainerdConfig } from './containerd-config.js';
import { Cri, pipeName, pipes } from './cri.js';
import { Flags, words } from './flags.js';
import { listenOnPipe } from './listening.js';
import { countCniReloads } from './overlay/cni-reloads.js';
import { standardErrors, type Main, type Process } from './process.js';

const FLAGS = {
  style: 'go',
  switches: ['run-service'],
  valued: words('config c log-level l address a root state service-name log-file'),
} as const;

export const containerd: Main = async (self) => {
  const flags = new Flags(self.context.args, FLAGS);
  if (flags.rest.length > 0) throw new Error(`unknown command ${flags.rest.join(' ')}`);
  // The real program, too, has no log until its configuration has loaded.
  const config = loadConfig(self, flags);
  const logFile = flags.text('log-file');
  const asService = flags.isOn('run-service');
  if (asService && logFile) standardErrors(self.machine).set(self.context.pid, self.disk.openLog(logFile).write);
  for (const name of ['log-level', 'l']) flags.expect(name, /^(trace|debug|info|warn|warning|error|fatal|panic)$/i);

  self.log(`starting containerd ${self.identity.version}`);
  if (!self.machine.hasFeature('Containers')) {
    throw new Error('the Host Compute Service is not available: the Containers feature is not active');
  }
  const pipe = pipeName(config.address);
  const listening = pipes(self.machine);
  if (!pipe || listening.get(pipe)?.serving()) throw new Error(`failed to listen on ${config.address}`);
  listenOnPipe(self, pipe);
  self.disk.write(win32.join(config.root, 'io.containerd.metadata.v1.bolt', 'meta.db'), '');
  self.disk.makeFolder(config.state);

  if (config.cri instanceof Error) {
    self.log(`failed to load the CRI plugin: ${config.cri.message}`);
  } else {
    self.disk.makeFolder(config.cri.cniConfFolder);
    countCniReloads(self, config.cri.cniConfFolder);
    listening.set(pipe, new Cri(self, config, config.cri));
  }
  if (asService) self.becomeService();
  self.log('containerd successfully booted');
  await aborted(self.signal);
};

function loadConfig({ disk, identity }: Process, flags: Flags): ContainerdConfig {
  const named = flags.text('config') ?? flags.text('c');
  const usesDefaults = named === undefined && !disk.isFile(DEFAULT_CONFIG_FILE);
  const text = usesDefaults ? 'version = 2' : disk.read(named ?? DEFAULT_CONFIG_FILE);
  const config = parseContainerdConfig(text, identity.version);
  return {
    root: flags.text('root') ?? config.root,
    state: flags.text('state') ?? config.state,
    address: flags.text('address') ?? flags.text('a') ?? config.address,
    images: config.images,
    cri: config.cri,
  };
}
