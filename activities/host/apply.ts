// The activities that change what a machine runs.

import { ServiceAccounts } from '../../clients/kube/resources.js';
import type { Applied } from '../../clients/windows/host.js';
import { displayName } from '../../model/api/host.js';
import { switchingOperation } from '../../model/api/operation.js';
import { BOOTSTRAP_SERVICE_ACCOUNT } from '../../model/contract/names.js';
import { bootstrapKubeconfig } from '../../model/desired-state/components/kubelet.js';
import { liveChanges, planChanges } from '../../model/desired-state/plan.js';
import { resourceKey, type TargetSummary } from '../../model/desired-state/resources.js';
import { readTokenId } from '../../model/kubernetes/csr.js';
import { CasementError } from '../../model/util/errors.js';
import { onDrainedHost } from '../drain/disruption.js';
import { withHostLock, type LockedHost } from '../locking/host-lock.js';
import { assertStillAdvancing } from '../rollout/withdrawn.js';
import type { Engine } from '../common/engine.js';
import { readStoredTarget } from './payloads.js';

/** Requests a token with the shortest lifetime that Kubernetes allows. */
const TOKEN_REQUEST = {
  apiVersion: 'authentication.k8s.io/v1',
  kind: 'TokenRequest',
  spec: { expirationSeconds: 600 },
};

const OVERLAY_VERBS: Partial<Record<string, string>> = {
  service: 'start',
  overlayNetwork: 'set',
  metadataRoute: 'set',
};

/** Returns the restart's times, which let verification tell a new Ready condition from one before the change. */
function restartTimes({ starts, containersEndedAt }: Applied) {
  return { containersEndedAt, kubeletStartedAt: starts.find(({ name }) => name === 'kubelet')?.at };
}

async function issueBootstrapKubeconfig({ cluster, host }: LockedHost): Promise<string> {
  const { facts } = await cluster.settings.desiredConfig();
  const accounts = cluster.kube.of(ServiceAccounts, cluster.namespace);
  const reply = await accounts.post<{ status: { token: string } }>(BOOTSTRAP_SERVICE_ACCOUNT, 'token', TOKEN_REQUEST);
  await cluster.hosts.updateStatus(host.name, {
    operation: { type: 'Joining' },
    target: undefined,
    uncleaned: undefined,
    bootstrapTokenIds: [readTokenId(reply.status.token)],
  });
  return bootstrapKubeconfig(facts, reply.status.token);
}

export const hostActivities = (engine: Engine) => ({
  /** Applies those of the named changes that still need no drain. */
  applyLiveChanges: withHostLock(engine, ({ cluster, host, connect }, summary: TargetSummary, changes: string[]) =>
    connect(async (windows) => {
      const target = await readStoredTarget(windows, summary, host);
      const live = liveChanges(planChanges(target, await windows.inspectResources(target.resources)));
      const allowed = changes.filter((id) => live.some((change) => change.id === id));
      // From here on other hosts wait for this one, even if the change cuts its connection.
      if (target.fingerprint !== host.status.target)
        await cluster.hosts.updateStatus(host.name, { tryingTarget: target.fingerprint });
      return restartTimes(await windows.applyLive(target, allowed));
    }),
  ),

  /** Starts the kubelet. The bootstrap token goes from the API server straight to the host; only its ID is kept. */
  bootstrapNode: withHostLock(engine, (locked, summary: TargetSummary) =>
    onDrainedHost(locked, async (windows) => {
      const target = await readStoredTarget(windows, summary, locked.host);
      return restartTimes(await windows.bootstrap(target, await issueBootstrapKubeconfig(locked)));
    }),
  ),

  /** Starts the hybrid overlay. Creating its network cuts the connection, and the retry finds that it exists. */
  startOverlay: withHostLock(engine, async ({ host, connect }, summary: TargetSummary) => {
    if (host.status.operation?.type !== 'Joining')
      throw new CasementError('NotJoined', `${displayName(host)} is not joining. "casement provision" starts over.`);
    await connect(async (windows) => {
      const target = await readStoredTarget(windows, summary, host);
      const changes = target.resources.flatMap((one) => {
        const verb = OVERLAY_VERBS[one.kind];
        return verb ? `${verb} ${resourceKey(one)}` : [];
      });
      await windows.applyLive(target, changes);
    });
  }),

  /** Discards the bootstrap token. It is useless once its ID is forgotten, so an unreachable host is no error. */
  discardToken: withHostLock(engine, async ({ cluster, host, connect }) => {
    await cluster.hosts.updateStatus(host.name, { bootstrapTokenIds: undefined });
    await connect((windows) => windows.discardBootstrap()).catch(() => undefined);
  }),

  /** Switches a drained host to a staged target, and restarts the services that this affects. */
  switchHost: withHostLock(engine, (locked, summary: TargetSummary) =>
    onDrainedHost(locked, async (windows) => {
      const { cluster, host } = locked;
      const target = await readStoredTarget(windows, summary, host);
      await assertStillAdvancing(engine, locked, target.fingerprint);
      // This is recorded only once connected, because a host that was never reached can return to service unchanged.
      await cluster.hosts.updateStatus(host.name, (now) => ({
        operation: switchingOperation(now, target.fingerprint),
      }));
      return restartTimes(await windows.apply(target));
    }),
  ),
});
