import assert from 'node:assert/strict';
import { Pods, Secrets } from '../../clients/kube/resources.js';
import { namespace } from '../../lab/cluster/apply.js';
import { newSshKey } from '../../lab/host/ssh-key.js';
import { credentialProviderFor } from '../../lab/judges/observe.js';
import { isReady } from '../../model/kubernetes/objects.js';
import { costOf, FREE, putSecret } from '../support/costs.js';
import {
  eventsOf,
  fleetStatus,
  hostAt,
  MINUTES,
  nodeOf,
  recordOf,
  serviceOn,
  stopTimers,
  succeed,
  untilFleetSays,
  untilGone,
  untilIdle,
} from '../support/engine.js';
import { apply, eventually, listHosts, useLab, type LabHost } from '../support/lab.js';
import * as openshift from '../support/openshift.js';
import { joinMachines, overlayNetworks, untilOverlayServes, userDataOf } from '../support/overlay.js';

const IMAGE = { containersInstalled: true };
const LONG_NAME = 'windows-workers-with-quite-a-long-name-of-theirs';
const bare = (key: string) => key.trim().split(' ').slice(0, 2).join(' ');

describe('OpenShift on AWS', function () {
  this.timeout(4 * MINUTES);
  const lab = useLab({
    distribution: 'openshift',
    platform: 'aws',
    hosts: [],
    openshift: { bootstrapTokenSecret: true },
  });
  let host: LabHost;

  it('keeps the user data, wherever Machines look for it', async () => {
    const secrets = lab.kube.of(Secrets, openshift.MACHINE_NAMESPACE);
    const script = await eventually('there is user data', () => userDataOf(lab));
    assert.match(script, /^<powershell>\n.*<\/powershell>\n<persist>true<\/persist>\n$/s);
    await secrets.patch('windows-user-data', { data: { userData: 'ZWRpdGVk' } });
    await eventually('the edit is undone', async () => (await userDataOf(lab)) === script);
    await secrets.delete('windows-user-data');
    await apply(lab.kube, [namespace('openshift-cluster-api')]);
    for (const place of [openshift.MACHINE_NAMESPACE, 'openshift-cluster-api']) {
      await eventually(`it is in ${place}`, async () => (await userDataOf(lab, place)) === script);
    }
  });

  it("joins a Machine under its metadata's name, with ECR logins, and reports an old launch agent", async () => {
    [host] = await joinMachines(lab, { profile: { ...IMAGE, ec2LaunchVersion: '2.0.1643', failingDownloads: 1 } });
    assert.match(host.nodeName, /^ip-.*\.ec2\.internal$/);
    assert.match(
      credentialProviderFor(host, '123456789012.dkr.ecr.us-east-1.amazonaws.com/app') ?? '',
      /ecr-credential-provider\.exe$/,
    );
    assert.ok(host.machine.reachesMetadata());
    await untilFleetSays(lab, /EC2Launch is at 2\.0\.1643/);
  });

  it("follows a new rendering of the workers' Ignition", async () => {
    const provider = {
      name: 'ecr-credential-provider',
      apiVersion: 'credentialprovider.kubelet.k8s.io/v1',
      defaultCacheDuration: '1h',
      matchImages: ['*.ecr.invalid'],
    };
    const config = { apiVersion: 'kubelet.config.k8s.io/v1', kind: 'CredentialProviderConfig', providers: [provider] };
    const files = { [openshift.ECR_CONFIG_PATH]: JSON.stringify(config) };
    const render = () => openshift.renderWorkerConfig(lab, { platform: 'aws', files, encoding: 'gzip' });
    const { drained } = await costOf(lab, [host], render, () => credentialProviderFor(host, 'own.ecr.invalid/app'));
    assert.deepEqual(drained, [host.nodeName]);
  });

  it('restores the route to instance metadata after a restart, and after the networks are deleted', async () => {
    await succeed(lab, 'reboot', host.nodeName);
    await untilOverlayServes(lab, [host]);
    assert.ok(host.machine.reachesMetadata());
    await succeed(lab, 'deconfigure', host.nodeName);
    assert.deepEqual([overlayNetworks(host), host.machine.reachesMetadata()], [[], true]);
  });
});

describe('OpenShift on Azure', function () {
  this.timeout(4 * MINUTES);
  const lab = useLab({ distribution: 'openshift', platform: 'azure', hosts: [] });
  let host: LabHost;

  it("joins a Machine as capi, initialised by the node manager's pod", async () => {
    [host] = await joinMachines(lab, { profile: IMAGE });
    assert.equal((await recordOf(lab, host))?.spec.username, 'capi');
    assert.equal((await nodeOf(lab, host)).metadata.labels?.['topology.kubernetes.io/zone'], host.profile.cloud?.zone);
    assert.ok((await lab.kube.of(Pods, 'casement').list()).some(isReady));
    assert.equal(serviceOn(host, 'cloud-node-manager'), undefined);
  });

  it('forgets a deleted Machine without a word to its host', async () => {
    await stopTimers(lab);
    const since = Date.now();
    await openshift.scaleMachineSet(lab, 'winworker', 0);
    await untilGone(lab, host);
    await untilIdle(lab);
    assert.deepEqual([eventsOf(host, 'exec', since), await recordOf(lab, host)], [[], undefined]);
    assert.equal((await fleetStatus(lab)).reason, 'Converged');
  });
});

describe('OpenShift on GCP', function () {
  this.timeout(4 * MINUTES);
  const lab = useLab({ distribution: 'openshift', platform: 'gcp', hosts: [IMAGE] });
  const newKey = newSshKey();
  const keysOn = (host: LabHost) => host.authorizedKeys().map(bare);
  const byoh = () => hostAt(lab, 0);
  let ofMachine: LabHost;

  it('joins a Machine whose metadata name is too long for a Node, and a BYOH host', async () => {
    await listHosts(lab, [byoh()]);
    [ofMachine] = await joinMachines(lab, { name: LONG_NAME, profile: IMAGE });
    await untilOverlayServes(lab, [byoh()]);
    assert.match(ofMachine.nodeName, /^windows-workers-[a-z0-9-]+$/);
    assert.doesNotMatch(await userDataOf(lab), /<powershell>|<persist>/);
  });

  it('moves both to a new SSH key with no drain, and withdraws the old one from the Machine alone', async () => {
    const change = () => putSecret(lab, 'cloud-private-key', { 'private-key.pem': newKey.privateKey });
    const hasIt = (host: LabHost) => keysOn(host).includes(bare(newKey.publicKey));
    assert.deepEqual(await costOf(lab, [byoh(), ofMachine], change, hasIt), FREE);
    assert.deepEqual(keysOn(ofMachine), [bare(newKey.publicKey)]);
    assert.deepEqual(keysOn(byoh()), [lab.publicKey, newKey.publicKey].map(bare));
    await untilFleetSays(lab, new RegExp(`${byoh().nodeName}: It accepts the new SSH key, but also an old one`));
    assert.ok((await userDataOf(lab)).includes(bare(newKey.publicKey)));
  });

  it('withdraws the old key again once user data has put it back, and stops asking the owner who has done so', async () => {
    ofMachine.pauseTaskTimer();
    await ofMachine.runUserData(ofMachine.profile.userData ?? '');
    assert.ok(keysOn(ofMachine).includes(bare(lab.publicKey)));
    await ofMachine.runTasks();
    assert.deepEqual(keysOn(ofMachine), [bare(newKey.publicKey)]);

    byoh().setAuthorizedKeys([newKey.publicKey]);
    await succeed(lab, 'upgrade', byoh().nodeName);
    await eventually('the warning has gone', async () => !(await fleetStatus(lab)).warnings);
  });

  it('keeps the old key for as long as the Machine that was made with it', async () => {
    const kept = async () =>
      JSON.parse(openshift.decoded((await lab.kube.of(Secrets, 'casement').get('casement-ssh-keys'))?.data?.keys)).keys;
    assert.equal((await kept()).length, 2);
    await openshift.scaleMachineSet(lab, LONG_NAME, 0);
    await eventually('one key is left', async () => (await kept()).length === 1);
  });
});
