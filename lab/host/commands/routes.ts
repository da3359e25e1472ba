import ipaddr from 'ipaddr.js';
import { instance, systemError } from '../cim.js';
import type { Cmdlet, Invocation } from '../cmdlet.js';
import { notSimulated } from '../errors.js';
import type { Fields } from '../fields.js';
import { listAdapters } from '../network/adapters.js';
import { ON_LINK, type Route, type RouteStore, sameRoute } from '../network/routes.js';
import type { System } from '../system.js';
import { sameText } from '../text.js';
import { cast, member, uint32, type Value } from '../values.js';
import { query } from './queries.js';

export const NET_TCPIP = { name: 'NetTCPIP' };
export const BY_INTERFACE = {
  InterfaceAlias: 'string[] alias=ifAlias',
  InterfaceIndex: 'uint[] byName alias=ifIndex',
  AddressFamily: 'Lab.Enums.AddressFamily[]',
};

const STORES: RouteStore[] = ['ActiveStore', 'PersistentStore'];
const SELECTORS = {
  ...BY_INTERFACE,
  DestinationPrefix: 'string[] 0',
  NextHop: 'string[]',
  PolicyStore: STORES.join('|'),
};

const policyStore = (call: Invocation) => STORES.find((store) => sameText(store, call.text('PolicyStore') ?? ''));
const interfaceAlias = (system: System, route: Route) =>
  listAdapters(system).find(({ index }) => index === route.index)?.alias ?? null;

export const describeRoute = (system: System, route: Route, store: RouteStore): Value =>
  instance({
    DestinationPrefix: route.prefix,
    NextHop: route.nextHop,
    InterfaceIndex: uint32(route.index),
    ifIndex: uint32(route.index),
    InterfaceAlias: interfaceAlias(system, route),
    AddressFamily: member('AddressFamily', 'IPv4'),
    RouteMetric: cast('uint16', route.metric),
    InterfaceMetric: uint32(15),
    Store: member('Store', store),
  });

const parseRoute = (given: Fields): Route => ({
  prefix: given.text('DestinationPrefix') ?? '',
  nextHop: given.text('NextHop') ?? ON_LINK,
  index: given.number('InterfaceIndex') ?? 0,
  metric: given.number('RouteMetric') ?? 256,
});

const select = (call: Invocation): Route[] =>
  query(call, 'MSFT_NetRoute', call.system.routes.list(policyStore(call) ?? 'ActiveStore'), {
    DestinationPrefix: ({ prefix }) => prefix,
    NextHop: ({ nextHop }) => nextHop,
    InterfaceIndex: ({ index }) => index,
    InterfaceAlias: (route) => interfaceAlias(call.system, route),
    AddressFamily: () => 'IPv4',
  });

function newRoute(call: Invocation): void {
  const { system } = call;
  if (!system.profile.administrator) throw systemError('accessDenied', 'PermissionDenied');
  const given = parseRoute(call);
  const adapter = listAdapters(system).find(
    ({ index, alias }) => index === given.index || sameText(alias, call.text('InterfaceAlias') ?? ''),
  );
  if (!adapter?.ip) throw systemError('elementNotFound', 'ObjectNotFound');
  const route = { ...given, index: adapter.index };
  const stores = call.has('PolicyStore') ? STORES.slice(0, 1) : STORES;
  const isValid =
    ipaddr.IPv4.isValidCIDRFourPartDecimal(route.prefix) && ipaddr.IPv4.isValidFourPartDecimal(route.nextHop);
  const exists = stores.some((store) => system.routes.list(store).some((other) => sameRoute(other, route)));
  if (!isValid || exists || policyStore(call) === 'PersistentStore')
    throw systemError('invalidParameter', 'InvalidArgument');
  system.routes.add(route, stores);
  call.output(...stores.map((store) => describeRoute(system, route, store)));
}

function removeRoutes(call: Invocation): void {
  const { routes, profile } = call.system;
  if (!profile.administrator) throw systemError('accessDenied', 'PermissionDenied');
  const store = policyStore(call);
  for (const route of call.has('InputObject') ? call.objects('InputObject').map(parseRoute) : select(call)) {
    routes.remove(route, store ? [store] : STORES);
    if (routes.list(store ?? 'ActiveStore').some((other) => sameRoute(other, route)))
      throw notSimulated("removing an adapter's own route");
  }
}

export const ROUTE_CMDLETS: Cmdlet[] = [
  {
    name: 'Get-NetRoute',
    module: NET_TCPIP,
    parameters: SELECTORS,
    run: (call) =>
      call.output(
        ...select(call).map((route) => describeRoute(call.system, route, policyStore(call) ?? 'ActiveStore')),
      ),
  },
  {
    name: 'New-NetRoute',
    module: NET_TCPIP,
    changes: true,
    parameters: {
      DestinationPrefix: 'string 0 required',
      InterfaceAlias: 'string alias=ifAlias',
      InterfaceIndex: 'uint alias=ifIndex',
      AddressFamily: 'Lab.Enums.AddressFamily',
      NextHop: 'string',
      PolicyStore: STORES.join('|'),
      RouteMetric: 'ushort',
    },
    parameterSets: ['InterfaceAlias!', 'InterfaceIndex!'].map(
      (own) => `${own} DestinationPrefix! AddressFamily NextHop PolicyStore RouteMetric`,
    ),
    run: newRoute,
  },
  {
    name: 'Remove-NetRoute',
    module: NET_TCPIP,
    changes: true,
    confirmation: 'asked',
    parameters: { ...SELECTORS, InputObject: 'PSObject[] piped' },
    run: removeRoutes,
  },
];
