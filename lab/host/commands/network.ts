import { instance } from '../cim.js';
import type { Cmdlet, Invocation } from '../cmdlet.js';
import { type Adapter, listAdapters } from '../network/adapters.js';
import { openListeners } from '../network/listeners.js';
import type { System } from '../system.js';
import { cast, member, object, uint32, type Value } from '../values.js';
import { query } from './queries.js';
import { BY_INTERFACE, describeRoute, NET_TCPIP } from './routes.js';

interface Address {
  index: number;
  alias: string;
  address: string;
  prefixLength: number;
  origin: 'Manual' | 'Dhcp' | 'WellKnown';
}

const LOOPBACK = { index: 1, alias: 'Loopback Pseudo-Interface 1', origin: 'WellKnown' } as const;
const INTERFACE_KEYS = {
  InterfaceAlias: ({ alias }: Adapter | Address) => alias,
  InterfaceIndex: ({ index }: Adapter | Address) => index,
};

const addressFamily = ({ address }: Address) => (address.includes(':') ? 'IPv6' : 'IPv4');
const dhcpState = ({ origin }: Address) => (origin === 'Dhcp' ? 'Enabled' : 'Disabled');
const interfaceNames = ({ index, alias }: Adapter | Address) => ({
  InterfaceAlias: alias,
  InterfaceIndex: uint32(index),
  ifIndex: uint32(index),
});

const adapterAddress = ({ index, alias, ip }: Adapter): Address[] =>
  ip ? [{ index, alias, ...ip, origin: ip.isDhcp ? 'Dhcp' : 'Manual' }] : [];

function listAddresses(system: System): Address[] {
  const own = listAdapters(system).flatMap(adapterAddress);
  const linkLocal = own
    .slice(0, 1)
    .map((first) => ({ ...first, address: `fe80::5efe:1%${first.index}`, prefixLength: 64, origin: LOOPBACK.origin }));
  return [
    ...linkLocal,
    { ...LOOPBACK, address: '::1', prefixLength: 128 },
    ...own,
    { ...LOOPBACK, address: '127.0.0.1', prefixLength: 8 },
  ];
}

const describeAddress = (address: Address) =>
  instance({
    ...interfaceNames(address),
    IPAddress: address.address,
    PrefixLength: cast('byte', address.prefixLength),
    AddressFamily: member('AddressFamily', addressFamily(address)),
    AddressState: member('AddressState', 'Preferred'),
    PrefixOrigin: member('PrefixOrigin', address.origin),
    SuffixOrigin: member('SuffixOrigin', address.origin),
    SkipAsSource: false,
  });

const describeInterface = (address: Address) =>
  instance({
    ...interfaceNames(address),
    AddressFamily: member('AddressFamily', addressFamily(address)),
    Dhcp: member('Dhcp', dhcpState(address)),
    ConnectionState: member('ConnectionState', 'Connected'),
    InterfaceMetric: uint32(address.index === LOOPBACK.index ? 75 : 15),
    NlMtu: uint32(1500),
    CompartmentId: uint32(1),
  });

const adapterDescription = ({ isVirtual, index }: Adapter) =>
  `${isVirtual ? 'Hyper-V Virtual' : 'Simulated'} Ethernet Adapter #${index}`;

const describeAdapter = (adapter: Adapter) =>
  instance({
    ...interfaceNames(adapter),
    Name: adapter.alias,
    InterfaceDescription: adapterDescription(adapter),
    Status: 'Up',
    MacAddress: adapter.mac,
    LinkLayerAddress: adapter.mac,
    Virtual: adapter.isVirtual,
    HardwareInterface: !adapter.isVirtual,
  });

function describeConfiguration({ system }: Invocation, adapter: Adapter): Value {
  const addresses = adapterAddress(adapter);
  const gateways = system.routes
    .list('ActiveStore')
    .filter(({ index, prefix }) => index === adapter.index && prefix === '0.0.0.0/0');
  return object('NetIPConfiguration', {
    InterfaceAlias: adapter.alias,
    InterfaceIndex: adapter.index,
    InterfaceDescription: adapterDescription(adapter),
    NetAdapter: describeAdapter(adapter),
    NetIPv4Interface: addresses.map(describeInterface)[0] ?? null,
    IPv4Address: addresses.map(describeAddress),
    IPv4DefaultGateway:
      gateways.length > 0 ? gateways.map((route) => describeRoute(system, route, 'ActiveStore')) : null,
  });
}

/** Only ports that are listened on. The System process, which has no file, listens for SMB on every Windows. */
function getConnections(call: Invocation): void {
  const ports = openListeners(call.system.machine).filter((listener) => 'port' in listener);
  const all = [{ address: '::', port: 445, pid: 4 }, ...ports];
  const found = query(call, 'MSFT_NetTCPConnection', all, { LocalPort: ({ port }) => port, State: () => 'Listen' });
  for (const { address, port, pid } of found) {
    const local = { LocalAddress: address || '::', LocalPort: cast('uint16', port) };
    call.output(instance({ ...local, State: 'Listen', OwningProcess: uint32(pid) }));
  }
}

export const NETWORK_CMDLETS: Cmdlet[] = [
  {
    name: 'Get-NetTCPConnection',
    module: NET_TCPIP,
    parameters: { LocalPort: 'string[] 1', State: 'string[]' },
    run: getConnections,
  },
  {
    name: 'Get-NetIPAddress',
    module: NET_TCPIP,
    parameters: {
      ...BY_INTERFACE,
      IPAddress: 'string[] 0',
      AddressState: 'Lab.Enums.AddressState[]',
      PrefixOrigin: 'Lab.Enums.PrefixOrigin[]',
    },
    run(call) {
      const found = query(call, 'MSFT_NetIPAddress', listAddresses(call.system), {
        ...INTERFACE_KEYS,
        IPAddress: ({ address }) => address,
        AddressFamily: addressFamily,
        AddressState: () => 'Preferred',
        PrefixOrigin: ({ origin }) => origin,
      });
      call.output(...found.map(describeAddress));
    },
  },
  {
    name: 'Get-NetIPInterface',
    module: NET_TCPIP,
    parameters: {
      ...BY_INTERFACE,
      InterfaceAlias: 'string[] 0 alias=ifAlias',
      Dhcp: 'Lab.Enums.Dhcp[]',
      ConnectionState: 'Lab.Enums.ConnectionState[]',
    },
    run(call) {
      const keys = {
        ...INTERFACE_KEYS,
        AddressFamily: addressFamily,
        Dhcp: dhcpState,
        ConnectionState: () => 'Connected',
      };
      call.output(...query(call, 'MSFT_NetIPInterface', listAddresses(call.system), keys).map(describeInterface));
    },
  },
  {
    name: 'Get-NetIPConfiguration',
    module: NET_TCPIP,
    parameters: {
      InterfaceAlias: 'string 0 alias=ifAlias',
      InterfaceIndex: 'int alias=ifIndex',
      All: 'switch',
      AllCompartments: 'switch',
      Detailed: 'switch',
    },
    parameterSets: ['InterfaceAlias', 'InterfaceIndex!', 'All'].map((own) => `${own} AllCompartments Detailed`),
    run(call) {
      const found = query(
        call,
        'MSFT_NetIPInterface',
        listAdapters(call.system).filter(({ ip }) => ip),
        INTERFACE_KEYS,
      );
      call.output(...found.map((adapter) => describeConfiguration(call, adapter)));
    },
  },
  {
    name: 'Get-NetAdapter',
    module: { name: 'NetAdapter' },
    parameters: {
      Name: 'string[] 0 alias=ifAlias,InterfaceAlias',
      InterfaceIndex: 'uint[] alias=ifIndex',
      IncludeHidden: 'switch',
      Physical: 'switch',
    },
    parameterSets: ['Name IncludeHidden Physical', 'InterfaceIndex! IncludeHidden Physical'],
    run(call) {
      const all = listAdapters(call.system).filter(({ isVirtual }) => !(isVirtual && call.flag('Physical')));
      const keys = { Name: INTERFACE_KEYS.InterfaceAlias, InterfaceIndex: INTERFACE_KEYS.InterfaceIndex };
      call.output(...query(call, 'MSFT_NetAdapter', all, keys).map(describeAdapter));
    },
  },
];
