import type { Drive } from './drive.js';
import { describeError, type ErrorDetails } from './errors.js';
import { Fields } from './fields.js';
import type { Files } from './files.js';
import type { Session } from './session.js';
import type { System } from './system.js';
import { object, type PowerShellObject, type Properties, type Value } from './values.js';

/** A Windows command that PowerShell binds and `run` carries out. */
export interface Cmdlet {
  name: string;
  /**
   * Each is a C# type, `switch`, or choices such as `On|Off`; then any of a position, `required`, `piped`,
   * `filled` (neither null nor empty), `byName` (piped by property name), `gathered` (piped, and given all at once) and `alias=A,B`.
   */
  parameters: Record<string, string>;
  /** Each lists the parameters that go together, the mandatory ones with a `!` after them. */
  parameterSets?: string[];
  /** Takes -WhatIf and -Confirm, unless `confirmation` is `none`. */
  changes?: boolean;
  /** With `asked`, it prompts unless it is given `-Confirm:$false`. */
  confirmation?: 'none' | 'asked';
  /** For a command outside PowerShell's own modules. */
  module?: WindowsModule;
  run(call: Invocation): void | Promise<void>;
}

export interface WindowsModule {
  name: string;
  /** Where its cmdlets' classes are. A module of functions has none. */
  namespace?: string;
  isPresent?(system: System): boolean;
}

/** What follows the comma in a FullyQualifiedErrorId. */
export function errorSource({ name, module }: Cmdlet): string {
  const namespace = module ? module.namespace : 'Microsoft.PowerShell.Commands';
  return namespace ? `${namespace}.${name.replace('-', '')}Command` : name;
}

export type Emitted = { output: Value } | { warning: string } | { error: ErrorDetails };

export class Invocation extends Fields {
  readonly emitted: Emitted[] = [];
  readonly system: System;
  readonly drive: Drive;
  /** The drive as the caller's account may use it. */
  readonly files: Files;

  constructor(
    readonly session: Session,
    parameters: unknown,
    readonly location: string,
    readonly showsProgress: boolean,
  ) {
    super(parameters);
    this.system = session.system;
    this.drive = session.system.drive;
    this.files = session.logon.files;
  }

  output(...values: Value[]): void {
    this.emitted.push(...values.map((output) => ({ output })));
  }

  warn(warning: string): void {
    this.emitted.push({ warning });
  }

  report(error: unknown, id?: string): void {
    this.emitted.push({ error: describeError(error, id) });
  }

  /** Reports an item's failure and carries on with the next, as cmdlets do. */
  async each<T>(items: Iterable<T>, action: (item: T) => unknown, errorId?: string): Promise<void> {
    for (const item of items) {
      try {
        this.session.process.killed.throwIfAborted();
        await action(item);
      } catch (error) {
        this.report(error, errorId);
      }
    }
  }
}

export interface MemberResult {
  value?: Value;
  /** Properties of the object that now have another value. */
  changed?: Properties;
}

export type Member = (self: Fields, args: unknown[], session: Session) => MemberResult | Promise<MemberResult>;

/** A .NET class whose methods and lazy properties are answered here. */
export interface ObjectClass {
  type: string;
  methods: Record<string, Member>;
  getters: Record<string, Member>;
}

export function instantiate({ type, methods, getters }: ObjectClass, properties: Properties): PowerShellObject {
  return { ...object(type, properties), methods: Object.keys(methods), getters: Object.keys(getters) };
}
