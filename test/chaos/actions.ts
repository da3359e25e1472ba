// How each step of a schedule is carried out.

import { Leases, WindowsHosts } from '../../clients/kube/resources.js';
import type { ProxiedApi } from '../../lab/lab.js';
import { CLUSTER, NAMESPACE } from '../../lab/names.js';
import type { Child } from '../../lab/util/children.js';
import type { HostStatus } from '../../model/api/host.js';
import { slotHolders } from '../support/engine.js';
import { temporal, type Lab, type LabHost } from '../support/lab.js';
import type { Referee } from '../support/referee.js';
import type { Action } from './schedule.js';
import type { GitOps } from './git-ops.js';

/** A silent node is noticed after 12 s, and one that has booted needs a moment for its pods. */
const AFTERMATH_MS = 15_000;
const SLOW_BYTES_PER_SECOND = 40_000;

export interface Stage {
  lab: Lab;
  referee: Referee;
  gitOps: GitOps;
  proxy: ProxiedApi;
  isOpenShift: boolean;
}

/** A text that it gives says what it did. */
type Perform = (...hosts: [LabHost, LabHost, ...LabHost[]]) => unknown;

/** Two of a process. Each kill takes the older, and starts another in its place. */
async function pairOf(start: () => Promise<Child>) {
  const pair = await Promise.all([start(), start()]);
  return async () => {
    const target = pair.shift();
    await target?.kill();
    pair.push(await start());
    return target?.name;
  };
}

function hostActions({ lab, referee }: Stage) {
  const excuses = new Map<LabHost, () => void>();
  const takeDown = (host: LabHost, boots: number) => {
    excuses.set(host, referee.excuse(host));
    referee.allowBoots(host, boots);
  };
  const forgiveSoon = (host: LabHost) => {
    const end = excuses.get(host);
    setTimeout(() => end?.(), AFTERMATH_MS).unref();
    return host.nodeName;
  };
  const on = (act: (host: LabHost) => unknown) => async (host: LabHost) => {
    await act(host);
    return host.nodeName;
  };
  const swap = (one: LabHost, other: LabHost) =>
    lab.swapAddresses(one, other).then(() => `${one.nodeName}, ${other.nodeName}`);
  return {
    'request-reboot': on((host) => referee.requestReboot(host)),
    'fill-disk': on((host) => host.fillDisk()),
    'free-disk': on((host) => host.freeDisk()),
    'slow-uploads': on((host) => host.limitUploads(SLOW_BYTES_PER_SECOND)),
    'speed-uploads': on((host) => host.limitUploads(Infinity)),
    'lose-reply': on((host) => host.dropNextReply()),
    'cut-ssh': () => lab.hosts.forEach((host) => host.dropConnections()),
    'swap-addresses': swap,
    'swap-back': swap,
    'power-off': on((host) => {
      takeDown(host, 1);
      return host.powerOff();
    }),
    'power-on': (host: LabHost) => host.powerOn().then(() => forgiveSoon(host)),
    'windows-update': on((host) => {
      takeDown(host, 2);
      host.restartAgain(1, 2000);
      return host.reboot();
    }),
    'finish-update': forgiveSoon,
  };
}

/** These go for the slot's holder if there is one, since that is where they hurt. */
function runActions({ lab }: Stage) {
  const [leases, records] = [lab.kube.of(Leases, NAMESPACE), lab.kube.of(WindowsHosts, NAMESPACE)];
  const onRecord = (act: (name: string, workflowId?: string) => Promise<unknown>) => async (host: LabHost) => {
    const [holders, listed] = await Promise.all([slotHolders(lab), records.list()]);
    const all = listed.map(({ metadata, status }) => ({ ...(status as HostStatus | undefined), name: metadata.name }));
    const target = all.find(({ name }) => holders.includes(name)) ?? all.find((one) => one.nodeName === host.nodeName);
    if (!target) return 'no such host';
    return (await act(target.name, target.workflow?.id)) === false ? 'no open run' : target.nodeName;
  };
  const workflow = async (id: string | undefined, ...args: string[]) =>
    id !== undefined && (await temporal(lab, 'workflow', ...args, '-w', id, '--reason', 'chaos')).code === 0;
  return {
    'delete-slots': () => leases.delete('casement-slots'),
    'delete-lock': onRecord((name) => leases.delete(`casement-claim-${name}`)),
    'delete-record': onRecord((name) => records.delete(name)),
    'reset-run': onRecord((_, id) => workflow(id, 'reset', '--type', 'LastWorkflowTask')),
    'terminate-run': onRecord((_, id) => workflow(id, 'terminate')),
    'terminate-mutex': () => workflow(`${CLUSTER}/mutex`, 'terminate'),
    'terminate-reconciler': () => workflow(`${CLUSTER}/reconcile`, 'terminate'),
  };
}

/** Starts two workers and two bridges, and gives what can be done to them and to everything else. */
export async function startActions(stage: Stage): Promise<Partial<Record<Action, Perform>>> {
  const { lab, gitOps, proxy } = stage;
  const [killWorker, killBridge] = await Promise.all([
    pairOf(() => lab.startWorker({ args: ['--no-bridge'], env: proxy.env })),
    pairOf(() => lab.startBridge({ env: proxy.env })),
  ]);
  return {
    ...hostActions(stage),
    ...runActions(stage),
    'kill-worker': killWorker,
    'kill-bridge': killBridge,
    'restart-temporal': () => lab.restartTemporal(),
    'replace-temporal': () => lab.replaceTemporal(),
    'restart-api-server': () => lab.restartApiServer(),
    'stall-watches': () => proxy.stallWatches(),
    'expire-watches': () => proxy.expireWatches(),
    'edit-list': (...hosts) => gitOps.list(hosts).then(() => hosts.map(({ nodeName }) => nodeName).join(', ')),
    'rename-entry': () => gitOps.rename(),
    'delete-fleet': () => gitOps.deleteFleet(),
    'restore-fleet': () => gitOps.restoreFleet(),
    'delete-release': () => gitOps.deleteRelease(),
    'restore-release': () => gitOps.restoreRelease(),
  };
}
