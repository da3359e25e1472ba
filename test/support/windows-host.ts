import { readPrivateKey } from '../../clients/ssh/private-key.js';
import { WindowsHost } from '../../clients/windows/host.js';
import { buildPayload } from '../../clients/windows/inbox.js';
import { planChanges } from '../../model/desired-state/plan.js';
import { directory, type Target } from '../../model/desired-state/resources.js';
import { sha256 } from '../../model/util/hash.js';
import { KEY, useHosts } from './lab-host.js';

export const RUNTIME = 'C:\\k\\runtime.exe';
export const AGENT = 'C:\\k\\bin dir\\agent.exe';
export const CONFIG = 'C:\\k\\agent.conf';

/** Two services, one depending on the other. `daemon` and `wrapper` are programs that the simulated host knows. */
export function plan({ runtime = 'daemon', config = 'one\ntwo\n', flag = '--a="b c"' } = {}) {
  const files = [
    { ...buildPayload(RUNTIME, Buffer.from(runtime)), text: false, restarts: ['runtime'] },
    { ...buildPayload(AGENT, Buffer.from('daemon')), text: false, restarts: ['agent'] },
    { ...buildPayload(CONFIG, Buffer.from(config)), text: true, restarts: ['agent'] },
  ];
  const service = { kind: 'service' as const, description: 'Casement managed', leftovers: [], logFile: 'C:\\k\\log' };
  const target: Target = {
    fingerprint: sha256(runtime + config + flag),
    release: 'test',
    kubernetesVersion: 'v1.34.3',
    resources: [
      directory('C:\\k', { protect: true }),
      directory('C:\\k\\bin dir'),
      directory('C:\\var'),
      directory('C:\\var\\pods', { sweep: ['*'] }),
      ...files.map(({ name, sha256, text, restarts }) => ({
        kind: 'file' as const,
        name,
        sha256,
        source: sha256,
        text,
        restarts,
      })),
      { kind: 'firewallRule', name: 'Casement-test', port: 10250 },
      { kind: 'defenderExclusion', name: RUNTIME },
      { ...service, name: 'runtime', commandLine: `${RUNTIME} "${AGENT}"`, dependsOn: [], programs: [RUNTIME] },
      { ...service, name: 'agent', commandLine: `"${AGENT}" ${flag}`, dependsOn: ['runtime'], programs: [AGENT] },
    ],
  };
  return { target, files };
}

export const changesOf = async (windows: WindowsHost, { target } = plan()) =>
  planChanges(target, await windows.inspect()).map(({ summary }) => summary);

export type WindowsHosts = ReturnType<typeof useWindowsHosts>;

/** Call inside `describe`. `start` gives a simulated host for one test, with the product's client connected to it. */
export function useWindowsHosts() {
  const startHost = useHosts();
  const key = readPrivateKey(Buffer.from(KEY.privateKey));
  const open: WindowsHost[] = [];
  const closeAll = () => open.splice(0).forEach((windows) => windows.close());
  afterEach(closeAll);

  async function start(profile = {}, username?: string) {
    const machine = await startHost(profile, username);
    const { address, port } = machine.host;
    const target = { address, port, username: machine.host.username, key };
    const first = await WindowsHost.connect(target);
    open.push(first);
    const identity = {
      hostId: (await first.facts()).machineId,
      cluster: { id: 'uid', name: 'test' },
      nodeName: 'win-1',
    };
    const connect = async (options = {}) => {
      const windows = await WindowsHost.connect(target, { identity, ...options });
      open.push(windows);
      return windows;
    };
    const windows = await connect();
    const install = async (wanted = plan(), on = windows) => {
      await on.stage(wanted.target, wanted.files);
      await on.apply(wanted.target);
      await on.commit(wanted.target);
    };
    return { ...machine, target, identity, windows, connect, install };
  }

  return { start, closeAll };
}
