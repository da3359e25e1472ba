// Records runs that queue behind others:  npm run build && npx tsx test/replay/record-queue.ts

import { CLUSTER } from '../../lab/names.js';
import { hostWorkflowId } from '../../model/names.js';
import { eventsOf, untilReason } from '../support/engine.js';
import { eventually, listHosts, patchFleet, RELEASES, untilServing } from '../support/lab.js';
import { midSwitch, midUpload } from '../support/moments.js';
import { startByHand } from '../support/sdk.js';
import { record } from './recorder.js';

await record({ hosts: [1, 2].map(() => ({ containersInstalled: true })) }, async (lab, client, { keep, openRun }) => {
  const upgradeOf = ({ address }: { address: string }) => openRun(hostWorkflowId(CLUSTER, address, 'upgrade'));
  await listHosts(lab, lab.hosts);
  await untilServing(lab, lab.hosts);

  const paused = { release: RELEASES.next.name, rollout: { paused: true } };
  const [upload] = await Promise.all([midUpload(lab.hosts), patchFleet(lab, paused)]);
  const staging = await upgradeOf(upload.host);
  const drain = await startByHand(client, 'drain', upload.host.address, { ignorePause: true });
  await keep('upgrade-yielded-while-staging', staging, 'yielded');
  upload.goOn();
  await drain.result();
  await (await startByHand(client, 'uncordon', upload.host.address)).result();

  for (const host of lab.hosts) await untilReason(lab, host, 'RolloutPaused');
  const [first] = await Promise.all([midSwitch(lab.hosts), patchFleet(lab, { rollout: { paused: false } })]);
  const [second = first.host, since] = [lab.hosts.find((host) => host !== first.host), Date.now()];
  const next = await upgradeOf(second);
  await eventually('it plans again', () => eventsOf(second, 'exec', since).length > 1, 120_000);
  first.goOn();
  await keep('upgrade-planned-again-as-next', next, 'upgraded');
});
