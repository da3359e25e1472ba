import assert from 'node:assert/strict';
import { Secrets } from '../../../clients/kube/resources.js';
import { programProxy } from '../../../lab/judges/observe.js';
import { putSecret } from '../../support/costs.js';
import { hostAt, serviceOn, untilGone } from '../../support/engine.js';
import { casement, eventually, listHosts, patchFleet, untilServing, type LabHost } from '../../support/lab.js';
import { PASSWORDS, type Fleet } from './fleet.js';

export function proxyTests({ lab, hosts, first, changing }: Fleet) {
  const RESTARTED = { drained: ['win-1'], stopped: ['containerd', 'kubelet'], boots: 0 };
  const NO_PROXY = '127.0.0.0/8,.corp.test,registry.test';
  const uses = (proxy?: string) => (host: LabHost) =>
    (['containerd', 'kubelet'] as const).every((name) => programProxy(host, name, 'https://far.test/') === proxy);

  // From here on, what costs a drain is shown on one host.
  before(async () => {
    hosts.splice(1);
    await listHosts(lab, hosts);
    await untilGone(lab, hostAt(lab, 1));
  });

  it('shows in the plan, and reaches the services by a drained restart, with its commas and its login', async () => {
    await putSecret(lab, 'proxy', { username: 'nodes', password: `${PASSWORDS.proxy}@/\n` });
    const proxy = { httpsProxy: 'http://proxy.invalid:1', noProxy: NO_PROXY, credentialsSecret: 'proxy' };
    await patchFleet(lab, { proxy, rollout: { paused: true } });
    const { stdout } = await casement(lab, 'plan');
    assert.match(stdout, /needs a drain[^]*drain +change the proxy of service kubelet/);

    const url = `http://nodes:${PASSWORDS.proxy}%40%2F@proxy.invalid:1`;
    const shows = (host) => host.serviceEnvironment('kubelet')?.HTTPS_PROXY === url;
    assert.deepEqual(await changing({ rollout: { paused: null } }, shows), RESTARTED);
    assert.equal(first().serviceEnvironment('containerd')?.NO_PROXY, NO_PROXY);
    assert.equal(programProxy(first(), 'containerd', 'https://registry.test/'), undefined);
    assert.doesNotMatch(first().readAcl('HKLM:\\SYSTEM\\CurrentControlSet\\Services\\kubelet'), /;(BU|AU|WD|AC)\)/);
    assert.equal(first().machineVariables().HTTPS_PROXY, undefined);
  });

  it('changes, and goes into machine variables without its login', async () => {
    const httpsProxy = `http://other:${PASSWORDS.inUrl}@proxy.invalid:2`;
    const shows = (host) => host.serviceEnvironment('kubelet')?.HTTPS_PROXY === httpsProxy;
    assert.deepEqual(await changing({ proxy: { httpsProxy, machineWide: true } }, shows), RESTARTED);
    const { HTTPS_PROXY, NO_PROXY: exempt } = first().machineVariables();
    assert.deepEqual([HTTPS_PROXY, exempt], ['http://proxy.invalid:2', NO_PROXY]);
  });

  it('is cleared with one reboot, once services have inherited it at a boot', async () => {
    await first().reboot();
    await eventually('the kubelet runs', () => serviceOn(first(), 'kubelet')?.state === 'Running');
    await untilServing(lab, hosts);
    const cost = await changing({ proxy: null }, uses(undefined));
    assert.deepEqual([cost.drained, cost.boots], [['win-1'], 1]);
    assert.equal(first().machineVariables().HTTPS_PROXY, undefined);
    const kept = () => lab.kube.of(Secrets, 'casement').get('casement-proxy-credentials');
    await eventually('no copy of the login is kept', async () => !(await kept()));
  });
}
