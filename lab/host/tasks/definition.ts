// A task as Task Scheduler stores it, under the names of its CIM classes, with the limits of its XML schema.
import { z } from 'zod';
import { cimError } from '../cim.js';

const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;
const UNITS_MS = [365 * DAY_MS, 30 * DAY_MS, DAY_MS, 60 * MINUTE_MS, MINUTE_MS, 1000];
const DURATION = /^P(?!$)(?:(\d{1,5})Y)?(?:(\d{1,5})M)?(?:(\d{1,5})D)?(?:T(?!$)(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?)?$/;

export function parseDuration(duration = 'PT0S'): number {
  const parts = DURATION.exec(duration) ?? [];
  return UNITS_MS.reduce((sum, unit, index) => sum + unit * Number(parts[index + 1] ?? 0), 0);
}

export function formatDuration(ms: number): string {
  const part = (count: number, unit: string) => (Math.floor(count) ? `${Math.floor(count)}${unit}` : '');
  const time = part((ms % DAY_MS) / 3_600_000, 'H') + part((ms / MINUTE_MS) % 60, 'M') + part((ms / 1000) % 60, 'S');
  const days = part(ms / DAY_MS, 'D');
  return days && !time ? `P${days}` : `P${days}T${time || '0S'}`;
}

/** The host's time zone is UTC. */
export const parseBoundary = (boundary: string): number =>
  Date.parse(/(Z|[+-]\d\d:\d\d)$/.test(boundary) ? boundary : `${boundary}Z`);

const duration = z.string().regex(DURATION);
const period = duration.refine((text) => parseDuration(text) >= MINUTE_MS);
const interval = period.refine((text) => parseDuration(text) <= 31 * DAY_MS);
const boundary = z.iso.datetime({ local: true, offset: true }).optional();
const flag = (fallback: boolean) =>
  z
    .union([z.boolean(), z.stringbool({ truthy: ['true', '1'], falsy: ['false', '0'], case: 'sensitive' })])
    .default(fallback);

const repetition = z
  .strictObject({ Interval: interval, Duration: period.optional(), StopAtDurationEnd: flag(false) })
  .refine(({ Interval, Duration }) => !Duration || parseDuration(Duration) >= parseDuration(Interval));

const trigger = z
  .strictObject({
    Kind: z.enum(['Boot', 'Time', 'Registration', 'Logon']),
    Enabled: flag(true),
    StartBoundary: boundary,
    EndBoundary: boundary,
    Delay: duration.optional(),
    RandomDelay: duration.optional(),
    ExecutionTimeLimit: duration.optional(),
    Repetition: repetition.optional(),
  })
  .refine(({ Kind, StartBoundary }) => Kind !== 'Time' || StartBoundary, { path: ['StartBoundary'] });

export const SETTINGS = z.strictObject({
  AllowDemandStart: flag(true),
  AllowHardTerminate: flag(true),
  DisallowStartIfOnBatteries: flag(true),
  DisallowStartOnRemoteAppSession: flag(false),
  Enabled: flag(true),
  ExecutionTimeLimit: duration.default('PT72H'),
  Hidden: flag(false),
  MultipleInstances: z.enum(['Parallel', 'Queue', 'IgnoreNew', 'StopExisting']).default('IgnoreNew'),
  Priority: z.coerce.number().int().min(0).max(10).default(7),
  RestartCount: z.coerce.number().int().min(0).default(0),
  RestartInterval: interval.optional(),
  RunOnlyIfIdle: flag(false),
  RunOnlyIfNetworkAvailable: flag(false),
  StartWhenAvailable: flag(false),
  StopIfGoingOnBatteries: flag(true),
  UseUnifiedSchedulingEngine: flag(true),
  WakeToRun: flag(false),
});

const action = z.strictObject({
  Execute: z.string().min(1).max(260),
  Arguments: z.string().optional(),
  WorkingDirectory: z.string().max(260).optional(),
});

const DEFINITION = z.strictObject({
  Author: z.string().optional(),
  Description: z.string().optional(),
  Documentation: z.string().optional(),
  Source: z.string().optional(),
  Version: z.string().optional(),
  Actions: z.array(action).min(1).max(32),
  Triggers: z.array(trigger).max(48),
  Principal: z.strictObject({
    /** A SID, once the task is registered. */
    UserId: z.string().optional(),
    LogonType: z.enum(['Password', 'S4U', 'Interactive', 'ServiceAccount', 'InteractiveOrPassword']).optional(),
    RunLevel: z.enum(['Limited', 'Highest']).default('Limited'),
  }),
  Settings: SETTINGS.refine(({ RestartCount, RestartInterval }) => RestartCount > 0 === Boolean(RestartInterval)),
});

export type Definition = z.infer<typeof DEFINITION>;
export type Trigger = z.infer<typeof trigger>;

export const unexpectedNode = (name: string) =>
  cimError('0x80041316', 'InvalidArgument', [
    `The task XML contains an unexpected node. ${name}`,
    `Die Aufgaben-XML enthält einen unerwarteten Knoten. ${name}`,
  ]);

export const badValue = (name: string) =>
  cimError('0x80041318', 'InvalidArgument', [
    `The task XML contains a value which is incorrectly formatted or out of range. ${name}`,
    `Die Aufgaben-XML enthält einen Wert, der falsch formatiert ist oder außerhalb des Bereichs liegt. ${name}`,
  ]);

export function checkDefinition(draft: unknown): Definition {
  const { data, error } = DEFINITION.safeParse(draft);
  if (data) return data;
  const [issue] = error.issues;
  throw issue?.code === 'unrecognized_keys' ? unexpectedNode(issue.keys.join()) : badValue(issue?.path.join('.') ?? '');
}
