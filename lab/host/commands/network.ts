import type { Cmdlet, Invocation } from '../cmdlet.js';
import { PowerShellError, Win32Error } from '../errors.js';
import type { System } from '../system.js';
import { isLike, sameText } from '../text.js';
import { cast, member, object, uint32 } from '../values.js';

const hns = { name: 'HostNetworkingService', isPresent: (system: System) => system.hasContainers };

/** How the generated commands of NetTCPIP and NetSecurity report that nothing matched. */
export function noSuchInstance(className: string, property: string, value: string): PowerShellError {
  return new PowerShellError({
    id: `CmdletizationQuery_NotFound_${property}`,
    category: 'ObjectNotFound',
    target: value,
    exception: 'Microsoft.PowerShell.Cmdletization.Cim.CimJobException',
    text: [
      `No ${className} objects found with property '${property}' equal to '${value}'.`,
      `Es wurden keine ${className}-Objekte gefunden, bei denen die Eigenschaft "${property}" gleich "${value}" ist.`,
    ],
  });
}

function addressesOf({ addresses }: System) {
  const address = (IPAddress: string, index: number, prefix: number, PrefixOrigin: 'Manual' | 'WellKnown') => ({
    IPAddress,
    PrefixOrigin,
    InterfaceIndex: index,
    PrefixLength: prefix,
    AddressState: 'Preferred' as const,
    AddressFamily: IPAddress.includes(':') ? ('IPv6' as const) : ('IPv4' as const),
    InterfaceAlias: index === 1 ? 'Loopback Pseudo-Interface 1' : `Ethernet${index - 4}`,
  });
  return [
    address('fe80::5efe:1%4', 4, 64, 'WellKnown'),
    address('::1', 1, 128, 'WellKnown'),
    ...addresses.map((ip, position) => address(ip, position + 4, 24, 'Manual')),
    address('127.0.0.1', 1, 8, 'WellKnown'),
  ];
}

const ADDRESS_FILTERS = [
  'IPAddress',
  'InterfaceAlias',
  'InterfaceIndex',
  'AddressFamily',
  'AddressState',
  'PrefixOrigin',
] as const;

function getAddresses(call: Invocation): void {
  let found = addressesOf(call.system);
  for (const name of ADDRESS_FILTERS.filter((filter) => call.has(filter))) {
    found = found.filter((address) => call.list(name).some((wanted) => isLike(String(address[name]), wanted)));
    if (found.length === 0) throw noSuchInstance('MSFT_NetIPAddress', name, call.text(name) ?? '');
  }
  for (const address of found) {
    call.output(
      object('Microsoft.Management.Infrastructure.CimInstance', {
        ...address,
        InterfaceIndex: uint32(address.InterfaceIndex),
        PrefixLength: cast('byte', address.PrefixLength),
        AddressFamily: member('AddressFamily', address.AddressFamily),
        AddressState: member('AddressState', address.AddressState),
        PrefixOrigin: member('PrefixOrigin', address.PrefixOrigin),
        SkipAsSource: false,
      }),
    );
  }
}

function removeNetwork(system: System, id: string): void {
  system.demandAdministrator();
  const network = system.networks.find((candidate) => sameText(candidate.id, id));
  if (!network) throw new Win32Error('fileNotFound', id);
  system.networks = system.networks.filter((other) => other !== network);
  // Any other kind has its virtual switch bound to the adapter.
  if (network.type !== 'NAT') system.emit('networkReset');
}

function webCmdlet(name: string): Cmdlet {
  return {
    name,
    parameters: {
      Uri: 'string 0 required',
      Method: 'string',
      Headers: 'System.Collections.IDictionary',
      Body: 'object',
      ContentType: 'string',
      OutFile: 'string',
      Proxy: 'string',
      TimeoutSec: 'int',
      UseBasicParsing: 'switch',
    },
    run() {
      throw new PowerShellError({
        id: 'WebCmdletWebResponseException',
        category: 'InvalidOperation',
        exception: 'System.Net.WebException',
        terminating: true,
        text: [
          'Unable to connect to the remote server',
          'Die Verbindung mit dem Remoteserver kann nicht hergestellt werden.',
        ],
      });
    },
  };
}

export const NETWORK_CMDLETS: Cmdlet[] = [
  {
    name: 'Get-NetIPAddress',
    module: { name: 'NetTCPIP' },
    parameters: {
      IPAddress: 'string[] 0',
      InterfaceAlias: 'string[]',
      InterfaceIndex: 'uint[]',
      AddressFamily: 'Lab.Enums.AddressFamily[]',
      AddressState: 'Lab.Enums.AddressState[]',
      PrefixOrigin: 'Lab.Enums.PrefixOrigin[]',
    },
    run: getAddresses,
  },
  {
    name: 'Get-HnsNetwork',
    module: hns,
    parameters: { Id: 'string 0', Detailed: 'switch' },
    run(call) {
      call.system.demandAdministrator();
      for (const { id, name, type } of call.system.networks.filter((network) =>
        isLike(network.id, call.text('Id') ?? '*'),
      )) {
        call.output(
          object('System.Management.Automation.PSCustomObject', {
            ID: id,
            Name: name,
            Type: type === 'NAT' ? 'nat' : type,
          }),
        );
      }
    },
  },
  {
    name: 'Remove-HnsNetwork',
    module: hns,
    parameters: { InputObjects: 'PSObject[] 0 required piped' },
    run: (call) =>
      call.each(call.objects('InputObjects'), (network) => removeNetwork(call.system, network.text('ID') ?? '')),
  },
  webCmdlet('Invoke-WebRequest'),
  webCmdlet('Invoke-RestMethod'),
];
