// The clouds' instance metadata services. They are answered here, and nothing is ever dialled.
import { randomBytes } from 'node:crypto';
import type { Fields } from '../fields.js';
import type { Cloud } from '../profile.js';
import type { NetworkHost } from './adapters.js';
import { METADATA_ADDRESS, type RouteTable } from './routes.js';

export interface WebRequest {
  method: string;
  url: URL;
  headers: Fields;
}

export interface WebReply {
  status: number;
  body: string;
  contentType: string;
}

const LONGEST_TOKEN_SECONDS = 21_600;
const GCP_NAMES = ['metadata.google.internal', 'metadata'];
const GCP_PROJECT = 'projects/123456789012';

const refuse = (status: number): WebReply => ({ status, body: '', contentType: 'text/plain' });
const found = (body: string | undefined, contentType = 'text/plain'): WebReply =>
  body === undefined ? refuse(404) : { status: 200, body, contentType };

export class MetadataService {
  private readonly tokenExpiries = new Map<string, number>();

  constructor(private readonly system: NetworkHost & { readonly routes: RouteTable }) {}

  /** Gives nothing where no connection could be made. */
  answer(request: WebRequest): WebReply | undefined {
    const { cloud } = this.system.profile;
    const names = [METADATA_ADDRESS, ...(cloud?.platform === 'gcp' ? GCP_NAMES : [])];
    const isOurs = names.some((name) => request.url.origin === `http://${name}`);
    if (!cloud || !isOurs || !this.system.routes.reachesMetadata()) return undefined;
    if (cloud.platform === 'aws') return request.method === 'PUT' ? this.awsToken(request) : this.aws(cloud, request);
    if (request.method !== 'GET') return refuse(405);
    return cloud.platform === 'azure' ? azure(cloud, request) : gcp(cloud, request);
  }

  private awsToken({ url, headers }: WebRequest): WebReply {
    if (url.pathname !== '/latest/api/token') return refuse(403);
    const seconds = headers.number('X-aws-ec2-metadata-token-ttl-seconds') ?? 0;
    if (!(seconds >= 1 && seconds <= LONGEST_TOKEN_SECONDS)) return refuse(400);
    const token = `AQAE${randomBytes(36).toString('base64url')}==`;
    this.tokenExpiries.set(token, Date.now() + seconds * 1000);
    return found(token);
  }

  private aws(
    { instanceId, hostname, instanceType, region, zone }: Cloud,
    { method, url, headers }: WebRequest,
  ): WebReply {
    if (method !== 'GET') return refuse(405);
    if ((this.tokenExpiries.get(headers.text('X-aws-ec2-metadata-token') ?? '') ?? 0) < Date.now()) return refuse(401);
    const privateIp = this.system.hns.managementIp;
    const items: Record<string, string> = {
      'meta-data/instance-id': instanceId,
      'meta-data/instance-type': instanceType,
      'meta-data/hostname': hostname,
      'meta-data/local-hostname': hostname,
      'meta-data/local-ipv4': privateIp,
      'meta-data/placement/region': region,
      'meta-data/placement/availability-zone': zone,
      'dynamic/instance-identity/document': JSON.stringify({
        instanceId,
        instanceType,
        privateIp,
        region,
        availabilityZone: zone,
      }),
    };
    return found(items[/^\/latest\/(.*?)\/?$/.exec(url.pathname)?.[1] ?? '']);
  }
}

/** A single value must be asked for as text, and anything more as JSON. */
function azure(cloud: Cloud, { url, headers }: WebRequest): WebReply {
  if (headers.text('Metadata')?.toLowerCase() !== 'true' || !url.searchParams.has('api-version')) return refuse(400);
  const { instanceId: vmId, hostname: name, instanceType: vmSize, region: location } = cloud;
  const compute = { vmId, name, vmSize, location, zone: cloud.zone.replace(`${location}-`, ''), osType: 'Windows' };
  const leaves = Object.entries(compute).map(([key, value]) => [`/compute/${key}`, value] as const);
  const items: Record<string, unknown> = { '': { compute }, '/compute': compute, ...Object.fromEntries(leaves) };
  const item = items[/^\/metadata\/instance(.*?)\/?$/.exec(url.pathname)?.[1] ?? '?'];
  if (item === undefined) return refuse(404);
  if (typeof item !== 'string') return found(JSON.stringify(item), 'application/json');
  return url.searchParams.get('format') === 'text' ? found(item) : refuse(400);
}

function gcp({ instanceId, hostname, instanceType, zone }: Cloud, { url, headers }: WebRequest): WebReply {
  if (headers.text('Metadata-Flavor') !== 'Google') return refuse(403);
  const items: Record<string, string> = {
    id: instanceId,
    hostname,
    name: hostname.replace(/\..*/, ''),
    zone: `${GCP_PROJECT}/zones/${zone}`,
    'machine-type': `${GCP_PROJECT}/machineTypes/${instanceType}`,
  };
  return found(items[/^\/computeMetadata\/v1\/instance\/(.*)$/.exec(url.pathname)?.[1] ?? ''], 'application/text');
}
