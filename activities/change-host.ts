// The activities that change a machine.

import { setTimeout as sleep } from 'node:timers/promises';
import { ServiceAccounts } from '../clients/kube/resources.js';
import { mayBeRestarting, type Payload, type WindowsHost } from '../clients/windows/host.js';
import { tokenIdOf } from '../model/csr.js';
import { filesOf, fleetTarget, knownHash, targetOf, type DesiredFile } from '../model/desired.js';
import { hasReason } from '../model/errors.js';
import type { Halt } from '../model/fleet.js';
import type { HostRecord } from '../model/host.js';
import { readyCondition } from '../model/kube-objects.js';
import { bootstrapKubeconfig } from '../model/kubelet.js';
import { BOOTSTRAP_SERVICE_ACCOUNT } from '../model/names.js';
import { costOf, liveChanges, planChanges, type Change, type Cost } from '../model/plan.js';
import type { Permit } from '../model/progress.js';
import type { Target } from '../model/resources.js';
import { desiredOf } from '../model/situation.js';
import { onHost } from './connect.js';
import type { Engine } from './engine.js';
import { assertPermitted } from './service.js';
import { cancellation, claimed, SLICE_MS } from './wrap.js';

/** The shortest life that Kubernetes gives a token. */
const TOKEN_SECONDS = 600;
const REBOOT_POLL_MS = 500;

export interface Plan {
  target: Target;
  fleetTarget: string;
  changes: Change[];
  cost?: Cost;
  /** The changes that need not wait for a drain. */
  live: Change[];
  /** An earlier run left the node in mid-change. */
  unverified: boolean;
}

export function hostActivities(engine: Engine) {
  const { cluster, artifacts } = engine;
  const on = <T>(host: HostRecord, work: (windows: WindowsHost) => Promise<T>) =>
    onHost(cluster, host, cancellation(), work);

  /** An artifact that is new to the host is fetched and checked now, before the host is touched. */
  async function payloadOf(file: DesiredFile, committed: Target | null): Promise<Payload> {
    const { name, content, source } = file;
    if ('text' in content) return { name, sha256: source, content: () => Promise.resolve(Buffer.from(content.text)) };
    const fetch = () => artifacts.ensure(content.artifact, { signal: cancellation() });
    const hadIt = committed?.resources.some((resource) => resource.kind === 'file' && resource.source === source);
    const sha256 = (hadIt ? knownHash(file, committed) : undefined) ?? (await fetch()).sha256;
    return { name, sha256, content: async () => ({ localPath: (await fetch()).path }) };
  }

  /** Gives the Node's last heartbeat if the work restarts its kubelet, so that an old "Ready" is not taken for new. */
  async function restarting(host: HostRecord, work: (windows: WindowsHost) => Promise<string[]>) {
    const node = await cluster.nodes.of(host);
    const started = await on(host, work);
    return {
      staleHeartbeat: node && started.includes('kubelet') ? readyCondition(node)?.lastHeartbeatTime : undefined,
    };
  }

  /** Called once connected: a host that was never reached is as it was, and may go back into service. */
  const markUnverified = (host: HostRecord) => cluster.hosts.updateStatus(host.name, { unverified: true });

  async function issueBootstrapKubeconfig(host: HostRecord): Promise<string> {
    const { facts } = await cluster.settings.goal();
    const request = {
      apiVersion: 'authentication.k8s.io/v1',
      kind: 'TokenRequest',
      spec: { expirationSeconds: TOKEN_SECONDS },
    };
    const accounts = cluster.kube.of(ServiceAccounts, cluster.namespace);
    const { status } = await accounts.post<{ status: { token: string } }>(BOOTSTRAP_SERVICE_ACCOUNT, 'token', request);
    await cluster.hosts.updateStatus(host.name, { unverified: true, bootstrapTokenIds: [tokenIdOf(status.token)] });
    return bootstrapKubeconfig(facts, status.token);
  }

  return {
    /** Puts the desired state's files on the host, verified, beside those in use, and plans the switch. */
    stageFiles: claimed(engine, async ({ host }, committed: Target | null): Promise<Plan> => {
      const goal = await cluster.settings.goal();
      const desired = desiredOf(goal, host);
      const payloads = await Promise.all(filesOf(desired).map((file) => payloadOf(file, committed)));
      const target = targetOf(desired, (file) => payloads.find(({ name }) => name === file.name)?.sha256 ?? '');
      const changes = planChanges(target, await on(host, (windows) => windows.stage(target, payloads)));
      const unverified = host.status.unverified ?? false;
      const live = liveChanges(changes);
      return {
        target,
        fleetTarget: fleetTarget(goal.facts, goal.release),
        changes,
        cost: costOf(changes),
        live,
        unverified,
      };
    }),

    applyLiveChanges: claimed(engine, ({ host }, target: Target, changes: string[]) =>
      restarting(host, (windows) => windows.apply(target, changes)),
    ),

    enableFeatures: claimed(engine, ({ host }, features: string[]) =>
      on(host, (windows) => windows.enableFeatures(features)),
    ),

    requestReboot: claimed(engine, async (work, permit: Permit, bootTime: string) => {
      await assertPermitted(engine, work, permit);
      await on(work.host, async (windows) => {
        await markUnverified(work.host);
        await windows.requestReboot(bootTime);
      }).catch((error: unknown) => {
        // The restart itself may have cut the reply off. If it was not that, the wait for it asks again.
        if (!hasReason(error, 'ConnectionLost', 'NoReply', 'HostUnreachable')) throw error;
      });
    }),

    /** Only a new boot time proves a restart: sshd answers for a while before one, and a quick one is never seen down. */
    awaitReboot: claimed(engine, async ({ host }, bootTime: string): Promise<'restarted' | 'down' | 'up'> => {
      for (const end = Date.now() + SLICE_MS; ; await sleep(REBOOT_POLL_MS, undefined, { signal: cancellation() })) {
        const facts = await on(host, (windows) => windows.facts()).catch((error: unknown) => {
          if (!mayBeRestarting(error)) throw error;
        });
        if (facts && facts.bootTime !== bootTime) return 'restarted';
        if (Date.now() >= end) return facts ? 'up' : 'down';
      }
    }),

    /** The token goes from the API server straight to the host. Only its ID is kept. */
    bootstrapNode: claimed(engine, async (work, permit: Permit, target: Target) => {
      await assertPermitted(engine, work, permit);
      return restarting(work.host, async (windows) =>
        windows.bootstrap(target, await issueBootstrapKubeconfig(work.host)),
      );
    }),

    /** Once its ID is forgotten the token is worth nothing, so a host that cannot be reached fails nothing here. */
    discardToken: claimed(engine, async ({ host }) => {
      await cluster.hosts.updateStatus(host.name, { bootstrapTokenIds: undefined });
      await on(host, (windows) => windows.discardBootstrap()).catch(() => undefined);
    }),

    switchHost: claimed(engine, async (work, permit: Permit, target: Target) => {
      await assertPermitted(engine, work, permit);
      return restarting(work.host, async (windows) => {
        await markUnverified(work.host);
        return windows.apply(target);
      });
    }),

    /** Records a verified state: on the host, as the way back, and then in the cluster. */
    commitHost: claimed(engine, async ({ host }, target: Target) => {
      await on(host, (windows) => windows.commit(target));
      const verified = { target: target.fingerprint, release: target.release };
      await cluster.hosts.updateStatus(host.name, { ...verified, unverified: undefined, bootstrapTokenIds: undefined });
    }),

    haltRollout: claimed(engine, (_, halt: Halt) =>
      cluster.settings.updateFleetStatus((status) => ({ ...status, halt })),
    ),

    liftHalt: claimed(engine, (_, target: string) =>
      cluster.settings.updateFleetStatus((status) =>
        status.halt?.target === target ? { ...status, halt: undefined } : status,
      ),
    ),

    cleanHost: claimed(engine, async (work, permit: Permit) => {
      await assertPermitted(engine, work, permit);
      await on(work.host, async (windows) => {
        await cluster.hosts.updateStatus(work.host.name, { unverified: true, target: undefined });
        await windows.removeFilesAndNetworks();
      });
    }),

    /** The pin and the ID go with the Node, so that the address is free for another machine. */
    deleteNode: claimed(engine, async ({ host }) => {
      await cluster.nodes.delete(host);
      await cluster.hosts.updateSpec(host.name, { id: undefined, hostKey: undefined, repinned: undefined });
      await cluster.hosts.updateStatus(host.name, ({ status }) => {
        const { phase, reason, message, since, workflow, nodeName } = status;
        const cleared = Object.fromEntries(Object.keys(status).map((field) => [field, undefined]));
        return { ...cleared, phase, reason, message, since, workflow, nodeName };
      });
    }),
  };
}
