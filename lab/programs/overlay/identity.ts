// hybrid-overlay-node's own client certificate, which it first asks for in the kubelet's name.

import { X509Certificate } from 'node:crypto';
import { win32 } from 'node:path';
import type { Kube } from '../../../clients/kube/client.js';
import { CertificateSigningRequests } from '../../../clients/kube/resources.js';
import { base64, type Endpoint } from '../../cluster/kubeconfig.js';
import { createSigningRequest, type KeyPair } from '../../util/pki.js';
import { pause } from '../../util/waiting.js';
import { connectAs } from '../api-client.js';
import type { Flags } from '../flags.js';
import { loopbackServer, readKubeconfig, type Access } from '../kubelet/kubeconfig.js';
import { isUsable } from '../pem.js';
import type { Process } from '../process.js';
import { milliseconds } from '../units.js';

const POLL_MS = 100;
const PATIENCE_MS = 120_000;

export class OverlayIdentity {
  private readonly folder: string;
  private readonly commonName: string;
  private readonly bootstrap: Access;
  /** Renewals go where the flags say, not where the bootstrap kubeconfig does. */
  private readonly renewAt: Endpoint | undefined;
  private storedAt = 0;

  constructor(
    private readonly self: Process,
    private readonly flags: Flags,
  ) {
    this.folder = flags.text('cert-dir') ?? '';
    if (!this.folder) throw new Error('--bootstrap-kubeconfig needs --cert-dir');
    this.commonName = `system:ovn-node:${flags.text('node') ?? ''}`;
    this.renewAt = this.endpointInFlags();
    this.bootstrap = readKubeconfig(self.disk, flags.text('bootstrap-kubeconfig') ?? '');
  }

  async connect(): Promise<Kube> {
    const pair = this.current() ?? (await this.obtain(this.bootstrap));
    return connectAs(this.self, { ...this.bootstrap, token: undefined, pair });
  }

  async renew(): Promise<void> {
    if (!this.renewAt) throw new Error('with no --k8s-apiserver, the request goes to http://localhost:8443');
    await this.obtain({ endpoint: this.renewAt, cluster: {}, pair: this.current() });
  }

  private endpointInFlags(): Endpoint | undefined {
    const [server, caFile] = [this.flags.text('k8s-apiserver'), this.flags.text('k8s-cacert')];
    const ca = caFile && this.self.disk.read(caFile);
    if (!server?.startsWith('https')) return undefined;
    if (!ca?.includes('BEGIN CERTIFICATE')) throw new Error('TLS-secured apiservers require a CA certificate');
    return { server: loopbackServer(server), ca };
  }

  private current(): KeyPair | undefined {
    const { disk } = this.self;
    const pem = disk.isFile(this.file('current')) ? disk.read(this.file('current')) : '';
    const pair = { cert: pem, key: pem };
    const isOwn = () => new X509Certificate(pem).subject.split('\n').includes(`CN=${this.commonName}`);
    return isUsable(pair) && isOwn() ? pair : undefined;
  }

  private async obtain(access: Access): Promise<KeyPair> {
    const { commonName, self } = this;
    const requests = connectAs(self, access).of(CertificateSigningRequests);
    const { request, key } = await createSigningRequest({ commonName, organization: 'system:ovn-nodes' });
    const spec = {
      request: base64(request),
      signerName: 'kubernetes.io/kube-apiserver-client',
      usages: ['digital signature', 'client auth'],
      expirationSeconds: Math.round(milliseconds(this.flags.text('cert-duration') ?? '10m') / 1000),
    };
    const { name } = (await requests.create({ metadata: { generateName: 'csr-' }, spec })).metadata;
    for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await pause(POLL_MS, self.signal)) {
      self.signal.throwIfAborted();
      const { certificate, conditions } = (await requests.get(name))?.status ?? {};
      if (certificate) return this.store({ cert: Buffer.from(certificate, 'base64').toString(), key });
      const denial = conditions?.find(({ type }) => type === 'Denied');
      if (denial) throw new Error(`certificate was not signed: ${denial.message ?? ''}`);
    }
    throw new Error('certificate was not signed: context deadline exceeded');
  }

  private store(pair: KeyPair): KeyPair {
    const { disk } = this.self;
    // A test renews many times a second, and each time must leave a file of its own.
    this.storedAt = Math.max(Date.now(), this.storedAt + 1000);
    const stamp = new Date(this.storedAt).toISOString().slice(0, 19).replace(/[T:]/g, '-');
    for (const file of [this.file(stamp), this.file('current')]) disk.write(file, pair.cert + pair.key);
    return pair;
  }

  private file(suffix: string): string {
    return win32.join(this.folder, `ovnkube-client-${suffix}.pem`);
  }
}
