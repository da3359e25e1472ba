import type { X509Certificate } from 'node:crypto';
import { TLSSocket } from 'node:tls';
import semver from 'semver';
import { errorMessage } from '../../errors.js';
import type { KeyPair } from '../../util/pki.js';
import { listen, NOT_FOUND, type Reply, type Request } from '../listening.js';
import { certificatesIn } from '../pem.js';
import type { Process } from '../process.js';
import type { KubeletConfig } from './config.js';

const CLIENT_AUTH = '1.3.6.1.5.5.7.3.2';

/** The kubelet's HTTPS port. It authenticates by client certificate, and authorises whoever that admits. */
export class KubeletServer {
  /** Handshakes fail while there is none. */
  certificate: KeyPair | undefined;
  private readonly authoritiesAtStart: X509Certificate[];
  private authorities: X509Certificate[];

  constructor(
    private readonly self: Process,
    private readonly config: KubeletConfig,
  ) {
    this.authorities = this.authoritiesAtStart = this.readAuthorities();
  }

  listen(): void {
    const { enableServer, address, port } = this.config;
    if (!enableServer) return;
    const tls = () => {
      if (!this.certificate) throw new Error('no serving certificate available for the kubelet');
      return { ...this.certificate, requestCert: true, rejectUnauthorized: false };
    };
    listen(this.self, { address, port, tls, answer: (request) => this.answer(request) });
  }

  private answer({ socket, url }: Request): Reply {
    const client = socket instanceof TLSSocket ? socket.getPeerX509Certificate() : undefined;
    if (!this.admits(client)) return { status: 401, body: 'Unauthorized' };
    if (url === '/healthz') return { status: 200, body: 'ok' };
    return url === '/configz' ? { status: 200, body: JSON.stringify({ kubeletconfig: this.config }) } : NOT_FOUND;
  }

  private admits(client: X509Certificate | undefined): boolean {
    try {
      this.authorities = this.readAuthorities();
    } catch (error) {
      this.self.complain('Keeping the last good client CA', errorMessage(error));
    }
    // A Go client withholds a certificate whose issuer the server has not named in the handshake.
    if (!client || !this.advertised().some(({ subject }) => subject === client.issuer)) {
      return this.config.authentication.anonymous?.enabled ?? false;
    }
    const usages = client.keyUsage as string[] | undefined;
    const usable = Date.parse(client.validTo) > Date.now() && (usages?.includes(CLIENT_AUTH) ?? true);
    return usable && this.authorities.some((ca) => client.checkIssued(ca) && client.verify(ca.publicKey));
  }

  private advertised(): X509Certificate[] {
    const gate = this.config.featureGates?.ReloadKubeletClientCAFile ?? true;
    return gate && semver.gte(this.self.identity.version, '1.36.0') ? this.authorities : this.authoritiesAtStart;
  }

  private readAuthorities(): X509Certificate[] {
    const file = this.config.authentication.x509.clientCAFile;
    if (!file) return [];
    const found = this.self.disk.isFile(file) ? certificatesIn(this.self.disk.read(file)) : [];
    if (found.length === 0)
      throw new Error(`unable to load client CA file ${file}: it is missing or has no certificate`);
    return found;
  }
}
