import assert from 'node:assert/strict';
import { ServiceMonitors } from '../../../clients/kube/resources.js';
import { installMonitoring } from '../../../lab/cluster/monitoring.js';
import { runningProgram, visit } from '../../../lab/judges/observe.js';
import { EXTRAS } from '../../../lab/releases/releases.js';
import { createAuthority } from '../../../lab/util/pki.js';
import { FREE, putSecret } from '../../support/costs.js';
import { eventsOf, hostAt, readDrive, recordOf, serviceOn, untilIdle, untilReason } from '../../support/engine.js';
import { addRelease, hostLog, patchFleet, RELEASES, type LabHost } from '../../support/lab.js';
import { keyLines } from '../../support/secrets.js';
import { type Fleet } from './fleet.js';

export function addOnsTests({ lab, hosts, first, changing, secrets }: Fleet) {
  const withExtras = (name: string, extras: object) => addRelease(lab, { ...RELEASES.current, name, extras });
  const metrics = (host: LabHost, tls: object) => visit(host, { port: 9182, path: '/metrics', ...tls });
  const monitor = () => lab.kube.of(ServiceMonitors, 'casement').get('windows-exporter');
  const clusterCa = () => readDrive(first(), 'C:\\k\\kubelet-ca.crt');

  it("come with a release and no drain, and serve metrics under the kubelet's certificate", async () => {
    await installMonitoring(lab);
    const release = await withExtras('extras', EXTRAS);
    const serves = async (host) => (await metrics(host, { ca: clusterCa() })).status === 200;
    assert.deepEqual(await changing({ release, monitorLabels: { team: 'infra' } }, serves), FREE);
    assert.ok(hosts.every((host) => serviceOn(host, 'csi-proxy')?.state === 'Running'));
    assert.equal((await monitor())?.metadata.labels?.team, 'infra');
    const startOf = (host) => eventsOf(host, 'service').find(({ name }) => name === 'windows_exporter')?.at ?? 0;
    const firstDone = hostLog(first()).findLast(({ kind }) => kind === 'exec')?.at ?? Infinity;
    assert.ok(startOf(hostAt(lab, 1)) > firstDone, 'the second host waits for the first');
  });

  it('takes a certificate from a Secret with no restart', async () => {
    const ca = await createAuthority('metrics');
    const { cert, key } = await ca.issue({ commonName: 'exporter', hosts: ['exporter.test'] }, 'serverAuth');
    secrets.push(...keyLines(key));
    await putSecret(lab, 'exporter', { 'tls.crt': cert, 'tls.key': key, 'ca.crt': ca.cert });
    const serves = (host) => metrics(host, { ca: ca.cert, servername: 'exporter.test' });
    assert.deepEqual(
      await changing({ exporter: { tlsSecret: 'exporter', serverName: 'exporter.test' } }, serves),
      FREE,
    );
  });

  it('goes back and halts when the exporter does not start on the first host', async () => {
    const since = Date.now();
    const marks: unknown[] = [];
    const unhook = first().onChange(async ({ cmdlet }) => {
      if (cmdlet === 'Set-Service') marks.push((await recordOf(lab, first()))?.status.tryingTarget);
    });
    await patchFleet(lab, { exporter: { collectors: ['no_such_collector'] } });
    const { message, tryingTarget } = await untilReason(lab, first(), 'RolledBack');
    unhook();
    assert.match(message, /no_such_collector/);
    assert.ok(marks[0] && !tryingTarget, 'it is recorded as the first host from before the change until it is back');
    await untilIdle(lab);
    assert.equal((await metrics(first(), {})).status, 200);
    assert.deepEqual(eventsOf(hostAt(lab, 1), 'service', since), []);

    const shows = (host) => runningProgram(host, 'windows_exporter').context.args.includes('--collectors.enabled=cpu');
    const cost = await changing({ exporter: { collectors: ['cpu'] } }, shows);
    assert.deepEqual(cost, { ...FREE, stopped: ['windows_exporter'] });
  });

  it('go with the release, under a drain for the sake of volumes', async () => {
    const gone = (host) => !serviceOn(host, 'csi-proxy') && !serviceOn(host, 'windows_exporter');
    const cost = await changing({ release: RELEASES.current.name, exporter: null }, gone);
    assert.deepEqual(cost, { drained: ['win-1', 'win-2'], stopped: ['csi-proxy', 'windows_exporter'], boots: 0 });
    assert.ok(hosts.every((host) => !host.firewallRules().some(({ localPorts }) => localPorts.includes('9182'))));
    assert.equal(await monitor(), undefined);
  });
}
