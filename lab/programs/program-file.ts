import { createHash } from 'node:crypto';
import { z } from 'zod';

const IdentitySchema = z.object({
  name: z.enum([
    'kubelet',
    'kube-log-runner',
    'containerd',
    'containerd-shim-runhcs-v1',
    'csi-proxy',
    'windows_exporter',
    'ecr-credential-provider',
    'azure-cloud-node-manager',
    'kube-proxy',
    'hybrid-overlay-node',
    'host-local',
    'win-bridge',
    'win-overlay',
    'windows-instance-config-daemon',
    'idle-service',
  ]),
  version: z.string(),
  defect: z.enum(['never-starts', 'crashes']).optional(),
  /** Makes the file as large as the real program's. */
  mebibytes: z.int().optional(),
});

export type ProgramIdentity = z.infer<typeof IdentitySchema>;

/** `never-starts` exits in Start Pending; `crashes` exits just after its service is Running. */
export type Defect = NonNullable<ProgramIdentity['defect']>;

const SIGNATURE = 'MZ casement lab stand-in';

/** Every byte value, in more than one SFTP packet, so that a copy made as text or cut short does not run. */
const BODY = Buffer.from(Array.from({ length: 96 * 1024 }, (_, at) => at % 256));

/** It repeats too seldom for gzip to notice. */
const MEBIBYTE = createHash('shake256', { outputLength: 2 ** 20 }).digest();

function fileParts({ name, version, defect, mebibytes }: ProgramIdentity): Buffer[] {
  const head = Buffer.from(`${SIGNATURE}\n${JSON.stringify({ name, version, defect, mebibytes })}\n`);
  return [head, BODY, ...Array.from({ length: mebibytes ?? 0 }, () => MEBIBYTE)];
}

export const programFile = (identity: ProgramIdentity): Buffer => Buffer.concat(fileParts(identity));

export function identify(content: Buffer): ProgramIdentity | undefined {
  const [, description = ''] = content.toString('latin1', 0, 512).split('\n');
  try {
    const identity = IdentitySchema.parse(JSON.parse(description));
    let at = 0;
    const isWhole = fileParts(identity).every((part) => part.equals(content.subarray(at, (at += part.length))));
    return isWhole && at === content.length ? identity : undefined;
  } catch {
    return undefined;
  }
}
