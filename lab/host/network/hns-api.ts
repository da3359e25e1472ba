// HNS's own interface: methods, paths and JSON, as HNSCall in vmcompute.dll takes them.
import { notSimulated, Win32Error } from '../errors.js';
import { Fields } from '../fields.js';
import type { System } from '../system.js';
import type { Endpoint, Hns, Network } from './hns.js';

export function describeNetwork(hns: Hns, { id, name, type, subnet, gateway, vsid, policies = [] }: Network) {
  const Policies = vsid === undefined ? [] : [{ Type: 'VSID', VSID: vsid }];
  return {
    ID: id,
    Name: name,
    Type: type === 'NAT' ? 'nat' : type,
    ...(type !== 'NAT' && { ManagementIP: hns.managementIp }),
    Policies: policies,
    ...(subnet && { Subnets: [{ AddressPrefix: subnet, GatewayAddress: gateway, Policies }] }),
    TotalEndpoints: hns.endpoints.filter(({ networkId }) => networkId === id).length,
  };
}

export function describeEndpoint(hns: Hns, endpoint: Endpoint) {
  return {
    ID: endpoint.id,
    Name: endpoint.name,
    IPAddress: endpoint.ip,
    PrefixLength: endpoint.prefixLength,
    MacAddress: endpoint.mac,
    GatewayAddress: hns.network(endpoint.networkId).gateway,
    Policies: [],
    State: endpoint.isAttached ? 2 : 1,
    Type: hns.network(endpoint.networkId).type,
    VirtualNetwork: endpoint.networkId,
    VirtualNetworkName: endpoint.network,
  };
}

function createEndpoint(hns: Hns, request: Fields) {
  if (hns.faults.failingEndpoints > 0) {
    hns.faults.failingEndpoints--;
    throw new Win32Error('elementNotFound');
  }
  const network = request.text('VirtualNetwork') ?? '';
  const endpoint = hns.createEndpoint({
    network,
    name: request.text('Name') ?? 'Ethernet',
    ip: request.text('IPAddress'),
  });
  return describeEndpoint(hns, endpoint);
}

function attach(endpoint: Endpoint, request: Fields): void {
  if (request.text('SystemType') !== 'Host') throw notSimulated('endpoints of containers and virtual machines');
  if (request.number('CompartmentId') !== 1) throw new Win32Error('invalidParameter');
  if (endpoint.isAttached) throw new Win32Error('objectExists');
  endpoint.isAttached = true;
}

const CALLS: Record<string, (hns: Hns, id: string, request: Fields) => unknown> = {
  'GET /networks': (hns) => hns.networks.map((network) => describeNetwork(hns, network)),
  'GET /networks/ID': (hns, id) => describeNetwork(hns, hns.network(id)),
  'DELETE /networks/ID': (hns, id) => hns.requestRemoval(id),
  'GET /endpoints': (hns) => hns.endpoints.map((endpoint) => describeEndpoint(hns, endpoint)),
  'GET /endpoints/ID': (hns, id) => describeEndpoint(hns, hns.endpoint(id)),
  'POST /endpoints': (hns, _id, request) => createEndpoint(hns, request),
  'POST /endpoints/ID/attach': (hns, id, request) => attach(hns.endpoint(id), request),
  'DELETE /endpoints/ID': (hns, id) => hns.removeEndpoint(id),
};

/** HNS reports a failure in its reply. */
export function callHns(system: System, method: string, path: string, request: string): string {
  const [id = ''] = /[\da-f-]{36}/i.exec(path) ?? [];
  const call =
    CALLS[`${method.toUpperCase()} ${(id ? path.replace(id, 'id') : path).toLowerCase().replace('/id', '/ID')}`];
  if (!call || !system.hasContainers) throw notSimulated(`HNS's answer to ${method} ${path} on this host`);
  try {
    system.demandAdministrator();
    return JSON.stringify({ Success: true, Output: call(system.hns, id, new Fields(JSON.parse(request || '{}'))) });
  } catch (error) {
    if (!(error instanceof Win32Error)) throw error;
    return JSON.stringify({ Success: false, Error: system.say(error.text), ErrorCode: 0x80070000 + error.code });
  }
}
