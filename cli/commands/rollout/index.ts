// The commands that show and control the rollout. None writes to the fleet's spec, because a GitOps tool would revert it.

import { Command } from 'commander';
import type { Cluster } from '../../../clients/cluster/cluster.js';
import type { Halt } from '../../../model/api/fleet.js';
import { displayName, findHost, requireHost, selectHosts } from '../../../model/api/host.js';
import { newestVersions } from '../../../model/api/versions.js';
import { parsePoolHolder, poolHolder } from '../../../model/contract/pools.js';
import { rebootRequestPatch } from '../../../model/kubernetes/node.js';
import { isOutOfService } from '../../../model/reconcile/host-state.js';
import { isPastCanaries } from '../../../model/rollout/canaries.js';
import { currentHalt } from '../../../model/rollout/halt.js';
import { currentRollout, rolloutMembers } from '../../../model/rollout/rollout.js';
import { rolloutState } from '../../../model/status/status.js';
import { CasementError } from '../../../model/util/errors.js';
import { count, listSome } from '../../../model/util/text.js';
import { usingCluster, withCluster, type ClusterFlags } from '../../common/options.js';
import { print } from '../../common/output.js';
import { rolloutStatusCommand } from './status.js';

const SEE_HOLDERS = 'Run "casement rollout status" to see who holds one.';
const ARGUMENTS: Record<string, string> = {
  '[release]': 'approve only if the fleet still wants this release or target',
  '[host]': 'retry only this host',
  '<host>': "a node name or an address; or a pool, or the pool's machine",
};

async function setPaused({ settings }: Cluster, paused: true | undefined): Promise<string> {
  const { spec } = await settings.fleet();
  await settings.updateFleetStatus((status) => ({ ...status, paused }));
  if (paused) return 'Paused. A node that is already out of service is finished first';
  if (!spec.rollout.paused) return 'Resumed';
  throw new CasementError('StillPaused', 'The WindowsFleet has spec.rollout.paused set. Unset it there to resume.');
}

async function approve(cluster: Cluster, expected?: string): Promise<string> {
  const [desired, snapshot] = await Promise.all([cluster.settings.desiredConfig(), cluster.snapshot()]);
  const { target, release, soakingSince } = currentRollout(desired);
  if (expected !== undefined && ![target, release].includes(expected)) {
    const fault = `The fleet now wants ${release} (target ${target}), not ${expected}.`;
    throw new CasementError('OtherTarget', `${fault} Run "casement rollout status" to see what it waits for.`);
  }
  const { reason, message } = rolloutState(desired, snapshot);
  const isDowngrade = reason === 'DowngradeNeedsConsent';
  const areCanariesHealthy = !isPastCanaries(desired) && !!soakingSince;
  const asksApproval = desired.fleet.spec.rollout.canary?.approval && areCanariesHealthy && !currentHalt(desired);
  if (!isDowngrade && !asksApproval) throw new CasementError('NothingToApprove', `Nothing awaits approval. ${message}`);
  const consent = isDowngrade
    ? { downgradeFrom: newestVersions(snapshot.hosts.map(({ status }) => status)) }
    : { approved: true };
  await cluster.settings.updateFleetStatus((status) => ({
    ...status,
    rollout: { ...currentRollout(desired, status), ...consent },
  }));
  return isDowngrade ? `The downgrade to ${release} may go ahead` : `${release} may go on past its canaries`;
}

async function retry({ hosts: records, settings }: Cluster, only?: string): Promise<string> {
  const hosts = selectHosts(await records.list(), only);
  const failed = hosts.filter(({ status }) => status.lastFailure);
  const { halt, settingsHalt } = (await settings.fleet()).status;
  const lifts = (one?: Halt) => !!one && (only === undefined || hosts.some((host) => displayName(host) === one.host));
  const lifted = { ...(lifts(halt) && { halt: undefined }), ...(lifts(settingsHalt) && { settingsHalt: undefined }) };
  const liftsHalt = Object.keys(lifted).length > 0;
  if (liftsHalt) await settings.updateFleetStatus((status) => ({ ...status, ...lifted }));
  for (const { name } of failed) await records.updateStatus(name, { lastFailure: undefined });
  const again = failed.length > 0 ? `Trying again: ${listSome(failed.map(displayName), 8)}` : 'No host has failed';
  return liftsHalt ? `The halt is lifted. ${again}` : again;
}

/** Requests a reboot of every node. The request is a Node annotation, so it outlives this command and Temporal. */
async function rebootAll(cluster: Cluster): Promise<string> {
  const members = rolloutMembers(await cluster.snapshot());
  for (const host of members) await cluster.nodes.change(host, (node) => rebootRequestPatch(node, true));
  return `${count(members.length, 'node')} will restart, within the rollout's limits`;
}

/** Releases a pool's slot. `text` is its name in "rollout status", or names the pool or its drained machine or node. */
async function releasePoolSlot(cluster: Cluster, text: string): Promise<string | undefined> {
  const pools = new (await import('../../../clients/pools/pools.js')).Pools(cluster);
  const refs = (await cluster.slots.holders()).flatMap((holder) => parsePoolHolder(holder) ?? []);
  const holders = await Promise.all(refs.map(async (ref) => ({ ref, record: await pools.records.find(ref) })));
  const { ref, record } =
    holders.find((one) => {
      const { machineToDelete } = one.record?.disruption ?? {};
      return [poolHolder(one.ref), one.ref.pool, machineToDelete?.name, machineToDelete?.node?.name].includes(text);
    }) ?? {};
  if (!ref && parsePoolHolder(text)) throw new CasementError('NoSlot', `${text} holds no slot. ${SEE_HOLDERS}`);
  if (!ref) return undefined;
  if (record?.run?.ownsOperation) {
    const remedy = `First stop it with "casement pool cancel ${ref.pool}".`;
    throw new CasementError('SlotInUse', `${record.run.workflowId} is at work on ${ref.pool}. ${remedy}`);
  }
  await pools.releaseSlot(ref);
  return `${ref.pool} no longer counts against the limit, although it may be a machine short`;
}

async function releaseSlot(cluster: Cluster, text = ''): Promise<string> {
  const hosts = await cluster.hosts.list();
  const poolMessage = findHost(hosts, text) ? undefined : await releasePoolSlot(cluster, text);
  if (poolMessage) return poolMessage;
  const host = requireHost(hosts, text);
  const name = displayName(host);
  const { workflow } = host.status;
  if (workflow && !host.spec.held && !isOutOfService(host, await cluster.nodes.of(host))) {
    const remedy = 'Cancel that run, which frees any slot.';
    throw new CasementError('SlotInUse', `${workflow.id} is at work on ${name}. ${remedy}`);
  }
  if (!(await cluster.releaseSlot(host))) throw new CasementError('NoSlot', `${name} holds no slot. ${SEE_HOLDERS}`);
  return `${name} no longer counts against the limit. It stays cordoned until it is repaired`;
}

export function rolloutCommand(): Command {
  const rollout = new Command('rollout').description('show and control the rollout of a change to the fleet');

  function add(usage: string, description: string, work: (cluster: Cluster, argument?: string) => Promise<string>) {
    const [name, argument] = usage.split(' ');
    const command = withCluster(new Command(name).description(description)).action(async () => {
      print([`✔ ${await usingCluster(command.opts<ClusterFlags>(), (cluster) => work(cluster, command.args[0]))}`]);
    });
    rollout.addCommand(argument ? command.argument(argument, ARGUMENTS[argument]) : command);
  }

  rollout.addCommand(rolloutStatusCommand());
  add('pause', 'take no more nodes out of service', (cluster) => setPaused(cluster, true));
  add('resume', 'end a pause', (cluster) => setPaused(cluster, undefined));
  add('approve [release]', 'approve a downgrade, or let the rollout continue past its canaries', approve);
  add('retry [host]', 'clear a halt, and retry failed and cancelled hosts now', retry);
  add(
    'release-slot <host>',
    "let the rollout continue while a node or a pool's machine is still out of service",
    releaseSlot,
  );
  add('reboot', 'restart every node, within the limits of the rollout', rebootAll);
  return rollout;
}
