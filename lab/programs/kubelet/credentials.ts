import { win32 } from 'node:path';
import type { Kube } from '../../../clients/kube/client.js';
import { errorMessage } from '../../errors.js';
import type { Machine } from '../../host/program.js';
import { createAuthority, type KeyPair } from '../../util/pki.js';
import { aborted } from '../../util/waiting.js';
import { isUsable } from '../pem.js';
import { perMachine, type Process } from '../process.js';
import { CertificateStore, type CertificateKind } from './certificates.js';
import { Connection, readKubeconfig, writeKubeconfig, type Access } from './kubeconfig.js';
import type { KubeletOptions } from './options.js';
import type { KubeletServer } from './server.js';

const renewals = perMachine<CertificateKind, () => Promise<unknown>>();

/** Makes a running kubelet renew now, as it would near expiry. Resolves once it has stored the new certificate. */
export async function renewCertificate(host: { machine: Machine }, kind: CertificateKind): Promise<void> {
  const renew = renewals(host.machine).get(kind);
  if (!renew) throw new Error(`No kubelet on ${host.machine.hostname} holds a ${kind} certificate that it rotates.`);
  await renew();
}

function offerRenewal(self: Process, kind: CertificateKind, renew: () => Promise<unknown>): void {
  const offered = renewals(self.machine).set(kind, renew);
  void aborted(self.signal).then(() => offered.get(kind) === renew && offered.delete(kind));
}

/** The kubelet's identity. The files are read once, at the start: a token replaced later is not noticed. */
export class Credentials {
  private readonly store: CertificateStore;
  private readonly access: Access;
  private readonly bootstrapping: boolean;

  constructor(
    private readonly self: Process,
    private readonly options: KubeletOptions,
    private readonly kubeconfig: string,
  ) {
    this.store = new CertificateStore(self, options, 'client');
    const { bootstrapKubeconfig } = options;
    this.bootstrapping = bootstrapKubeconfig !== undefined && !this.hasWorkingKubeconfig();
    try {
      this.access = readKubeconfig(self.disk, (this.bootstrapping && bootstrapKubeconfig) || kubeconfig);
    } catch (cause) {
      const which = this.bootstrapping ? 'bootstrap kubeconfig' : 'kubeconfig';
      throw new Error(`unable to load ${which}: ${errorMessage(cause)}`, { cause });
    }
  }

  /** Resolves once the kubelet can speak as its node. */
  async connect(): Promise<Kube> {
    const { self, store } = this;
    const rotates = this.options.config.rotateCertificates;
    const connection = new Connection(this.access);
    void aborted(self.signal).then(() => connection.kube.close());
    const renew = async () => connection.use(await store.obtain(connection.kube));
    const saveKubeconfig = () => writeKubeconfig(self.disk, this.kubeconfig, this.access.cluster, store.currentFile);

    // With rotation on, the real kubelet writes its kubeconfig before it has a certificate.
    if (this.bootstrapping && rotates) saveKubeconfig();
    const stored = rotates ? store.current() : undefined;
    if (stored) connection.use(stored);
    else if (this.bootstrapping) await renew();
    if (this.bootstrapping && !rotates) saveKubeconfig();
    if (rotates) offerRenewal(self, 'client', renew);
    return connection.kube;
  }

  private hasWorkingKubeconfig(): boolean {
    try {
      return isUsable(readKubeconfig(this.self.disk, this.kubeconfig).pair);
    } catch {
      return false;
    }
  }
}

/** Gives the server a certificate that the cluster has signed, and keeps it current. */
export async function bootstrapServing(self: Process, store: CertificateStore, kube: Kube, server: KubeletServer) {
  const renew = async () => (server.certificate = await store.obtain(kube));
  server.certificate = store.current() ?? (await renew());
  offerRenewal(self, 'serving', renew);
}

export async function selfSignedCertificate({ disk }: Process, options: KubeletOptions): Promise<KeyPair> {
  const [certFile, keyFile] = [
    win32.join(options.certFolder, 'kubelet.crt'),
    win32.join(options.certFolder, 'kubelet.key'),
  ];
  if (!disk.isFile(certFile) || !disk.isFile(keyFile)) {
    const { nodeName } = options;
    const authority = await createAuthority(`${nodeName}-ca`);
    const { cert, key } = await authority.issue({ commonName: nodeName, hosts: [nodeName] }, 'serverAuth');
    disk.write(keyFile, key);
    disk.write(certFile, cert + authority.cert);
  }
  return { cert: disk.read(certFile), key: disk.read(keyFile) };
}
