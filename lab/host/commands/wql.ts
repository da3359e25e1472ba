import { cimError } from '../cim.js';
import { PowerShellError } from '../errors.js';
import { findIgnoringCase } from '../text.js';
import type { Properties, Value } from '../values.js';

type Test = (instance: Properties) => boolean;

export const invalidQuery = (): PowerShellError =>
  cimError('0x80041017', 'InvalidArgument', ['Invalid query', 'Die Anfrage ist ungültig.']);

const COMPARISONS: Record<string, (order: number) => boolean> = {
  '=': (order) => order === 0,
  '<>': (order) => order !== 0,
  '!=': (order) => order !== 0,
  '<': (order) => order < 0,
  '>': (order) => order > 0,
  '<=': (order) => order <= 0,
  '>=': (order) => order >= 0,
};

function plain(value: Value | undefined): string | undefined {
  if (value === null || value === undefined) return undefined;
  if (typeof value !== 'object') return String(value).toLowerCase();
  return 'value' in value ? plain(value.value) : undefined;
}

/** A backslash escapes only itself or a quote, so a Windows path needs each of its own doubled. */
function literal(token: string): string {
  if (/^(-?\d+|true|false)$/i.test(token)) return token.toLowerCase();
  if (!/^(['"])([^\\]|\\['"\\])*\1$/s.test(token)) throw invalidQuery();
  return token.slice(1, -1).replace(/\\(.)/g, '$1').toLowerCase();
}

function like(pattern: string): RegExp {
  const translate = (part: string) =>
    ({ '%': '.*', _: '.' })[part] ?? (part.length > 1 ? part : part.replace(/\W/, '\\$&'));
  return new RegExp(`^${pattern.replace(/\[[^\]\\]+\]|./gs, translate)}$`, 's');
}

/** The WHERE clause of WQL: comparisons, LIKE and IS NULL, under NOT, AND, OR and brackets. */
class Parser {
  private readonly tokens: string[];

  constructor(
    filter: string,
    private readonly known: readonly string[],
  ) {
    this.tokens = filter.match(/'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[<>!]=|<>|-?\w+|\S/gs) ?? [];
  }

  whole(): Test {
    const test = this.either();
    if (this.tokens.length > 0) throw invalidQuery();
    return test;
  }

  private accept(word: string): boolean {
    return this.tokens[0]?.toLowerCase() === word && this.tokens.shift() !== undefined;
  }

  private either(): Test {
    const tests = [this.both()];
    while (this.accept('or')) tests.push(this.both());
    return (instance) => tests.some((test) => test(instance));
  }

  private both(): Test {
    const tests = [this.single()];
    while (this.accept('and')) tests.push(this.single());
    return (instance) => tests.every((test) => test(instance));
  }

  private single(): Test {
    if (this.accept('not')) {
      const test = this.single();
      return (instance) => !test(instance);
    }
    if (!this.accept('(')) return this.comparison();
    const test = this.either();
    if (!this.accept(')')) throw invalidQuery();
    return test;
  }

  private comparison(): Test {
    const name = this.tokens.shift() ?? '';
    if (this.known.length > 0 && !this.known.includes(name.toLowerCase())) throw invalidQuery();
    const read = (instance: Properties) => plain(findIgnoringCase(instance, name));
    if (this.accept('is')) {
      const isNegated = this.accept('not');
      if (!this.accept('null')) throw invalidQuery();
      return (instance) => (read(instance) === undefined) !== isNegated;
    }
    const [operator = '', operand = ''] = this.tokens.splice(0, 2);
    const wanted = literal(operand);
    if (operator.toLowerCase() === 'like') return (instance) => like(wanted).test(read(instance) ?? '');
    const holds = COMPARISONS[operator];
    if (!holds) throw invalidQuery();
    return (instance) => holds((read(instance) ?? '').localeCompare(wanted, 'en', { numeric: true }));
  }
}

export function applyFilter(instances: Properties[], filter: string | undefined): Properties[] {
  if (!filter) return instances;
  const known = Object.keys(instances[0] ?? {}).map((name) => name.toLowerCase());
  return instances.filter(new Parser(filter, known).whole());
}
