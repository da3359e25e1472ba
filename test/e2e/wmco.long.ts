import assert from 'node:assert/strict';
import { Nodes } from '../../clients/kube/resources.js';
import { createAuthority } from '../../lab/util/pki.js';
import {
  driveContents,
  eventsOf,
  fleetStatus,
  hostAt,
  MINUTES,
  nodeOf,
  onDrive,
  runPod,
  serviceOn,
  succeed,
  untilFleetSays,
  untilGone,
  untilIdle,
  untilReason,
} from '../support/engine.js';
import {
  casement,
  eventually,
  judge,
  leftovers,
  listHosts,
  patchFleet,
  RELEASES,
  useLab,
  workerWrites,
  type LabHost,
} from '../support/lab.js';
import * as openshift from '../support/openshift.js';
import { WICD, WMCO_PATHS } from '../support/openshift.js';
import { joinMachines, overlayNetworks, untilOverlayServes } from '../support/overlay.js';

const IMAGE = { containersInstalled: true };
const STALE_MIRROR = 'C:\\k\\containerd\\registries\\gone.invalid\\hosts.toml';
const pidsOf = ({ machine }: LabHost) =>
  machine.processes().flatMap(({ path, pid }) => (/shim|kube|containerd|overlay/.test(path) ? pid : []));

describe('taking over from WMCO on Nutanix', function () {
  this.timeout(4 * MINUTES);
  const lab = useLab({
    distribution: 'openshift',
    platform: 'nutanix',
    hosts: [{ ...IMAGE, username: 'owner' }],
    engine: false,
  });
  const proxy = { httpProxy: 'http://user:password@proxy.invalid:3128', noProxy: '127.0.0.1' };
  const byoh = () => hostAt(lab, 0);
  const both = () => [byoh(), hostAt(lab, 1)];

  const entries = () => [entry, hostAt(lab, 1)];
  let entry;

  before("make WMCO's nodes", async () => {
    const trustedCa = (await createAuthority('corporate proxy')).cert;
    await openshift.setClusterProxy(lab, { ...proxy, trustedCa });
    await openshift.writeWmcoUserData(lab);
    const set = await openshift.createMachineSet(lab, { profile: IMAGE });
    const [{ host }] = await openshift.untilProvisioned(lab, set, 1);
    await Promise.all([
      openshift.leaveAsWmco(lab, byoh(), { proxy, trustedCa }),
      openshift.leaveAsWmco(lab, host, { proxy }),
    ]);
    byoh().machine.writeFile(STALE_MIRROR, 'server = "https://gone.invalid"');
    byoh().machine.writeFile(WMCO_PATHS.importedCerts, `# corporate proxy\n${trustedCa}`);
    // Its entry names it in a way that its Node does not.
    entry = { address: byoh().address.replace(/\d+$/, '100'), username: 'owner' };
    await byoh().listenOn(entry.address);
    await Promise.all([openshift.runWmco(lab), ...both().map((one) => runPod(lab, one, `web-${one.nodeName}`))]);
  });

  it('touches nothing while WMCO runs, says why, and offers a dry run', async () => {
    const since = Date.now();
    await lab.startWorker();
    await untilFleetSays(lab, /WMCO is running \(Deployment openshift-windows-machine-config-operator\//);
    const unlisted = await casement(lab, 'adopt', '--dry-run');
    assert.match(unlisted.stdout, new RegExp(`Add "${byoh().address}: username=owner"`));
    await listHosts(lab, [entry]);
    await untilReason(lab, entry, 'WmcoRunning');
    const { code, stdout } = await casement(lab, 'adopt', '-o', 'json');
    assert.deepEqual([code, JSON.parse(stdout).nodes.map(({ outcome }) => outcome)], [1, ['adoptable', 'adoptable']]);
    assert.deepEqual(
      workerWrites(lab).filter(
        ({ resource, name }) => !/^(windows|events)/.test(resource) && name !== 'casement-cluster',
      ),
      [],
    );
    assert.deepEqual(
      both().flatMap((host) => eventsOf(host, 'upload', since)),
      [],
    );
  });

  it("leaves WMCO's nodes alone until they are adopted", async () => {
    const since = Date.now();
    await openshift.stopWmco(lab, { uninstall: true });
    for (const host of entries()) await untilReason(lab, host, 'NotAdopted');
    assert.deepEqual(eventsOf(hostAt(lab, 1), 'exec', since), []);
    assert.ok(!Object.keys(driveContents(byoh())).some((name) => name.includes('casement')));
  });

  it('refuses a host whose key is not the one that WMCO pinned', async () => {
    const { nodeName } = hostAt(lab, 1);
    const pin = `${openshift.WMCO_PREFIX}/ssh-host-key`;
    const pinOf = async (host: LabHost) => (await nodeOf(lab, host)).metadata.annotations?.[pin];
    const setPin = (value) => lab.kube.of(Nodes).patch(nodeName, { metadata: { annotations: { [pin]: value } } });
    const own = await pinOf(hostAt(lab, 1));
    await setPin(await pinOf(byoh()));
    assert.match((await casement(lab, 'adopt', nodeName)).stdout, /^✗ .*not the one that WMCO pinned/);
    await setPin(own);
  });

  it('adopts them with no restart of a pod, and pauses the rollout with a plan of what differs', async () => {
    const [watch, pids] = [await judge(lab), both().map(pidsOf)];
    const isHalfAdopted = () => onDrive(byoh(), 'C:\\k\\hns.psm1');
    byoh().dropNextReply(isHalfAdopted);
    const { nodes } = await succeed(lab, 'adopt');
    assert.deepEqual(
      nodes.map(({ outcome }) => outcome),
      ['adopted', 'adopted'],
    );
    for (const host of entries()) await untilReason(lab, host, 'RolloutPaused');
    assert.deepEqual([onDrive(byoh(), STALE_MIRROR), (await fleetStatus(lab)).warnings], [false, undefined]);
    assert.deepEqual([both().map(pidsOf), watch.verdict().outages], [pids, []]);
    for (const host of both()) assert.deepEqual([serviceOn(host, WICD), host.tasks().length], [undefined, 1]);
    assert.equal(byoh().machineVariables().HTTP_PROXY, proxy.httpProxy);
    const plan = JSON.parse((await casement(lab, 'plan', '-o', 'json')).stdout);
    assert.deepEqual(
      plan.hosts.map(({ cost }) => cost),
      ['drain', 'drain'],
    );
    assert.deepEqual((await succeed(lab, 'adopt')).nodes, []);
  });

  it('brings an adopted node back after a boot, now that WICD is gone', async () => {
    await byoh().reboot();
    await untilOverlayServes(lab, [byoh()]);
  });

  it("returns a node to WMCO's state when the first rollout fails", async () => {
    const watch = await judge(lab);
    await patchFleet(lab, { release: RELEASES.broken.name });
    await casement(lab, 'rollout', 'resume');
    await eventually('the rollout halts', async () => (await fleetStatus(lab)).halt);
    await untilIdle(lab);
    await untilOverlayServes(lab, both(), RELEASES.current.kubernetes);
    assert.equal(watch.verdict().outages.length, 1);
    for (const host of both()) assert.equal(host.machineVariables().HTTP_PROXY, proxy.httpProxy);
  });

  it("makes them Casement's own in a rollout, beside a new Machine", async () => {
    const watch = await judge(lab);
    await patchFleet(lab, { release: RELEASES.next.name });
    await untilOverlayServes(lab, both(), RELEASES.next.kubernetes);
    const [added] = await joinMachines(lab, { name: 'added', profile: IMAGE });
    assert.equal(added.machine.hostname, added.nodeName);
    assert.deepEqual(watch.verdict().breaches, []);
    assert.ok(!onDrive(byoh(), WMCO_PATHS.wicd) && !onDrive(byoh(), WMCO_PATHS.wicdKubeconfig));
    await succeed(lab, 'plan');
  });

  it('removes all that WMCO had put on a host, which is the way back too', async () => {
    await listHosts(lab, []);
    await untilGone(lab, { ...entry, nodeName: byoh().nodeName });
    assert.deepEqual([leftovers(byoh()), overlayNetworks(byoh())], [[], []]);
    assert.equal(byoh().machineVariables().HTTP_PROXY, undefined);
    assert.ok(
      !byoh()
        .roots()
        .some(({ subject }) => subject.includes('corporate proxy')),
    );
  });
});
