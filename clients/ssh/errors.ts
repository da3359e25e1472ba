import { keyFingerprint } from '../../model/api/host-key.js';
import { CasementError, hasReason } from '../../model/util/errors.js';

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

interface BastionLogin {
  address: string;
  port: number;
  username: string;
  key: { fingerprint: string };
  hostKey: string;
}

export function bastionForbids({ address, username }: BastionLogin, destination: string): CasementError {
  const remedy = "Check AllowTcpForwarding and PermitOpen in its sshd_config, and the options on the key's line.";
  const message = `The bastion ${address} does not let ${username} forward to ${destination}. ${remedy}`;
  return new CasementError('BastionRefusedForwarding', message);
}

/**
 * Gives a failure at the bastion its own reason. A host's reason would get a Machine replaced, or put the host's pinned
 * key in doubt. A refused key is not retried, because bastions ban clients that keep failing.
 */
export function toBastionError({ address, port, username, key, hostKey }: BastionLogin, error: unknown): unknown {
  if (error instanceof AuthError) {
    const remedy = "Check spec.ssh.bastion, and that the public key is in that user's authorized_keys there.";
    const message = `The bastion ${address} refused the key ${key.fingerprint} for user ${username}. ${remedy}`;
    return new CasementError('BastionKeyRefused', message);
  }
  if (error instanceof HostKeyError) {
    const fault = `shows the host key ${error.offered}, but ${keyFingerprint(hostKey)} is expected`;
    const remedy = 'If it was rebuilt, correct spec.ssh.bastion.hostKey.';
    const message = `The bastion ${address} ${fault}, so nothing was sent to it. ${remedy}`;
    return new CasementError('BastionHostKeyMismatch', message);
  }
  if (!hasReason(error, 'HostUnreachable', 'ConnectionLost')) return error;
  const detail = error instanceof UnreachableError ? error.detail : 'the connection ended';
  const remedy = 'Check spec.ssh.bastion, and that its sshd runs.';
  const message = `Cannot reach the bastion ${address} on port ${port}: ${detail}. ${remedy}`;
  return new CasementError('BastionUnreachable', message);
}
