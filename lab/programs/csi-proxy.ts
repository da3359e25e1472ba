import semver from 'semver';
import { aborted } from '../util/waiting.js';
import { Flags } from './flags.js';
import { KLOG_SWITCHES, KLOG_VALUED, openKlog } from './klog.js';
import { listenOnPipe } from './listening.js';
import type { Main } from './process.js';

const API_GROUPS = ['disk', 'filesystem', 'smb', 'volume'];

/** Starts, logs and takes its pipes as the real one does. It serves no storage calls. */
export const csiProxy: Main = async (self) => {
  const since = (version: string, flag: string) => (semver.gte(self.identity.version, version) ? [flag] : []);
  const flags = new Flags(self.context.args, {
    style: 'go',
    switches: [...KLOG_SWITCHES, 'windows-service', ...since('1.2.0', 'require-privacy')],
    valued: [
      ...KLOG_VALUED,
      'kubelet-path',
      ...since('1.1.0', 'working-dir'),
      ...since('1.3.0', 'metrics-bind-address'),
    ],
  });
  for (const name of ['v', 'log_file_max_size']) flags.expect(name, /^[0-9]+$/);
  openKlog(self, flags);
  if (flags.isOn('windows-service')) self.becomeService();
  self.log('Starting CSI-Proxy Server ...');
  self.log(`Version: ${self.identity.version}`);
  for (const group of API_GROUPS) listenOnPipe(self, `csi-proxy-${group}-v1`);
  await aborted(self.signal);
};
