// The metadata services are answered inside the simulated host: no test here dials their address.
import assert from 'node:assert/strict';
import { type Cloud, hnsModule } from '../../../lab/host/index.js';
import { connect, useHosts } from '../../support/lab-host.js';

const cloud = (platform: Cloud['platform']): Cloud => ({
  platform,
  instanceId: 'i-1',
  hostname: 'node.cloud.example',
  instanceType: 'large',
  region: 'north',
  zone: 'north-2',
});

const METADATA = 'http://169.254.169.254';
const PODS = { name: 'pods', type: 'Overlay', subnet: '10.132.1.0/24', gateway: '10.132.1.1', vsid: 4097 } as const;
const attempts = (...calls: string[]) =>
  calls.map((call) => `try { ${call} } catch { $_.Exception.Message -replace '.*\\((\\d+)\\).*', '$1' }`).join('\n');

describe('a simulated host’s network', () => {
  const start = useHosts();

  it('answers AWS’s metadata with a token, while there is a route', async () => {
    const { host, lines, errorId } = await start({ cloud: cloud('aws'), ec2LaunchVersion: '2.0.1643' });
    const name = `${METADATA}/latest/meta-data/local-hostname`;
    const token = `@{ 'X-aws-ec2-metadata-token' = irm ${METADATA}/latest/api/token -Method Put -Headers @{ 'X-aws-ec2-metadata-token-ttl-seconds' = 60 } }`;
    const ask = attempts(`irm ${name}`, `irm ${name} -Headers ${token}`);
    assert.deepEqual(await lines(ask), ['401', 'node.cloud.example']);
    assert.equal(await errorId(`Invoke-WebRequest ${name} -Headers ${token}`), 'WebCmdletIEDomNotSupportedException');
    assert.equal(await errorId(`irm ${name} -NoProxy`), 'NamedParameterNotFound');
    assert.deepEqual(await lines('& "$env:ProgramFiles\\Amazon\\EC2Launch\\EC2Launch.exe" version'), ['2.0.1643']);

    await host.reboot();
    assert.deepEqual(await lines(ask), Array(2).fill('Unable to connect to the remote server'));
    const add = `$via = Get-NetRoute 0.0.0.0/0; New-NetRoute 169.254.169.254/32 -ifIndex $via.ifIndex -NextHop $via.NextHop`;
    assert.deepEqual(await lines(`${add} | % { "$($_.Store)" }`), ['ActiveStore', 'PersistentStore']);
    assert.equal(await errorId(add), 'Windows System Error 87');
    await host.reboot();
    assert.equal(host.machine.reachesMetadata(), true);

    host.machine.createHnsNetwork(PODS);
    assert.equal(host.machine.reachesMetadata(), false);
    await host.reboot();
    assert.equal(
      host.machine.reachesMetadata(),
      false,
      'the persistent route is on an adapter that has no address now',
    );
    await lines(add);
    assert.equal(host.machine.reachesMetadata(), true);
    await lines('Get-NetRoute 169.254.169.254/32 | Remove-NetRoute -Confirm:$false');
    assert.equal(host.machine.reachesMetadata(), false);
  });

  it('gets the route back at a boot from a recent EC2Launch', async () => {
    const { host } = await start({ cloud: cloud('aws') });
    host.machine.createHnsNetwork(PODS);
    await host.reboot();
    assert.equal(host.machine.reachesMetadata(), true);
    host.machine.removeHnsNetwork('pods');
    assert.equal(host.machine.reachesMetadata(), false);
  });

  it('answers Azure’s and GCP’s metadata only with their headers', async () => {
    const [azure, gcp] = await Promise.all([start({ cloud: cloud('azure') }), start({ cloud: cloud('gcp') })]);
    const instance = `irm '${METADATA}/metadata/instance?api-version=2021-02-01'`;
    assert.deepEqual(
      await azure.lines(attempts(instance, `(${instance} -Headers @{ Metadata = 'true' }).compute.vmSize`)),
      ['400', 'large'],
    );
    const name = 'http://metadata.google.internal/computeMetadata/v1/instance/hostname';
    const flavored = `${name} -Headers @{ 'Metadata-Flavor' = 'Google' }`;
    const printed = await gcp.lines(
      attempts(`irm ${name}`, `irm ${flavored}`, `(iwr ${flavored} -UseBasicParsing).Content.GetType().Name`),
    );
    assert.deepEqual(printed, ['403', 'node.cloud.example', 'Byte[]']);
  });

  it('makes endpoints through hns.psm1, which go at a boot with a network that is not persistent', async () => {
    const { host, lines, errorId, write } = await start({ containersInstalled: true });
    host.machine.createHnsNetwork({ name: 'base', type: 'Overlay' });
    host.machine.createHnsNetwork({ ...PODS, persistent: false });
    write('C:\\hns.psm1', hnsModule());
    assert.equal(await errorId('New-HnsEndpoint'), 'CommandNotFoundException');
    host.failHnsEndpoints(1);
    const printed = await lines(`Import-Module C:\\hns.psm1 -DisableNameChecking
      $network = Get-HnsNetwork | ? Name -eq pods; $network.Subnets.AddressPrefix; $network.ManagementIP
      try { New-HnsEndpoint -NetworkId $network.ID -Name vip } catch { 'refused' }
      $vip = New-HnsEndpoint -NetworkId $network.ID -Name vip
      $null = Attach-HnsHostEndpoint -EndpointID $vip.ID -CompartmentID 1
      (Get-NetIPConfiguration -All | ? { $_.NetAdapter.LinkLayerAddress -eq $vip.MacAddress }).IPv4Address.IPAddress
      (Invoke-HNSRequest GET endpoints).Name; (Get-HnsEndpoint $vip.ID).VirtualNetworkName; (Get-NetAdapter).Name -join ','`);
    const adapters = 'Ethernet0,vEthernet (Ethernet0),vEthernet (vip)';
    assert.deepEqual(printed, [PODS.subnet, host.address, 'refused', '10.132.1.2', 'vip', 'pods', adapters]);
    await host.reboot();
    host.ignoreHnsRemovals(1);
    assert.deepEqual(
      await lines('Get-HnsNetwork | Remove-HnsNetwork; (Get-HnsNetwork).Name; @(Get-HnsEndpoint).Count'),
      ['base', '0'],
    );
  });

  it('loses a static address to an overlay before Server 2022, unless HNS is told otherwise', async () => {
    const { host, lines } = await start({ containersInstalled: true, staticAddress: true, build: 17763 });
    host.machine.createHnsNetwork(PODS);
    await assert.rejects(connect(host));
    host.machine.removeHnsNetwork('pods');
    await lines(
      'New-ItemProperty HKLM:\\SYSTEM\\CurrentControlSet\\Services\\hns\\State DeviceLessNicDisabled -Type DWord -Value 1',
    );
    host.machine.createHnsNetwork(PODS);
    const origin = `Get-NetIPAddress ${host.address} | % { "$($_.PrefixOrigin) $(($_ | Get-NetIPInterface -AddressFamily IPv4).Dhcp)" }`;
    assert.deepEqual(await lines(origin), ['Manual Disabled']);
  });
});
