import { isDnsName, isIPv4 } from '../api/address.js';
import type { HostRecord, HostStatus } from '../api/host.js';
import type { NodeAddress } from '../desired-state/components/kubelet.js';
import type { HostFacts, Observation } from '../desired-state/observation.js';
import type { DesiredResource } from '../desired-state/resources.js';
import { describeConflicts, findConflicts, isOwnService, isSameText } from '../identity/conflicts.js';
import { assertOwnCluster } from '../identity/same-machine.js';
import { NOT_ADOPTED, WMCO_TAG } from '../openshift/wmco.js';
import { chooseComputerName, chooseNodeName, platformProblems, type HostPlatform } from '../platforms/platforms.js';
import { CasementError } from '../util/errors.js';
import { passed, type CheckResult } from './results.js';

const OLDEST_BUILD = 17763;
const GIB = 2 ** 30;
const REQUIRED_GIB = 5;
/** Kubernetes backdates the certificates that it signs by this much. */
const CLOCK_TOLERANCE_MS = 5 * 60_000;
const NODE_NAME = /^(?=.{1,63}$)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*$/;

/** What one connection to a host has found out, which preflight then judges. */
interface PreflightInput {
  host: HostRecord;
  observed: Observation;
  /** The IP address that the connection reached. */
  reachedAt: string;
  clusterId: string;
  place?: HostPlatform;
  /** What the fleet would install, if its settings and release can be read. */
  wanted?: DesiredResource[];
  now: number;
}

/** A host's identity in its cluster. Its serving certificate may hold only these `names` and `addresses`. */
export interface NodeIdentity extends NodeAddress {
  names: string[];
  addresses: string[];
}

/** `problem` says why the host cannot be a node, or is `false` if the rule is met. */
function result(check: string, found: string, required: string, problem: string | false): CheckResult {
  return problem ? { check, outcome: 'failed', message: problem, found, required } : passed(check, found, required);
}

/** Turns a failure into a warning on a host that has already joined, so that it does not block repairs. */
const waiveIfJoined = (one: CheckResult, { manifest }: Observation): CheckResult =>
  manifest?.committed && one.outcome === 'failed' ? { ...one, outcome: 'warning' } : one;

/** Lists services that Casement did not install but that have the name of an essential one. They block even repairs. */
function foreignServices({ observed, wanted = [] }: PreflightInput): HostFacts['services'] {
  const essential = wanted.filter((resource) => resource.kind === 'service' && !resource.addOn);
  const names = ['kubelet', 'containerd', ...essential.map(({ name }) => name)];
  return observed.facts.services.filter(
    (service) => names.some((name) => isSameText(name, service.name)) && !isOwnService(service, observed),
  );
}

function checkMachine({ isServer, isAmd64, build }: HostFacts): CheckResult[] {
  const oldest = `${OLDEST_BUILD} (Server 2019) or later`;
  const edition = isServer ? 'Windows Server' : 'a desktop Windows';
  return [
    result('edition', edition, 'Windows Server', !isServer && `it runs ${edition}; Windows Server is required`),
    result('processor', isAmd64 ? 'x64' : 'not x64', 'x64', !isAmd64 && 'its processor is not x64, which is required'),
    result('build', String(build), oldest, build < OLDEST_BUILD && `it runs build ${build}; ${oldest} is required`),
  ];
}

function checkServices(foreign: HostFacts['services']): CheckResult[] {
  const required = "no kubelet or containerd but Casement's";
  if (foreign.length === 0) return [passed('services', 'none from elsewhere', required)];
  return foreign.map(({ name, description }) => {
    const problem = `it has a ${name} service that Casement did not install; remove that service`;
    return result('services', name, required, description.startsWith(WMCO_TAG) ? NOT_ADOPTED.message : problem);
  });
}

function checkConflicts(input: PreflightInput): CheckResult[] {
  // A foreign node's services are already reported, and its files and ports would only repeat that.
  const conflicts = foreignServices(input).length > 0 ? [] : findConflicts(input.wanted ?? [], input.observed);
  if (conflicts.length === 0) return [];
  const required = 'no service, port, pipe or file where Casement needs its own';
  return [result('conflicts', conflicts.join('; '), required, describeConflicts(conflicts))];
}

function checkDisk({ freeBytes }: HostFacts): CheckResult {
  const free = `${(freeBytes / GIB).toFixed(1)} GiB is free on C:`;
  const required = `${REQUIRED_GIB} GiB`;
  return result('disk', free, required, freeBytes < REQUIRED_GIB * GIB && `${free}; ${required} is required`);
}

function checkClock({ now }: HostFacts, workerNow: number): CheckResult {
  const skew = Math.abs(Date.parse(now) - workerNow);
  const problem = `its clock is off by ${Math.round(skew / 60_000)} minutes; set it to within 5`;
  const found = `off by ${Math.round(skew / 1000)} s`;
  return result('clock', found, 'within 5 minutes', skew > CLOCK_TOLERANCE_MS && problem);
}

function checkPlatform({ facts, manifest }: Observation, place: HostPlatform): CheckResult[] {
  const required = `what platform ${place.platform} and the pod network need`;
  const problems = manifest?.committed ? [] : platformProblems(facts, place).filter((problem) => problem !== false);
  return problems.map((problem) => result('platform', problem, required, problem));
}

function checkNodeName(name: string): CheckResult {
  const required = 'at most 63 letters, digits and "-"';
  const problem = !NODE_NAME.test(name) && `its name ${name} cannot name a Node; use ${required}`;
  return result('name', name, required, problem);
}

/** Chooses the node IP. It keeps the Node's current address, and never depends on the order of network adapters. */
function chooseNodeIP({ host, observed, reachedAt }: PreflightInput): string | undefined {
  const own = observed.facts.addresses;
  if (host.spec.nodeIP) return own.find((address) => address === host.spec.nodeIP);
  const known = [host.status.nodeIP, reachedAt].find((address) => address && own.includes(address));
  return known ?? (own.length === 1 ? own[0] : undefined);
}

function checkNodeIP({ host, observed }: PreflightInput, nodeIP?: string): CheckResult {
  const own = observed.facts.addresses.toSorted().join(', ');
  const problem = host.spec.nodeIP
    ? `nodeIP=${host.spec.nodeIP} is not one of its addresses (${own}); correct the entry`
    : `it is not reached at any of its own addresses (${own}); add nodeIP= to its entry to choose one`;
  return result('address', nodeIP ?? 'none', 'one of its own, for the Node', !nodeIP && problem);
}

const namesIn = (text = '') => text.toLowerCase().split(/\s+/).filter(Boolean);

/** Includes the names and addresses that a cloud controller gives the Node, because the kubelet requests them too. */
export function buildNodeIdentity(
  facts: HostFacts,
  node: NodeAddress,
  place: HostPlatform,
  known: HostStatus = {},
): NodeIdentity {
  const hostname = chooseComputerName(facts, place);
  const fqdn = facts.dnsSuffix ? [`${hostname}.${facts.dnsSuffix.toLowerCase()}`] : [];
  const { cloudHostname, publicAddresses = [] } = place.probed ?? {};
  const told = [cloudHostname, ...publicAddresses].flatMap(namesIn);
  const isSilent = place.probed !== undefined && told.length === 0;
  const cloud = isSilent ? [...(known.names ?? []), ...(known.addresses ?? [])] : told;
  return {
    nodeName: node.nodeName,
    nodeIP: node.nodeIP,
    names: [...new Set([node.nodeName, hostname, ...fqdn, ...cloud.filter(isDnsName)])],
    addresses: [...new Set([...facts.addresses, ...cloud.filter(isIPv4)])].sort(),
  };
}

/** Evaluates every preflight rule. The rules use only what the host reports, never DNS. */
export function evaluatePreflight(input: PreflightInput) {
  const { observed, place = { platform: 'none' } } = input;
  const nodeName = observed.manifest?.nodeName ?? chooseNodeName(observed.facts, place);
  const nodeIP = chooseNodeIP(input);
  const waivable = [...checkConflicts(input), checkDisk(observed.facts), checkClock(observed.facts, input.now)];
  const results = [
    ...checkMachine(observed.facts),
    ...checkServices(foreignServices(input)),
    ...waivable.map((one) => waiveIfJoined(one, observed)),
    ...checkPlatform(observed, place),
    checkNodeName(nodeName),
    checkNodeIP(input, nodeIP),
  ];
  return { nodeName, nodeIP, results };
}

/** Returns the host's node identity, or throws one error that lists every reason why it cannot be a node. */
export function preflight(input: PreflightInput): NodeIdentity {
  const { host, observed, place = { platform: 'none' } } = input;
  assertOwnCluster(observed, host.spec.address, input.clusterId);
  if (foreignServices(input).some(({ description }) => description.startsWith(WMCO_TAG))) {
    throw new CasementError(NOT_ADOPTED.reason, NOT_ADOPTED.message);
  }
  const { nodeName, nodeIP, results } = evaluatePreflight(input);
  const problems = results.filter(({ outcome }) => outcome === 'failed').map(({ message }) => message);
  if (nodeIP && problems.length === 0)
    return buildNodeIdentity(observed.facts, { nodeName, nodeIP }, place, host.status);
  throw new CasementError('PreflightFailed', `${host.spec.address} cannot be a node: ${problems.join('; and ')}.`);
}
