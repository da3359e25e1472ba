// The activities that change what a machine runs.

import { ServiceAccounts } from '../clients/kube/resources.js';
import type { Applied, ServingHost } from '../clients/windows/host.js';
import { tokenIdOf } from '../model/csr.js';
import type { Halt } from '../model/fleet.js';
import type { HostRecord } from '../model/host.js';
import { bootstrapKubeconfig } from '../model/kubelet.js';
import { BOOTSTRAP_SERVICE_ACCOUNT } from '../model/names.js';
import { switching } from '../model/operation.js';
import type { Permit } from '../model/progress.js';
import { keyOf, type Target } from '../model/resources.js';
import { onHost } from './connect.js';
import { onDrainedHost } from './disruption.js';
import type { Engine } from './engine.js';
import { cancellation, claimed } from './wrap.js';

/** The shortest life that Kubernetes gives a token. */
const TOKEN_REQUEST = {
  apiVersion: 'authentication.k8s.io/v1',
  kind: 'TokenRequest',
  spec: { expirationSeconds: 600 },
};

export function hostActivities(engine: Engine) {
  const { cluster } = engine;
  const on = <T>(host: HostRecord, work: (windows: ServingHost) => Promise<T>) =>
    onHost(cluster, host, cancellation(), work);

  /** Gives what verification needs so as not to take a "Ready" from before the work for a new one. */
  async function restarting(applied: Promise<Applied>) {
    const { starts, containersEndedAt } = await applied;
    return { containersEndedAt, kubeletStartedAt: starts.find(({ name }) => name === 'kubelet')?.at };
  }

  async function issueBootstrapKubeconfig(host: HostRecord): Promise<string> {
    const { facts } = await cluster.settings.goal();
    const accounts = cluster.kube.of(ServiceAccounts, cluster.namespace);
    const { status } = await accounts.post<{ status: { token: string } }>(
      BOOTSTRAP_SERVICE_ACCOUNT,
      'token',
      TOKEN_REQUEST,
    );
    const bootstrapTokenIds = [tokenIdOf(status.token)];
    await cluster.hosts.updateStatus(host.name, {
      operation: { type: 'Joining' },
      target: undefined,
      uncleaned: undefined,
      bootstrapTokenIds,
    });
    return bootstrapKubeconfig(facts, status.token);
  }

  return {
    applyLiveChanges: claimed(engine, ({ host }, target: Target, changes: string[]) =>
      restarting(on(host, (windows) => windows.applyLive(target, changes))),
    ),

    /** The token goes from the API server straight to the host. Only its ID is kept. */
    bootstrapNode: claimed(engine, (work, permit: Permit, target: Target) =>
      restarting(
        onDrainedHost(engine, work, permit, async (windows) =>
          windows.bootstrap(target, await issueBootstrapKubeconfig(work.host)),
        ),
      ),
    ),

    /** Making the network cuts the connection, and the next try finds it made. */
    startOverlay: claimed(engine, async ({ host }, target: Target) => {
      const verbs: Record<string, string | undefined> = {
        service: 'start',
        overlayNetwork: 'set',
        metadataRoute: 'set',
      };
      const changes = target.resources.flatMap((one) =>
        verbs[one.kind] ? `${verbs[one.kind] ?? ''} ${keyOf(one)}` : [],
      );
      await on(host, (windows) => windows.applyLive(target, changes));
    }),

    /** Once its ID is forgotten the token is worth nothing, so a host that cannot be reached fails nothing here. */
    discardToken: claimed(engine, async ({ host }) => {
      await cluster.hosts.updateStatus(host.name, { bootstrapTokenIds: undefined });
      await on(host, (windows) => windows.discardBootstrap()).catch(() => undefined);
    }),

    switchHost: claimed(engine, (work, permit: Permit, target: Target) =>
      restarting(
        onDrainedHost(engine, work, permit, async (windows) => {
          // Only once connected: a host that was never reached is as it was, and may go back into service.
          await cluster.hosts.updateStatus(work.host.name, (host) => ({
            operation: switching(host, target.fingerprint),
          }));
          return windows.apply(target);
        }),
      ),
    ),

    /** Records a verified state: on the host, as the way back, and then in the cluster. */
    commitHost: claimed(engine, async ({ host }, target: Target) => {
      await on(host, (windows) => windows.commit(target, { keepHold: host.spec.held }));
      const { fingerprint, release, kubernetesVersion, containerdVersion } = target;
      await cluster.hosts.updateStatus(host.name, {
        target: fingerprint,
        release,
        kubernetesVersion,
        containerdVersion,
        ...(target.settings && { settings: target.settings }),
        operation: undefined,
        bootstrapTokenIds: undefined,
      });
    }),

    /** A late failure on an earlier target must not lift the halt of the present one. */
    haltRollout: claimed(engine, async ({ host }, halt: Halt) => {
      await cluster.settings.updateFleetStatus((status) =>
        status.halt && status.halt.target === status.rollout?.target ? status : { ...status, halt },
      );
      // Second, since the reconciler clears a copy that the fleet does not have.
      await cluster.hosts.updateStatus(host.name, { halt });
    }),

    liftHalt: claimed(engine, async (_, target: string) => {
      await cluster.settings.updateFleetStatus((status) =>
        status.halt?.target === target ? { ...status, halt: undefined } : status,
      );
    }),
  };
}
