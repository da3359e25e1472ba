// What has begun on a host and is not finished. It is kept in the host's status, so any run can carry it on.

import { z } from 'zod';
import { BootSchema } from '../desired-state/boot.js';

const operation = <Type extends string, Fields extends z.ZodRawShape>(type: Type, fields: Fields) =>
  z.object({ type: z.literal(type), ...fields });

export const ReplacementSchema = z.object({
  machineSet: z.string().describe('For Replacing, the MachineSet of the deleted Machine.'),
  others: z
    .array(z.string())
    .describe("For Replacing, the UIDs of the MachineSet's Machines at the time of the deletion."),
});

export const OperationSchema = z.discriminatedUnion('type', [
  // The node may have no credentials in these two.
  operation('Joining', {}),
  operation('Removing', {}),
  operation('Switching', {
    target: z.string().describe('For Switching, the hash of the revision that the host switches to.'),
  }),
  operation('Restarting', { boot: BootSchema.describe('For Restarting, the boot of Windows that the restart ends.') }),
  operation('Verifying', {}),
  // The Machine has been deleted, and keeps its slot until another serves.
  operation('Replacing', ReplacementSchema.shape),
  operation('Probation', {
    since: z.string().describe('For Probation, when it began.'),
    until: z.string().describe('For Probation, when it ends.'),
    readySince: z
      .string()
      .optional()
      .describe("For Probation, the last transition time of the Node's Ready condition when it began."),
    verifiedAt: z
      .number()
      .describe(
        "For Probation, when the node was verified, in epoch milliseconds by the host's clock. A service that starts later fails the probation.",
      ),
  }),
  // The node has failed its probation, and has not begun to switch back.
  operation('RollingBack', { cause: z.string().describe('For RollingBack, how the node failed its probation.') }),
]);

export type Operation = z.infer<typeof OperationSchema>;

interface Host {
  status: { operation?: Operation };
}

/** The host's operation, if it is of this type. */
export function operationOf<Type extends Operation['type']>({ status: { operation } }: Host, type: Type) {
  return operation?.type === type ? (operation as Extract<Operation, { type: Type }>) : undefined;
}

const TOUCHES_SERVICES: Record<Operation['type'], boolean> = {
  Joining: true,
  Removing: true,
  Switching: true,
  Restarting: true,
  Verifying: true,
  Replacing: true,
  Probation: false,
  RollingBack: false,
};

/** Its services were touched, and the node has not been verified since. It keeps its cordon and its slot. */
export const isUnverified = ({ status: { operation } }: Host) => !!operation && TOUCHES_SERVICES[operation.type];

/** It was changed and verified, and serves while it is watched. */
export const isOnProbation = (host: Host) => operationOf(host, 'Probation') !== undefined;

/** It is on probation, or has failed it. If it is down, the change is the likely cause. */
export const isSuspect = (host: Host) => isOnProbation(host) || operationOf(host, 'RollingBack') !== undefined;

/** It has a change that has not passed yet, and so may have to be rolled back. */
export const hasUnprovenChange = (host: Host & { status: { tryingTarget?: string } }) =>
  isSuspect(host) || operationOf(host, 'Switching') !== undefined || !!host.status.tryingTarget;

export const isReplacing = (host: Host) => operationOf(host, 'Replacing') !== undefined;

/** A join or a removal was cut off, so the node has to join again. */
export const mayLackCredentials = ({ status: { operation } }: Host) =>
  operation?.type === 'Joining' || operation?.type === 'Removing';

/** For a step that touches services on the way of a larger operation, which it must not overwrite. */
export function verifying(host: Host): Operation {
  return (isUnverified(host) && host.status.operation) || { type: 'Verifying' };
}

/** A restart ends with a switch to the state that the host has, and is not over until that is verified. */
export function switching(host: Host & { status: { target?: string } }, target: string): Operation {
  return (host.status.target === target && operationOf(host, 'Restarting')) || { type: 'Switching', target };
}
