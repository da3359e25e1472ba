import { CasementError } from '../../model/errors.js';
import { keyFingerprint } from '../../model/host-key.js';

/** A host on its first boot may answer before its key is written, so this is worth retrying, though not for ever. */
export class AuthError extends CasementError {
  constructor(address: string, username: string, fingerprint: string) {
    super(
      'KeyRefused',
      `${address} refused the key ${fingerprint} for user ${username}. Check the user name, and that the public key is in ` +
        'C:\\ProgramData\\ssh\\administrators_authorized_keys (not the per-user file), saved as UTF-8 and ' +
        'open to SYSTEM and Administrators only.',
      { transient: true },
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
  constructor(address: string, port: number, cause: string) {
    const remedy = 'Check the address and port, and that sshd runs and the firewall lets it in.';
    super('HostUnreachable', `Cannot reach ${address} on port ${port}: ${cause}. ${remedy}`, { transient: true });
  }
}

/** Whatever was asked of the host may or may not have happened. */
export class ConnectionLostError extends CasementError {
  constructor(address: string, cause: string) {
    super('ConnectionLost', `The connection to ${address} ended in mid-call: ${cause}.`, { transient: true });
  }
}
