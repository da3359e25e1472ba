import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import type { Kube } from '../../clients/kube/client.js';
import { ServiceAccounts } from '../../clients/kube/resources.js';
import { WORKER_USER } from '../names.js';
import { tool, type LabPaths } from '../paths.js';
import type { Child, Children } from '../util/children.js';
import { createAuthority, newPrivateKey, type Authority, type KeyPair } from '../util/pki.js';
import { freePort, LOOPBACK } from '../util/ports.js';
import { GO_RUNTIME } from './go-runtime.js';
import { certificateUser, kubeconfigText, type Endpoint } from './kubeconfig.js';

export const CONTROL_PLANE_TOOLS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];

const WRITES = ['create', 'update', 'patch', 'delete', 'deletecollection'];

const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  rules: [
    { level: 'Metadata', users: [WORKER_USER], verbs: WRITES },
    { level: 'None', resources: [{ group: 'coordination.k8s.io', resources: ['leases'] }] },
    { level: 'Metadata', verbs: WRITES },
  ],
};

/** Six missed heartbeats of the stand-in kubelet, so that a busy machine does not make nodes flap. */
const NODE_GRACE_SECONDS = 12;

export const auditLogFile = (paths: LabPaths) => path.join(paths.logs, 'audit.log');

/** etcd, the API server, the controller manager and the scheduler, with one CA as kubeadm makes it. */
export class ControlPlane {
  readonly adminKubeconfig: string;
  private apiServerFlags: Record<string, string> = {};
  private servers: Child[] = [];
  private nodeGraceSeconds = NODE_GRACE_SECONDS;

  private constructor(
    private readonly children: Children,
    private readonly paths: LabPaths,
    private readonly authority: Authority,
    readonly endpoint: Endpoint,
  ) {
    this.adminKubeconfig = this.file('admin.kubeconfig');
  }

  static async prepare(
    children: Children,
    paths: LabPaths,
    { nodeGraceSeconds = NODE_GRACE_SECONDS } = {},
  ): Promise<ControlPlane> {
    const authority = await createAuthority('kubernetes');
    const endpoint = { server: `https://${LOOPBACK}:${await freePort()}`, ca: authority.cert };
    const plane = new ControlPlane(children, paths, authority, endpoint);
    plane.nodeGraceSeconds = nodeGraceSeconds;
    await plane.writeCredentials();
    return plane;
  }

  async startApiServer(kube: Kube, { resumableWatches = false } = {}): Promise<void> {
    this.apiServerFlags = {
      ...(resumableWatches && { 'watch-cache-sizes': 'nodes#0,pods#0' }),
      'etcd-servers': await this.startEtcd(),
      'bind-address': LOOPBACK,
      'advertise-address': LOOPBACK,
      'secure-port': new URL(this.endpoint.server).port,
      'endpoint-reconciler-type': 'none',
      'service-cluster-ip-range': '10.96.0.0/16',
      'authorization-mode': 'Node,RBAC',
      'enable-admission-plugins': 'NodeRestriction',
      'enable-bootstrap-token-auth': 'true',
      'allow-privileged': 'true',
      'client-ca-file': this.file('ca.crt'),
      'tls-cert-file': this.file('apiserver.crt'),
      'tls-private-key-file': this.file('apiserver.key'),
      'service-account-issuer': 'https://kubernetes.default.svc.cluster.local',
      'service-account-key-file': this.file('service-account.key'),
      'service-account-signing-key-file': this.file('service-account.key'),
      'audit-policy-file': this.file('audit-policy.json'),
      'audit-log-path': auditLogFile(this.paths),
      // Shedding load, and the statistics that it needs, only add to so small a load.
      'enable-priority-and-fairness': 'false',
      'feature-gates': 'SizeBasedListCostEstimate=false',
      'etcd-count-metric-poll-period': '0',
    };
    await this.runApiServer(kube);
  }

  /** The controller manager and the scheduler restart too, as real ones do on losing their leader's Lease. */
  async restartApiServer(kube: Kube): Promise<void> {
    await Promise.all(this.servers.splice(0).map((server) => server.kill()));
    await this.runApiServer(kube);
    await this.startControllers(kube);
  }

  /** What the API server shows its clients. */
  servingCertificate(): KeyPair {
    const read = (name: string) => readFileSync(this.file(name), 'utf8');
    return { cert: read('apiserver.crt'), key: read('apiserver.key') };
  }

  async startControllers(kube: Kube): Promise<void> {
    const shared = { 'secure-port': '0', 'leader-elect': 'false', 'kube-api-qps': '200', 'kube-api-burst': '400' };
    const scheduler = this.run('kube-scheduler', { ...shared, kubeconfig: this.file('kube-scheduler.kubeconfig') });
    const manager = this.run('kube-controller-manager', {
      ...shared,
      kubeconfig: this.file('kube-controller-manager.kubeconfig'),
      controllers: '*,bootstrapsigner,tokencleaner',
      'use-service-account-credentials': 'true',
      // This etcd cannot serve streaming lists.
      'feature-gates': 'WatchListClient=false',
      'flex-volume-plugin-dir': this.file('volume-plugins'),
      'root-ca-file': this.file('ca.crt'),
      'cluster-signing-cert-file': this.file('ca.crt'),
      'cluster-signing-key-file': this.file('ca.key'),
      'service-account-private-key-file': this.file('service-account.key'),
      'node-monitor-period': `${Math.ceil(this.nodeGraceSeconds / 12)}s`,
      'node-monitor-grace-period': `${this.nodeGraceSeconds}s`,
    });
    this.servers.push(scheduler, manager);
    // No pod can be made before the controller manager has made this account.
    const accounts = kube.of(ServiceAccounts, 'default');
    await this.children.untilReady(manager, async () => (await accounts.get('default')) !== undefined);
    await this.children.untilReady(scheduler, () => scheduler.running());
  }

  writeKubeconfig(name: string, user: Record<string, string>, server = this.endpoint.server): string {
    return this.write(`${name}.kubeconfig`, kubeconfigText({ ...this.endpoint, server }, user));
  }

  private async runApiServer(kube: Kube): Promise<void> {
    const apiServer = this.run('kube-apiserver', this.apiServerFlags);
    this.servers.push(apiServer);
    await this.children.untilReady(apiServer, async () => {
      const reply = await kube.transport.open({ method: 'GET', path: '/readyz' }, AbortSignal.timeout(2000));
      return (await text(reply)) === 'ok';
    });
  }

  private async startEtcd(): Promise<string> {
    const clientUrl = `http://${LOOPBACK}:${await freePort()}`;
    const peerUrl = `http://${LOOPBACK}:${await freePort()}`;
    const etcd = this.run('etcd', {
      'data-dir': this.file('etcd'),
      'listen-client-urls': clientUrl,
      'advertise-client-urls': clientUrl,
      'listen-peer-urls': peerUrl,
      'initial-advertise-peer-urls': peerUrl,
      'initial-cluster': `default=${peerUrl}`,
      'unsafe-no-fsync': 'true',
      // A lone member waits out an election before it serves, and then wakes for every heartbeat.
      'election-timeout': '500',
    });
    const healthy = async () => (await fetch(`${clientUrl}/health`, { signal: AbortSignal.timeout(2000) })).ok;
    await this.children.untilReady(etcd, healthy);
    return clientUrl;
  }

  private async writeCredentials(): Promise<void> {
    const { authority } = this;
    const serving = await authority.issue({ commonName: 'kube-apiserver', hosts: [LOOPBACK] }, 'serverAuth');
    this.write('ca.crt', authority.cert);
    this.write('ca.key', authority.key);
    this.write('apiserver.crt', serving.cert);
    this.write('apiserver.key', serving.key);
    this.write('service-account.key', newPrivateKey());
    this.write('audit-policy.json', JSON.stringify(AUDIT_POLICY));
    const users = {
      admin: { commonName: 'lab-admin', organization: 'system:masters' },
      'kube-controller-manager': { commonName: 'system:kube-controller-manager' },
      'kube-scheduler': { commonName: 'system:kube-scheduler' },
    };
    for (const [name, subject] of Object.entries(users)) {
      this.writeKubeconfig(name, certificateUser(await authority.issue(subject, 'clientAuth')));
    }
  }

  private run(name: string, flags: Record<string, string>) {
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    return this.children.start({ name, program: tool(name), args, env: GO_RUNTIME });
  }

  private write(name: string, content: string): string {
    writeFileSync(this.file(name), content, { mode: 0o600 });
    return this.file(name);
  }

  private file(name: string): string {
    return path.join(this.paths.cluster, name);
  }
}
