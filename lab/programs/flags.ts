// Command lines as Go programs read them.

export interface FlagSet {
  /** Flags that need no value, and take one only after `=`. */
  switches: readonly string[];
  valued: readonly string[];
  /** `go` takes `-name` and `--name` alike, and stops at the first other word. `pflag` wants two dashes. */
  style: 'go' | 'pflag';
  /** Flags may follow other words. */
  interspersed?: boolean;
}

export const DURATION = /^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$/;
export const QUANTITY = /^[0-9]+(\.[0-9]+)?([KMGTPE]i|[numkMGTPE]|e[0-9]+)?$/;

const TRUE = /^(1|t|T|true|TRUE|True)$/;
const FALSE = /^(0|f|F|false|FALSE|False)$/;

export const words = (text: string) => text.trim().split(/\s+/);

export class Flags {
  /** The words that are not flags. */
  readonly rest: string[];
  private readonly values = new Map<string, string[]>();

  constructor(
    args: readonly string[],
    private readonly set: FlagSet,
  ) {
    this.rest = [...args];
    const others: string[] = [];
    for (let word; (word = this.rest.shift()) !== undefined && word !== '--';) {
      if (/^-./.test(word)) this.take(word);
      else others.push(word);
      if (others.length > 0 && !set.interspersed) break;
    }
    this.rest.unshift(...others);
  }

  /** The last value given. */
  text(name: string): string | undefined {
    return this.values.get(name)?.at(-1);
  }

  isOn(name: string): boolean | undefined {
    const value = this.text(name);
    return value === undefined ? undefined : TRUE.test(value);
  }

  /** The comma-separated items of every use of the flag. */
  list(name: string): string[] | undefined {
    return this.values.get(name)?.flatMap((value) => value.split(',').filter(Boolean));
  }

  expect(name: string, form: RegExp): void {
    const value = this.text(name);
    if (value !== undefined && !form.test(value)) throw new Error(`invalid value "${value}" for flag ${name}`);
  }

  private take(word: string): void {
    const [, dashes = '', name = '', attached] = /^(--?)([^=]*)(?:=(.*))?$/s.exec(word) ?? [];
    if (this.set.style === 'pflag' && dashes === '-' && name.length > 1) {
      throw new Error(`unknown shorthand flag in ${word}`);
    }
    const value = this.takeValue(name, attached, dashes + name);
    this.values.set(name, [...(this.values.get(name) ?? []), value]);
  }

  private takeValue(name: string, attached: string | undefined, spelled: string): string {
    if (this.set.switches.includes(name)) {
      const value = attached ?? 'true';
      if (TRUE.test(value) || FALSE.test(value)) return value;
      throw new Error(`invalid boolean value "${value}" for ${spelled}`);
    }
    if (!this.set.valued.includes(name)) throw new Error(`unknown flag: ${spelled}`);
    const value = attached ?? this.rest.shift();
    if (value === undefined) throw new Error(`flag needs an argument: ${spelled}`);
    return value;
  }
}
