// What passes between a host's workflow, its activities and whoever follows it. Workflows import this: no zod here.

import type { HostInput } from '../api/inputs.js';
import type { Phase } from '../api/phase.js';
import type { HostAction } from './names.js';
import type { Reason } from './reasons/index.js';

export interface Run {
  /** The name of the WindowsHost. */
  host: string;
  action: HostAction;
  /** Started by a person or a script, not by the reconciler. */
  byHand: boolean;
  options: Omit<HostInput, 'host'>;
}

/** The first argument of each activity on a host: the run, and what the host's status should say meanwhile. */
export interface Step extends Run {
  phase: Phase;
  reason: Reason;
  message: string;
}

/** The answer to the progress query: the latest lines, and how many came before them. */
export interface Progress {
  skipped: number;
  lines: string[];
}

export interface HostResult {
  host: string;
  outcome:
    | 'joined'
    | 'upgraded'
    | 'repaired'
    | 'unchanged'
    | 'drained'
    | 'uncordoned'
    | 'rebooted'
    | 'removed'
    | 'moved'
    | 'yielded'
    | 'adopted'
    | 'replaced';
  message: string;
  /** What a forced removal could not take off the machine. */
  leftovers?: string[];
}

/** What a run is doing, is waiting for, or failed of. Programs branch on the reason; people read the message. */
export interface Notice {
  reason: Reason;
  message: string;
}

export type Ending<Result = HostResult> = { result: Result } | { failure: Notice };

export const CANCELLED = 'Cancelled';
/** The run gave way to another, or is no longer wanted. That is no fault of the host. */
export const YIELDED = 'Yielded';

/** Why a node may be taken out of service: it holds a slot, or it is not serving anyway. */
export type Permit = 'slot' | 'down';

export interface SlotNeed {
  /** `liveUpgrade` asks for no slot. It only waits until a first host has proved an upgrade that needs no drain. */
  purpose: 'join' | 'advance' | 'repair' | 'rollback' | 'reboot' | 'vacate' | 'replace' | 'liveUpgrade';
  /** The fingerprint of the desired state that the run has staged. */
  target?: string;
  /** From then on its plan is old enough to be made again, if the run is next for a slot. In epoch milliseconds. */
  staleAt?: number;
}
