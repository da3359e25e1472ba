import { win32 } from 'node:path';
import { watchChanges, waitForResult } from '../../../clients/kube/changes.js';
import type { Kube } from '../../../clients/kube/client.js';
import { CertificateSigningRequests } from '../../../clients/kube/resources.js';
import { base64 } from '../../cluster/kubeconfig.js';
import { errorMessage } from '../../errors.js';
import { createSigningRequest, type KeyPair } from '../../util/pki.js';
import { pause } from '../../util/waiting.js';
import { isUsable } from '../pem.js';
import type { Process } from '../process.js';
import type { KubeletOptions } from './options.js';

const LOOK_AGAIN_MS = 10_000;
const FIRST_BACKOFF_MS = 2000;
const LONGEST_BACKOFF_MS = 32_000;

const KINDS = {
  client: { prefix: 'kubelet-client', signerName: 'kubernetes.io/kube-apiserver-client-kubelet', usage: 'client auth' },
  serving: { prefix: 'kubelet-server', signerName: 'kubernetes.io/kubelet-serving', usage: 'server auth' },
};

export type CertificateKind = keyof typeof KINDS;

/** One of the kubelet's two certificates: its files in the certificate folder, and the requests for it. */
export class CertificateStore {
  readonly currentFile: string;

  constructor(
    private readonly self: Process,
    private readonly options: KubeletOptions,
    private readonly kind: CertificateKind,
    private readonly hosts: string[] = [],
  ) {
    this.currentFile = this.file('current');
  }

  current(): KeyPair | undefined {
    if (!this.self.disk.isFile(this.currentFile)) return undefined;
    const pem = this.self.disk.read(this.currentFile);
    const pair = { cert: pem, key: pem };
    return isUsable(pair, this.hosts) ? pair : undefined;
  }

  /** Asks until a certificate is issued, with a new key and request after each refusal. */
  async obtain(kube: Kube): Promise<KeyPair> {
    const { self } = this;
    for (let backoff = FIRST_BACKOFF_MS; ; backoff = Math.min(backoff * 2, LONGEST_BACKOFF_MS)) {
      self.signal.throwIfAborted();
      try {
        const pair = await this.request(kube);
        const stamp = new Date().toISOString().slice(0, 19).replace(/[T:]/g, '-');
        for (const file of [this.file(stamp), this.currentFile]) self.disk.write(file, pair.cert + pair.key);
        self.log(`Stored a new ${this.kind} certificate`);
        return pair;
      } catch (error) {
        self.signal.throwIfAborted();
        self.log(`Failed while requesting a signed ${this.kind} certificate: ${errorMessage(error)}`);
        await pause(backoff, self.signal);
      }
    }
  }

  private async request(kube: Kube): Promise<KeyPair> {
    const { signerName, usage } = KINDS[this.kind];
    const subject = { commonName: `system:node:${this.options.nodeName}`, organization: 'system:nodes' };
    const { request, key } = await createSigningRequest({ ...subject, hosts: this.hosts });
    const requests = kube.of(CertificateSigningRequests);
    const { metadata } = await requests.create({
      metadata: { generateName: 'csr-' },
      spec: { request: base64(request), signerName, usages: ['digital signature', usage] },
    });
    this.self.log(`Waiting for ${this.kind} certificate request ${metadata.name} to be approved`);
    const changes = watchChanges(requests, { fieldSelector: `metadata.name=${metadata.name}` });
    const waiting = { watching: [changes], signal: this.self.signal, forMs: Infinity, everyMs: LOOK_AGAIN_MS };
    const look = async () => {
      const found = await requests.get(metadata.name);
      if (!found) throw new Error(`${metadata.name} was deleted`);
      const { certificate, conditions = [] } = found.status ?? {};
      if (certificate) return Buffer.from(certificate, 'base64').toString();
      const refusal = conditions.find(({ type }) => type === 'Denied' || type === 'Failed');
      if (refusal) throw new Error(`${metadata.name} is ${refusal.type}: ${refusal.message ?? ''}`);
      return '';
    };
    return { cert: await waitForResult(look, { ...waiting, until: Boolean }), key };
  }

  private file(suffix: string): string {
    return win32.join(this.options.certFolder, `${KINDS[this.kind].prefix}-${suffix}.pem`);
  }
}
