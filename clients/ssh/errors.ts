import { keyFingerprint } from '../../model/api/host-key.js';
import { CasementError } from '../../model/util/errors.js';

/** The host refused the key. It is retried for a while, since on its first boot a host may not have the key yet. */
export class AuthError extends CasementError {
  constructor(address: string, username: string, fingerprint: string) {
    super(
      'KeyRefused',
      `${address} refused the key ${fingerprint} for user ${username}. Check the user name, and that the public key is in ` +
        'C:\\ProgramData\\ssh\\administrators_authorized_keys (not the per-user file), saved as UTF-8 and ' +
        'open to SYSTEM and Administrators only.',
    );
  }
}

export class HostKeyError extends CasementError {
  constructor(
    address: string,
    expected: string,
    readonly offered: string,
  ) {
    super(
      'HostKeyMismatch',
      `${address} shows the host key ${offered}, but ${keyFingerprint(expected)} is expected, so nothing was sent to it. ` +
        `If the host was rebuilt, run "casement repin ${address}", or correct hostKey= if its entry has one.`,
    );
  }
}

export class UnreachableError extends CasementError {
  constructor(
    address: string,
    port: number,
    readonly detail: string,
  ) {
    const remedy = 'Check the address and port, and that sshd runs and the firewall lets it in.';
    super('HostUnreachable', `Cannot reach ${address} on port ${port}: ${detail}. ${remedy}`);
  }
}
