import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { readdirSync, rmSync, statSync, utimesSync } from 'node:fs';
import { parse, stringify } from 'yaml';
import { ConfigMaps, Secrets, ServiceMonitors, WindowsFleets } from '../../clients/kube/resources.js';
import { connectTemporal } from '../../clients/temporal/connection.js';
import { installMonitoring } from '../../lab/cluster/monitoring.js';
import { credentialProviderFor, pauseImage, proxyOf, pull, runningProgram, visit } from '../../lab/observe.js';
import { createAuthority } from '../../lab/pki.js';
import { startRegistry } from '../../lab/registry.js';
import { EXTRAS } from '../../lab/releases.js';
import type { FleetStatus } from '../../model/fleet.js';
import { costOf, FREE, putConfigMap, putSecret } from '../support/costs.js';
import {
  driveContents,
  eventsOf,
  hostAt,
  MINUTES,
  nodeOf,
  onDrive,
  readDrive,
  recordOf,
  runPod,
  serviceOn,
  stopTimers,
  succeed,
  untilGone,
  untilIdle,
  untilReason,
} from '../support/engine.js';
import {
  addRelease,
  casement,
  eventually,
  hostLog,
  leftovers,
  listHosts,
  patchFleet,
  RELEASES,
  untilServing,
  useLab,
  workerWrites,
  type LabHost,
} from '../support/lab.js';
import { keyLines, placesWith, recordPlaces } from '../support/secrets.js';

const PASSWORDS = { proxy: 'proxy-pass-4f9a1c', inUrl: 'url-pass-77b2e0', mirror: 'mirror-pass-c41d8e' };
const PKI = 'C:\\var\\lib\\kubelet\\pki';

describe('nodes that follow the cluster', function () {
  this.timeout(4 * MINUTES);
  const lab = useLab({ hosts: [{ containersInstalled: true }, { containersInstalled: true, language: 'de' }] });
  const first = () => hostAt(lab, 0);
  // What costs a drain is shown on one host, once the other has left.
  let hosts: readonly LabHost[] = [];
  const changing = (spec: object, shows) => costOf(lab, hosts, () => patchFleet(lab, spec), shows);
  const fleetStatus = async () => (await lab.kube.of(WindowsFleets, 'casement').get('default'))?.status as FleetStatus;
  const trusts = (host: LabHost, { cert }) => {
    const thumbprint = new X509Certificate(cert).fingerprint.replaceAll(':', '');
    return host.roots().some((root) => root.thumbprint === thumbprint);
  };
  const secrets = Object.values(PASSWORDS);
  let places: Awaited<ReturnType<typeof recordPlaces>>;
  const toStop: (() => unknown)[] = [];

  before(async () => {
    const temporalAddress = lab.info.env.TEMPORAL_ADDRESS;
    const client = await connectTemporal({ temporalAddress, temporalNamespace: 'default' });
    places = await recordPlaces(lab, client);
    toStop.push(places.stop, () => client.connection.close());
    hosts = lab.hosts;
    await stopTimers(lab);
    await patchFleet(lab, { node: { settleFor: '1s' } });
    await listHosts(lab, hosts);
    await untilServing(lab, hosts);
    await untilIdle(lab);
  });
  after(() => Promise.all(toStop.map((stop) => stop())));

  describe('trust', () => {
    const setBundle = (...cas) => putConfigMap(lab, 'cas', { 'ca-bundle.crt': cas.map(({ cert }) => cert).join('') });
    let [one, two, owners] = [] as { cert: string }[];
    before(async () => {
      [one, two, owners] = await Promise.all(['one', 'two', 'owners'].map(createAuthority));
      for (const host of hosts) host.addRoot(owners?.cert ?? '');
    });

    it('tries a bundle on one host, and spares the others while that one fails', async () => {
      await setBundle(one, owners);
      const fail = first().onUpload(({ path }) => {
        if (path.endsWith('.part')) first().fillDisk();
      });
      await patchFleet(lab, { trustedCA: { configMap: 'cas' } });
      await eventually('it fails', async () => /again/.test((await recordOf(lab, first()))?.status.message ?? ''));
      assert.deepEqual(
        hosts.map((host) => trusts(host, one)),
        [false, false],
      );
      fail();
      assert.deepEqual(
        await costOf(
          lab,
          hosts,
          () => first().freeDisk(),
          (host) => trusts(host, one),
        ),
        FREE,
      );
    });

    it('replaces a certificate with no restart, although the rollout is paused on another release', async () => {
      await patchFleet(lab, { release: RELEASES.next.name, rollout: { paused: true } });
      for (const host of hosts) await untilReason(lab, host, 'RolloutPaused');
      const since = Date.now();
      await setBundle(two, owners);
      await eventually('it is replaced', () => hosts.every((host) => trusts(host, two) && !trusts(host, one)));
      assert.deepEqual(
        hosts.flatMap((host) => eventsOf(host, 'service', since)),
        [],
      );
      await patchFleet(lab, { release: RELEASES.current.name, rollout: null });
      await untilIdle(lab);
    });

    it('names a damaged bundle, and keeps what the hosts have', async () => {
      await setBundle(one, { cert: two?.cert.replace(/\n.{20}/, '\n') });
      const { message } = await eventually('it is named', async () => (await fleetStatus()).problems?.[0]);
      assert.match(message, /spec\.trustedCA: in ConfigMap cas, key ca-bundle\.crt, block 2 is damaged/);
      assert.ok(hosts.every((host) => trusts(host, two) && !trusts(host, one)));
    });

    it('takes out only what it imported, and warns of a damaged record', async () => {
      const record = 'C:\\k\\imported-certs.pem';
      first().machine.writeFile(record, `${readDrive(first(), record)}-----BEGIN CERT`);
      assert.deepEqual(await changing({ trustedCA: null }, (host) => !trusts(host, two)), FREE);
      assert.ok(hosts.every((host) => trusts(host, owners) && !onDrive(host, record)));
      const warning = await eventually('it warns', async () => (await fleetStatus()).warnings?.[0]);
      assert.match(warning.message, /win-1: .*imported-certs\.pem was damaged/);
    });
  });

  describe('registries', () => {
    let [source, mirror] = [] as unknown as [Registry, Registry];
    type Registry = Awaited<ReturnType<typeof startRegistry>>;
    let [byTag, byDigest] = ['', ''];
    const comesFrom = (image: string, url: string) => async (host) => (await pull(host, image)).from?.startsWith(url);
    const logIn = (password: string) => {
      mirror.login = { username: 'nodes', password };
      return putSecret(lab, 'pull', {
        '.dockerconfigjson': JSON.stringify({ auths: { [mirror.host]: mirror.login } }),
      });
    };
    const rule = (more = {}) => [{ source: `${source.host}/team`, mirrors: [`${mirror.host}/cache/team`], ...more }];
    before(async () => {
      [source, mirror] = await Promise.all([startRegistry(), startRegistry()]);
      toStop.push(
        () => source.stop(),
        () => mirror.stop(),
      );
      source.push('team/app');
      [byTag, byDigest] = [
        `${source.host}/team/app:latest`,
        `${source.host}/team/app@${mirror.push('cache/team/app')}`,
      ];
    });

    it('pulls through a mirror with a path, a CA and a login, and says that the rule widens', async () => {
      await logIn('first');
      const cas = [source, mirror].map(({ host, ca }) => ({ name: host, ca: { pem: ca } }));
      const registries = { mirrors: rule(), hosts: cas, pullSecret: 'pull' };
      assert.deepEqual(
        await changing({ registries }, comesFrom(byTag, `https://${mirror.host}/v2/cache/team/app/`)),
        FREE,
      );
      assert.match((await fleetStatus()).warnings?.[0]?.message ?? '', /team hold for every image of their registry/);
    });

    it('passes a changed password on', async () => {
      const shows = comesFrom(byTag, `https://${mirror.host}/`);
      assert.deepEqual(await costOf(lab, hosts, () => logIn(PASSWORDS.mirror), shows), FREE);
    });

    it('sends only digests to a digest-only mirror, and nothing to a source that is forbidden', async () => {
      const asksSourceFirst = async (host) => (await pull(host, byTag)).contacted[0] === source.host;
      await changing({ registries: { mirrors: rule({ digestOnly: true }) } }, asksSourceFirst);
      assert.ok(await comesFrom(byDigest, `https://${mirror.host}/`)(first()));

      const forbidden = rule({ digestOnly: true, neverContactSource: true });
      await changing({ registries: { mirrors: forbidden } }, async (host) => !(await pull(host, byTag)).from);
      const before = source.requests.length;
      assert.ok(await comesFrom(byDigest, `https://${mirror.host}/`)(first()));
      assert.equal((await pull(first(), byDigest.replace('team/app', 'team/absent'))).from, undefined);
      assert.equal(source.requests.length, before);
    });

    it('leaves no file, and no copy of the password, when cleared', async () => {
      const listed = (host) => readdirSync(host.machine.realPath('C:\\k\\containerd\\registries'));
      assert.deepEqual(await changing({ registries: null }, (host) => listed(host).length === 0), FREE);
      const files = Object.entries(driveContents(first())).filter(([, written]) => written > 0);
      const texts = files.map(([name]) => readDrive(first(), `C:\\${name.replaceAll('/', '\\')}`));
      assert.deepEqual(placesWith({ drive: texts }, [PASSWORDS.mirror]), []);
    });
  });

  describe('CSI Proxy and the exporter', () => {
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
      await patchFleet(lab, { exporter: { collectors: ['no_such_collector'] } });
      assert.match((await untilReason(lab, first(), 'RolledBack')).message, /no_such_collector/);
      await untilIdle(lab);
      assert.equal((await metrics(first(), {})).status, 200);
      assert.deepEqual(eventsOf(hostAt(lab, 1), 'service', since), []);

      const shows = (host) =>
        runningProgram(host, 'windows_exporter').context.args.includes('--collectors.enabled=cpu');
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
  });

  describe('the proxy', () => {
    const RESTARTED = { drained: ['win-1'], stopped: ['containerd', 'kubelet'], boots: 0 };
    const NO_PROXY = '127.0.0.0/8,.corp.test,registry.test';
    const uses = (proxy?: string) => (host: LabHost) =>
      (['containerd', 'kubelet'] as const).every((name) => proxyOf(host, name, 'https://far.test/') === proxy);

    before(async () => {
      hosts = [first()];
      await listHosts(lab, hosts);
      await untilGone(lab, hostAt(lab, 1));
    });

    it('shows in the plan, and reaches the services by a drained restart, with its commas and its login', async () => {
      await putSecret(lab, 'proxy', { username: 'nodes', password: `${PASSWORDS.proxy}@/\n` });
      const proxy = { httpsProxy: 'http://127.0.0.1:1', noProxy: NO_PROXY, credentialsSecret: 'proxy' };
      await patchFleet(lab, { proxy, rollout: { paused: true } });
      const { stdout } = await casement(lab, 'plan');
      assert.match(stdout, /needs a drain[^]*drain +change the proxy of service kubelet/);

      const url = `http://nodes:${PASSWORDS.proxy}%40%2F@127.0.0.1:1`;
      const shows = (host) => host.serviceEnvironment('kubelet')?.HTTPS_PROXY === url;
      assert.deepEqual(await changing({ rollout: null }, shows), RESTARTED);
      assert.equal(first().serviceEnvironment('containerd')?.NO_PROXY, NO_PROXY);
      assert.equal(proxyOf(first(), 'containerd', 'https://registry.test/'), undefined);
      assert.doesNotMatch(first().aclOf('HKLM:\\SYSTEM\\CurrentControlSet\\Services\\kubelet'), /;(BU|AU|WD|AC)\)/);
      assert.equal(first().machineVariables().HTTPS_PROXY, undefined);
    });

    it('changes, and goes into machine variables without its login', async () => {
      const httpsProxy = `http://other:${PASSWORDS.inUrl}@127.0.0.1:2`;
      const shows = (host) => host.serviceEnvironment('kubelet')?.HTTPS_PROXY === httpsProxy;
      assert.deepEqual(await changing({ proxy: { httpsProxy, machineWide: true } }, shows), RESTARTED);
      const { HTTPS_PROXY, NO_PROXY: exempt } = first().machineVariables();
      assert.deepEqual([HTTPS_PROXY, exempt], ['http://127.0.0.1:2', NO_PROXY]);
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
  });

  describe('the kubelet and the runtime', () => {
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
      assert.deepEqual((await changing({ release, platform: 'aws', ...given(2) }, have(2))).drained, ['win-1']);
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
  });

  describe('the audit', () => {
    it('repairs a node as soon as it turns NotReady, an empty file included', async () => {
      const configuration = readDrive(first(), 'C:\\k\\kubelet.conf');
      first().machine.writeFile('C:\\k\\kubelet.conf', '');
      await first().stopService('containerd');
      await eventually('the kubelet runs', () => serviceOn(first(), 'kubelet')?.state === 'Running');
      await untilIdle(lab);
      await untilServing(lab, hosts);
      assert.equal(readDrive(first(), 'C:\\k\\kubelet.conf'), configuration);
    });

    it('finds a lost file and a deleted task on its timer', async () => {
      rmSync(first().machine.realPath('C:\\k\\casement\\daemon.ps1'));
      first().deleteTask('Casement config daemon');
      const isBack = (host) =>
        onDrive(host, 'C:\\k\\casement\\daemon.ps1') && host.tasks().some(({ name }) => /Casement/.test(name));
      assert.deepEqual(await changing({ auditInterval: '2s' }, isBack), FREE);
    });

    it('changes nothing in a converged fleet, whatever the line endings', async () => {
      for (const path of ['C:\\k\\kubelet.conf', 'C:\\k\\kubelet-ca.crt'])
        first().machine.writeFile(path, readDrive(first(), path).replaceAll('\n', '\r\n'));
      await eventually('it is converged', async () => (await fleetStatus()).reason === 'Converged');
      const unlogged = () => Object.entries(driveContents(first())).filter(([name]) => !name.endsWith('.log'));
      const [since, before] = [Date.now(), unlogged()];
      assert.deepEqual(
        (await first().runTasks()).map(({ exitCode }) => exitCode),
        [0],
      );
      await eventually('three audits have run', () => eventsOf(first(), 'exec', since).length >= 3);
      await patchFleet(lab, { auditInterval: '0s' });
      assert.deepEqual(unlogged(), before);
      assert.deepEqual([...eventsOf(first(), 'service', since), ...eventsOf(first(), 'upload', since)], []);
      assert.deepEqual(
        workerWrites(lab).filter(({ at }) => at >= since),
        [],
      );
    });
  });

  describe('the config daemon', () => {
    const runDaemon = async () => {
      const [{ exitCode, output } = { exitCode: -1, output: 'there is no task' }] = await first().runTasks();
      const log = 'C:\\var\\log\\casement\\daemon.log';
      assert.equal(exitCode, 0, `${output} ${onDrive(first(), log) ? readDrive(first(), log) : ''}`);
    };
    const states = () => ['containerd', 'kubelet'].map((name) => serviceOn(first(), name)?.state);

    it("keeps back during an operator's hold", async () => {
      await succeed(lab, 'drain', 'win-1', '--hold');
      await first().stopService('kubelet');
      await runDaemon();
      assert.deepEqual(states(), ['Running', 'Stopped']);
      await succeed(lab, 'uncordon', 'win-1');
    });

    describe('with the engine stopped', () => {
      before(async () => {
        await runPod(lab, first(), 'bystander');
        await lab.workers[0]?.kill();
      });

      it('puts stopped, altered and deleted services right, and ends no container', async () => {
        const [wanted, shim] = [serviceOn(first(), 'containerd'), runningProgram(first(), 'containerd-shim-runhcs-v1')];
        await first().deleteService('kubelet');
        await first().stopService('containerd');
        first().alterService('containerd', { commandLine: `${wanted?.commandLine} --log-level debug` });
        await first().startService('containerd');
        first().alterService('containerd', { startMode: 'Manual' });
        await runDaemon();
        assert.deepEqual(states(), ['Running', 'Running']);
        assert.deepEqual({ ...serviceOn(first(), 'containerd'), pid: 0 }, { ...wanted, pid: 0 });
        assert.ok(!runningProgram(first(), 'containerd').context.args.includes('debug'));
        assert.equal(shim.signal.aborted, false);
      });

      it('brings a node back after a boot at which its services were disabled', async () => {
        for (const name of ['containerd', 'kubelet']) first().alterService(name, { startMode: 'Disabled' });
        await first().reboot();
        await eventually('its services run', () => states().every((state) => state === 'Running'));
        await runPod(lab, first(), 'after-boot');
        await untilServing(lab, hosts);
      });

      it('prunes logs and certificates, and keeps the certificate in use', async () => {
        const { machine } = first();
        const namesIn = (folder: string, pattern: RegExp) =>
          readdirSync(machine.realPath(folder))
            .filter((name) => pattern.test(name))
            .sort();
        const [inUse] = namesIn(PKI, /^kubelet-client-2/);
        for (const year of [2001, 2091, 2092, 2093])
          machine.writeFile(`${PKI}\\kubelet-client-${year}-01-01-00-00-00.pem`, `${year}`);
        for (const day of [1, 2, 3])
          machine.writeFile(`C:\\var\\log\\kubelet\\kubelet-2020010${day}-000000.log`, 'old');
        utimesSync(machine.realPath('C:\\var\\log\\kubelet\\kubelet-20200103-000000.log'), 0, 0);
        runningProgram(first(), 'containerd').log('x'.repeat(2 ** 21));
        await runDaemon();
        assert.deepEqual(namesIn(PKI, /^kubelet-client-2/), [
          inUse,
          ...[2092, 2093].map((year) => `kubelet-client-${year}-01-01-00-00-00.pem`),
        ]);
        assert.deepEqual(namesIn('C:\\var\\log\\kubelet', /^kubelet-2/), ['kubelet-20200102-000000.log']);
        assert.equal(namesIn('C:\\var\\log\\containerd', /^containerd-2/).length, 1);
        assert.ok(statSync(machine.realPath('C:\\var\\log\\containerd\\containerd.log')).size < 2 ** 20);
      });
    });
  });

  describe('in the end', () => {
    it('the task, roots and variables go with the host, while those of the owner stay', async () => {
      await lab.startWorker();
      const ca = await createAuthority('last');
      first().setMachineVariable('NO_PROXY', 'owners.test');
      const proxy = { httpProxy: 'http://127.0.0.1:1', noProxy: '127.0.0.0/8', machineWide: true };
      await changing({ trustedCA: { pem: ca.cert }, proxy }, (host) => host.machineVariables().HTTP_PROXY);
      await listHosts(lab, []);
      await untilGone(lab, first());
      const { HTTP_PROXY, NO_PROXY } = first().machineVariables();
      assert.deepEqual([HTTP_PROXY, NO_PROXY, trusts(first(), ca)], [undefined, 'owners.test', false]);
      assert.deepEqual(
        first()
          .tasks()
          .filter(({ name }) => /Casement/.test(name)),
        [],
      );
      assert.deepEqual(
        hosts.concat(hostAt(lab, 1)).flatMap((host) => leftovers(host)),
        [],
      );
    });

    it('no password or key has shown in a history, log, Event, status or command line', async () => {
      const found = await places.read();
      assert.deepEqual(placesWith(found, secrets), []);
      assert.deepEqual(placesWith(found, ['127.0.0.1:2']).sort(), ['histories', 'statuses']);
    });
  });
});
