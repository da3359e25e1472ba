import assert from 'node:assert/strict';
import { parse, stringify } from 'yaml';
import { ConfigMaps } from '../../../clients/kube/resources.js';
import { credentialProviderFor, pauseImage, runningProgram, visit } from '../../../lab/judges/observe.js';
import { createAuthority } from '../../../lab/util/pki.js';
import { costOf, FREE } from '../../support/costs.js';
import { nodeOf, readDrive } from '../../support/engine.js';
import { addRelease, RELEASES } from '../../support/lab.js';
import { type Fleet } from './fleet.js';

export function kubeletTests({ lab, hosts, first, changing }: Fleet) {
  const ECR_IMAGE = '123456789012.dkr.ecr.us-east-1.amazonaws.com/app:1';
  const maxPods = async (host) => ((await nodeOf(lab, host)).status as { capacity }).capacity.pods;
  const hasFlag = (host, flag: string) => runningProgram(host, 'kubelet').context.args.includes(flag);

  it('get overrides, a pause image, log rotation and a cloud, change them, and lose them again', async () => {
    const release = await addRelease(lab, {
      ...RELEASES.next,
      name: 'ecr',
      extras: { 'ecr-credential-provider': 'v1.33.0' },
    });
    const given = (pods: number) => ({
      kubelet: { config: { maxPods: pods } },
      registries: { pauseImage: `registry.test/pause:${pods}` },
      logs: { maxSizeMiB: pods },
    });
    const have = (pods: number) => async (host) =>
      (await maxPods(host)) === String(pods) &&
      pauseImage(host) === `registry.test/pause:${pods}` &&
      runningProgram(host, 'kube-log-runner').context.args.includes(`-log-file-size=${pods}Mi`);
    assert.deepEqual((await changing({ release, platform: 'aws', ...given(8) }, have(8))).drained, ['win-1']);
    assert.ok(hasFlag(first(), '--cloud-provider=external'));
    assert.match(credentialProviderFor(first(), ECR_IMAGE) ?? '', /ecr-credential-provider\.exe$/);
    await changing(given(50), have(50));

    const cleared = { platform: null, kubelet: null, registries: null, logs: { maxSizeMiB: 1, maxFiles: 2 } };
    await changing(cleared, async (host) => (await maxPods(host)) === '110');
    assert.equal(pauseImage(first()), 'registry.k8s.io/pause:3.10.2');
    assert.ok(!hasFlag(first(), '--cloud-provider=external') && !credentialProviderFor(first(), ECR_IMAGE));
  });

  it('get a rotated client CA at once, and restart only for a new subject', async () => {
    const clusterInfo = lab.kube.of(ConfigMaps, 'kube-public');
    const kubeconfig = parse((await clusterInfo.get('cluster-info'))?.data?.kubeconfig ?? '');
    const original = readDrive(first(), 'C:\\k\\kubelet-ca.crt');
    const rotate = (added: string, hasIt: (host) => unknown = () => true) => {
      kubeconfig.clusters[0].cluster['certificate-authority-data'] = btoa(original + added);
      const publish = () => clusterInfo.patch('cluster-info', { data: { kubeconfig: stringify(kubeconfig) } });
      return costOf(
        lab,
        hosts,
        publish,
        (host) => readDrive(host, 'C:\\k\\kubelet-ca.crt') === original + added && hasIt(host),
      );
    };
    const [next, renewed] = await Promise.all([createAuthority('next'), createAuthority('next')]);
    assert.deepEqual(await rotate(next.cert), { drained: ['win-1'], stopped: ['kubelet'], boots: 0 });
    const client = await renewed.issue({ commonName: 'admin', organization: 'system:masters' }, 'clientAuth');
    const admits = async (host) => (await visit(host, { port: 10250, path: '/healthz', client })).status === 200;
    assert.equal(await admits(first()).catch(() => false), false);
    assert.deepEqual(await rotate(renewed.cert, admits), FREE);
    assert.deepEqual(await rotate(''), FREE);
  });
}
