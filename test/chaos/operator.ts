// What an operator does to a cluster while Casement is at work, and the promises that this puts to the test.

import { tolerating } from '../../clients/kube/errors.js';
import { Leases, Nodes, PodDisruptionBudgets, Pods, WindowsHosts } from '../../clients/kube/resources.js';
import { follow } from '../../lab/judges/follow.js';
import { NAMESPACE } from '../../lab/names.js';
import type { HostStatus } from '../../model/api/host.js';
import type { Lease, Node } from '../../model/kubernetes/objects.js';
import { BudgetBlame } from '../support/blame.js';
import { budget, podSpec, slotHolders } from '../support/engine.js';
import { apply, casement, isServing, type Lab, type LabHost } from '../support/lab.js';
import type { Referee } from '../support/referee.js';
import type { Step } from './schedule.js';
import type { GitOps } from './git-ops.js';

/** A grant that had read the fleet before the pause may still be on its way. */
const GRANT_LAG_MS = 5000;
const MARKS = [
  { annotations: { 'casement.dev/host': null } },
  { annotations: { 'casement.dev/applied': null } },
  { labels: { 'windowsmachineconfig.openshift.io/upgrading': null } },
];

interface Stage {
  lab: Lab;
  referee: Referee;
  gitOps: GitOps;
}

async function statusOf(lab: Lab, name: string) {
  return (await lab.kube.of(WindowsHosts, NAMESPACE).get(name))?.status as HostStatus | undefined;
}

/** The host that holds the slot if there is one, since that is where it hurts. */
async function victimOf(lab: Lab, fallback?: LabHost): Promise<LabHost | undefined> {
  const [holder] = await slotHolders(lab);
  const nodeName = holder?.includes('/') ? undefined : holder && (await statusOf(lab, holder))?.nodeName;
  return lab.hosts.find((host) => host.nodeName === nodeName) ?? fallback;
}

/** While the rollout is paused, only a node that has failed its probation gets a slot. */
async function watchPauses({ lab, referee }: Stage) {
  const pause = { since: Infinity };
  let holders: string[] = [];
  const judge = async (name: string) => {
    const { operation } = (await statusOf(lab, name).catch(() => undefined)) ?? {};
    if (!operation) referee.report(`${name} got a slot while the rollout was paused`);
  };
  const observe = (leases: Lease[]) => {
    const text = leases.find(({ metadata }) => metadata.name === 'casement-slots')?.metadata.annotations;
    if (!text) return;
    const now: string[] = JSON.parse(text['casement.dev/holders'] ?? '{}').hosts ?? [];
    const fresh = now.filter((name) => !holders.includes(name) && !name.includes('/'));
    holders = now;
    if (Date.now() > pause.since + GRANT_LAG_MS) fresh.forEach((name) => void judge(name));
  };
  return { pause, follower: await follow(lab.kube.of(Leases, NAMESPACE), {}, { observe }) };
}

/** A Node goes only if its host was left out of the list on purpose at some time in that Node's life, or just before. */
function watchRemovals({ lab, referee, gitOps }: Stage, byoh: LabHost[]) {
  let before: Node[] = [];
  const observe = (nodes: Node[]) => {
    for (const { metadata } of before.filter((old) => !nodes.some((node) => node.metadata.uid === old.metadata.uid))) {
      const host = byoh.find(({ nodeName }) => nodeName === metadata.name);
      const wasUnlisted = host && (gitOps.unlistedAt.get(host) ?? 0) > Date.parse(metadata.creationTimestamp ?? '');
      if (host && gitOps.listed.includes(host) && !wasUnlisted)
        referee.report(`${metadata.name} was removed, though listed`);
    }
    before = nodes;
  };
  return follow(lab.kube.of(Nodes), {}, { observe });
}

/** A pod that is bound to the node past any cordon, under a budget that allows no eviction. */
function latePods({ lab, referee }: Stage) {
  let remove = () => Promise.resolve();
  const pods = lab.kube.of(Pods, 'default');
  return {
    'land-pod': async ({ atMs }: Step, fallback: LabHost) => {
      const [name, { nodeName }] = [`late-${atMs}`, (await victimOf(lab, fallback)) ?? fallback];
      const owner = { apiVersion: 'test.casement.dev/v1', kind: 'Owner', name, uid: name, controller: true };
      await apply(lab.kube, [budget(name, name)]);
      const blame = new BudgetBlame(1, () => true, referee.report);
      const follower = await follow(pods, { labelSelector: `app=${name}` }, blame);
      await pods.create({
        metadata: { name, labels: { app: name }, ownerReferences: [owner] },
        spec: podSpec({ nodeName }),
      });
      remove = async () => {
        await follower.stop();
        await pods.delete(name, { gracePeriodSeconds: 0 });
        await lab.kube.of(PodDisruptionBudgets, 'default').delete(name);
      };
      return nodeName;
    },
    'remove-pod': () => remove(),
  };
}

/** The command must not say that all is well while one and the same Node is out before it and after it. */
async function askStatus({ lab, referee }: Stage): Promise<string> {
  const outNow = async () =>
    (await lab.kube.of(Nodes).list({ labelSelector: 'kubernetes.io/os=windows' }))
      .filter((node) => !isServing(node))
      .map(({ metadata }) => metadata.name);
  const before = await outNow();
  const { stdout } = await casement(lab, 'status', '-o', 'json');
  const out = (await outNow()).filter((name) => before.includes(name));
  const reason = stdout && JSON.parse(stdout).rollout.reason;
  if (reason === 'Converged' && out.length > 0) referee.report(`the status was Converged while ${out.join()} was out`);
  return String(reason);
}

export async function operatorActions(stage: Stage) {
  const { lab, referee, gitOps } = stage;
  const nodes = lab.kube.of(Nodes);
  const { pause, follower } = await watchPauses(stage);
  const removals = await watchRemovals(stage, [...lab.hosts]);
  lab.signal.addEventListener('abort', () => void Promise.all([follower.stop(), removals.stop()]));
  const rollout = async (...args: string[]) => (await casement(lab, 'rollout', ...args)).code === 0;
  let endPause = () => Promise.resolve<unknown>(undefined);
  return {
    ...latePods(stage),
    'ask-status': () => askStatus(stage),
    uncordon: async () => {
      const host = await victimOf(lab);
      if (!host) return 'no node holds a slot';
      referee.uncordons(host);
      await tolerating([404], nodes.patch(host.nodeName, { spec: { unschedulable: null } }));
      return host.nodeName;
    },
    'delete-mark': async ({ atMs }: Step, fallback: LabHost) => {
      const [{ nodeName }, metadata] = [
        (await victimOf(lab, fallback)) ?? fallback,
        MARKS[(atMs / 1000) % MARKS.length],
      ];
      await tolerating([404], nodes.patch(nodeName, { metadata }));
      return `${nodeName} ${JSON.stringify(metadata)}`;
    },
    'mistype-entry': (_: Step, host: LabHost) => gitOps.mistype(host).then(() => host.nodeName),
    'correct-entry': () => gitOps.mistype(),
    'delete-list': () => gitOps.deleteList(),
    'restore-list': () => gitOps.restoreList(),
    'spoil-key': () => gitOps.saveKey('not a key'),
    'restore-key': () => gitOps.saveKey(),
    pause: async () => {
      if (!(await rollout('pause'))) return 'refused';
      pause.since = Date.now();
      // The fleet may be deleted when the pause is to end.
      endPause = async () => (await rollout('resume')) || setTimeout(() => void endPause(), 2000).unref();
      return 'paused';
    },
    resume: () => {
      pause.since = Infinity;
      return endPause();
    },
    'close-windows': () => gitOps.edit({ rollout: { windows: [{ schedule: '0 0 29 2 *', duration: '1m' }] } }),
    'open-windows': () => gitOps.edit({ rollout: { windows: null } }),
    'ask-for-canaries': () => gitOps.edit({ rollout: { canary: { soak: '2s', approval: true } } }),
    'approve-canaries': async () => {
      await rollout('approve');
      await gitOps.edit({ rollout: { canary: { approval: false } } });
    },
  };
}
