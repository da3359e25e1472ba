// The activities that change what a machine runs.

import { ServiceAccounts } from '../../clients/kube/resources.js';
import type { Applied, ServingHost } from '../../clients/windows/host.js';
import { displayName, type HostRecord } from '../../model/api/host.js';
import { switchingOperation } from '../../model/api/operation.js';
import { BOOTSTRAP_SERVICE_ACCOUNT } from '../../model/contract/names.js';
import type { DisruptionGrant } from '../../model/contract/progress.js';
import { bootstrapKubeconfig } from '../../model/desired-state/components/kubelet.js';
import { liveChanges, planChanges } from '../../model/desired-state/plan.js';
import { resourceKey, type TargetSummary } from '../../model/desired-state/resources.js';
import { readTokenId } from '../../model/kubernetes/csr.js';
import { CasementError } from '../../model/util/errors.js';
import { onDrainedHost } from '../drain/disruption.js';
import { withHostLock } from '../locking/host-lock.js';
import { assertStillAdvancing } from '../rollout/withdrawn.js';
import { cancellation } from '../common/activity.js';
import type { Engine } from '../common/engine.js';
import { onHost } from './connect.js';
import { readStoredTarget } from './stored-target.js';

/** Requests a token with the shortest lifetime that Kubernetes allows. */
const TOKEN_REQUEST = {
  apiVersion: 'authentication.k8s.io/v1',
  kind: 'TokenRequest',
  spec: { expirationSeconds: 600 },
};

const OVERLAY_VERBS: Record<string, string | undefined> = {
  service: 'start',
  overlayNetwork: 'set',
  metadataRoute: 'set',
};

/** Returns the restart's times, which let verification tell a new Ready condition from one before the change. */
function restartTimes({ starts, containersEndedAt }: Applied) {
  return { containersEndedAt, kubeletStartedAt: starts.find(({ name }) => name === 'kubelet')?.at };
}

export function hostActivities(engine: Engine) {
  const { cluster } = engine;
  const on = <T>(host: HostRecord, work: (windows: ServingHost) => Promise<T>) =>
    onHost(cluster, host, cancellation(), work);

  async function issueBootstrapKubeconfig(host: HostRecord): Promise<string> {
    const { facts } = await cluster.settings.desiredConfig();
    const accounts = cluster.kube.of(ServiceAccounts, cluster.namespace);
    const { status } = await accounts.post<{ status: { token: string } }>(
      BOOTSTRAP_SERVICE_ACCOUNT,
      'token',
      TOKEN_REQUEST,
    );
    const bootstrapTokenIds = [readTokenId(status.token)];
    await cluster.hosts.updateStatus(host.name, {
      operation: { type: 'Joining' },
      target: undefined,
      uncleaned: undefined,
      bootstrapTokenIds,
    });
    return bootstrapKubeconfig(facts, status.token);
  }

  return {
    /** Applies those of the named changes that still need no drain. */
    applyLiveChanges: withHostLock(engine, ({ host }, summary: TargetSummary, changes: string[]) =>
      on(host, async (windows) => {
        const target = await readStoredTarget(windows, summary, host);
        const live = liveChanges(planChanges(target, await windows.inspectResources(target.resources))).map(
          ({ id }) => id,
        );
        const allowed = changes.filter((id) => live.includes(id));
        // From here on other hosts wait for this one, even if the change cuts its connection.
        if (target.fingerprint !== host.status.target)
          await cluster.hosts.updateStatus(host.name, { tryingTarget: target.fingerprint });
        return restartTimes(await windows.applyLive(target, allowed));
      }),
    ),

    /** Starts the kubelet. The bootstrap token goes from the API server straight to the host; only its ID is kept. */
    bootstrapNode: withHostLock(engine, (work, permit: DisruptionGrant, summary: TargetSummary) =>
      onDrainedHost(engine, work, permit, async (windows) => {
        const target = await readStoredTarget(windows, summary, work.host);
        return restartTimes(await windows.bootstrap(target, await issueBootstrapKubeconfig(work.host)));
      }),
    ),

    /** Starts the hybrid overlay. Creating its network cuts the connection, and the retry finds that it exists. */
    startOverlay: withHostLock(engine, async ({ host }, summary: TargetSummary) => {
      if (host.status.operation?.type !== 'Joining') {
        throw new CasementError('NotJoined', `${displayName(host)} is not joining. "casement provision" starts over.`);
      }
      await on(host, async (windows) => {
        const target = await readStoredTarget(windows, summary, host);
        const changes = target.resources.flatMap((one) => {
          const verb = OVERLAY_VERBS[one.kind];
          return verb ? `${verb} ${resourceKey(one)}` : [];
        });
        await windows.applyLive(target, changes);
      });
    }),

    /** Discards the bootstrap token. It is useless once its ID is forgotten, so an unreachable host is no error. */
    discardToken: withHostLock(engine, async ({ host }) => {
      await cluster.hosts.updateStatus(host.name, { bootstrapTokenIds: undefined });
      await on(host, (windows) => windows.discardBootstrap()).catch(() => undefined);
    }),

    /** Switches a drained host to a staged target, and restarts the services that this affects. */
    switchHost: withHostLock(engine, (work, permit: DisruptionGrant, summary: TargetSummary) =>
      onDrainedHost(engine, work, permit, async (windows) => {
        const target = await readStoredTarget(windows, summary, work.host);
        await assertStillAdvancing(engine, work, target.fingerprint);
        // This is recorded only once connected, because a host that was never reached can return to service unchanged.
        await cluster.hosts.updateStatus(work.host.name, (host) => ({
          operation: switchingOperation(host, target.fingerprint),
        }));
        return restartTimes(await windows.apply(target));
      }),
    ),
  };
}
