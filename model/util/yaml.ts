// Reads YAML and JSON as kubectl does, within the limits. No message quotes a value: the file may hold a Secret.

import { Composer, isAlias, isCollection, isMap, isPair, isScalar, Lexer, LineCounter, Parser } from 'yaml';
import type { Alias, CST, Document, ErrorCode, Node, Scalar, Tags, YAMLError, YAMLMap, YAMLSeq } from 'yaml';
import { inMiB, LIMITS } from '../api/limits.js';
import type { Reason } from '../contract/reasons/index.js';
import { CasementError } from './errors.js';
import { isRecord } from './json.js';
import { decodeText, isMisdecoded } from './text.js';

const ADVICE: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: 'it is indented with a tab; use spaces',
  BAD_INDENT: 'it is indented unlike the lines around it, or a bracket is left open',
  BAD_DQ_ESCAPE: 'a backslash between double quotes must be doubled',
  BLOCK_AS_IMPLICIT_KEY: 'the next line is indented too far, or a value with ": " in it needs quotes',
  MULTILINE_IMPLICIT_KEY: 'it is indented unlike the lines around it, or its key lacks ": "',
  MISSING_CHAR: 'a quote, bracket, comma or ": " is missing, or it is indented unlike the lines around it',
};

const NO_BREAK_SPACE = 'it has a no-break space, as text from a web page may; type a plain one';

/** What pasting brings along, and the parser would call something else. */
const PASTED: [RegExp, string][] = [
  [/^\s*```/, 'it is a Markdown fence; delete it'],
  [/^\s*\/[/*]/, 'a comment must start with "#", and JSON has none'],
  [/\u00A0/, NO_BREAK_SPACE],
];

/** kubectl reads YAML 1.1, except that dates, times of day and names such as e2 stay text. */
function kubectlTags(tags: Tags): Tags {
  return tags.flatMap((tag): Tags => {
    if (typeof tag === 'string' || tag.collection) return [tag];
    if (tag.tag.endsWith(':timestamp') || tag.format === 'TIME') return [];
    return [tag.format === 'EXP' && tag.test ? { ...tag, test: new RegExp(`^(?=[-+.]*\\d)${tag.test.source}`) } : tag];
  });
}

// Keys stay as written, so that an address is never taken for a number. The parser's own search for duplicates is quadratic.
const OPTIONS = { version: '1.1', customTags: kubectlTags, stringKeys: true, uniqueKeys: false } as const;

const pastLimit = (what: string, remedy: string) =>
  new CasementError('LimitExceeded', `It ${what}, which is the limit. ${remedy}.`);

const tooDeep = () => pastLimit(`is nested more than ${LIMITS.nesting} levels deep`, 'Check its brackets and indents');

const SPLIT = 'Check that it is the right file, or split it';

/** What a node comes to with its aliases written out. */
interface Extent {
  size: number;
  depth: number;
}

class YamlReader {
  private readonly lines = new LineCounter();
  /** An anchor has no extent until its node ends. */
  private readonly anchors = new Map<string, Extent | undefined>();
  private aliases = 0;
  private size = 0;

  constructor(private readonly text: string) {}

  read(): unknown[] {
    return Array.from(new Composer(OPTIONS).compose(this.tokens(), true), (document) => this.valueOf(document));
  }

  /** Watches the parser at each step, so that it stops at a limit or a stray token and not after the whole file. */
  private *tokens(): Generator<CST.Token> {
    const parser = new Parser(this.lines.addNewLine);
    this.lines.addNewLine(0);
    let tokens = 0;
    for (const lexeme of new Lexer().lex(this.text)) {
      for (const token of parser.next(lexeme)) {
        yield token;
        if (token.type === 'error') return;
      }
      if (++tokens > LIMITS.yamlTokens) throw pastLimit(`has more than ${LIMITS.yamlTokens} YAML tokens`, SPLIT);
      // The stack also holds the document and a scalar.
      if (parser.stack.length > LIMITS.nesting + 2) throw tooDeep();
    }
    yield* parser.end();
  }

  private valueOf(document: Document.Parsed): unknown {
    const [error] = document.errors;
    if (error) throw this.invalid(error.pos[0], this.explain(error));
    this.anchors.clear();
    this.size += this.measure(document.contents).size;
    if (this.size > LIMITS.fileBytes) {
      throw pastLimit(`has aliases that expand it to more than ${inMiB(LIMITS.fileBytes)}`, 'Use fewer of them');
    }
    try {
      return document.toJS({ maxAliasCount: -1 });
    } catch {
      throw this.invalid(document.range[0], 'in the document that starts there, "<<" merges what is not a map');
    }
  }

  private measure(node: unknown): Extent {
    if (isPair(node)) return sumOf([this.measure(node.key), this.measure(node.value)]);
    if (isAlias(node)) return this.follow(node);
    if (!isScalar(node) && !isCollection(node)) return { size: 0, depth: 0 };
    if (node.anchor) this.countAlias().set(node.anchor, undefined);
    const extent = isScalar(node) ? this.measureScalar(node) : this.measureCollection(node);
    // An anchor of the same name further in has taken over.
    if (node.anchor && !this.anchors.get(node.anchor)) this.anchors.set(node.anchor, extent);
    return extent;
  }

  private measureScalar(node: Scalar): Extent {
    const text = node.source ?? '';
    if (isMisdecoded(text)) throw this.invalid(node, 'a letter is in a Windows code page; save the file as UTF-8');
    return { size: Math.max(text.length, 1), depth: 0 };
  }

  private checkKeys({ items }: YAMLMap): void {
    const seen = new Set<string>();
    for (const { key } of items) {
      if (!isScalar(key) || key.source === '<<') continue;
      const written = key.source ?? '';
      if (written.includes('\u00A0')) throw this.invalid(key, NO_BREAK_SPACE);
      if (seen.has(written)) {
        const name = /^[\w./-]{1,253}$/.test(written) ? written : 'it';
        throw this.invalid(key, `${name} is a duplicate key; keep one, or put a line with "---" between two objects`);
      }
      seen.add(written);
    }
  }

  private measureCollection(node: YAMLMap | YAMLSeq): Extent {
    if (isMap(node)) this.checkKeys(node);
    const { size, depth } = sumOf(node.items.map((item) => this.measure(item)));
    if (depth >= LIMITS.nesting) throw tooDeep();
    return { size: size + 1, depth: depth + 1 };
  }

  private follow(alias: Alias): Extent {
    const extent = this.countAlias().get(alias.source);
    if (extent) return extent;
    const isCircular = this.anchors.has(alias.source);
    const unknown = 'an alias has no anchor before it; a value that starts with "*" needs quotes';
    throw this.invalid(alias, isCircular ? 'an alias stands inside its own anchor' : unknown);
  }

  private countAlias() {
    if (++this.aliases <= LIMITS.aliases) return this.anchors;
    throw pastLimit(`has more than ${LIMITS.aliases} YAML anchors and aliases`, 'Write the values out');
  }

  private explain({ code, pos }: YAMLError): string {
    const line = this.text.split('\n')[this.lines.linePos(pos[0]).line - 1] ?? '';
    return PASTED.find(([sign]) => sign.test(line))?.[1] ?? ADVICE[code] ?? code.toLowerCase().replaceAll('_', ' ');
  }

  private invalid(at: number | Node, why: string): CasementError {
    const { line } = this.lines.linePos(typeof at === 'number' ? at : (at.range?.[0] ?? 0));
    return new CasementError('InvalidObject', `It is not valid YAML at line ${line}: ${why}.`);
  }
}

function sumOf(extents: Extent[]): Extent {
  const add = (a: Extent, b: Extent) => ({ size: a.size + b.size, depth: Math.max(a.depth, b.depth) });
  return extents.reduce(add, { size: 0, depth: 0 });
}

function textOf(bytes: Uint8Array): string {
  if (bytes.length > LIMITS.fileBytes) throw pastLimit(`is larger than ${inMiB(LIMITS.fileBytes)}`, SPLIT);
  // Files that were joined keep their byte-order marks.
  const text = decodeText(bytes).replace(/^\uFEFF/gm, '');
  if (text.includes('\0')) throw new CasementError('InvalidObject', 'It is not text in UTF-8 or UTF-16. Save it so.');
  // kubectl takes one JSON object after another, as jq prints them.
  return /^\s*\{/.test(text) ? text.replace(/\}(\s*\n)\{/g, '}$1--- {') : text;
}

function itemsOf(value: unknown): unknown[] {
  if (value === null) return [];
  if (!isRecord(value) || typeof value.kind !== 'string' || !value.kind.endsWith('List')) return [value];
  const { apiVersion, kind, items } = value;
  if (items === null) return [];
  if (!Array.isArray(items)) return [value];
  // The API's own lists, such as ConfigMapList, state the type once.
  const type = kind === 'List' ? {} : { apiVersion, kind: kind.replace(/List$/, '') };
  return items.flatMap((item: unknown) => itemsOf(isRecord(item) ? { ...type, ...item } : item));
}

/** Each document and each item of a List, without the empty ones; or else why the file cannot be read. */
export function readObjects(bytes: Uint8Array): { objects: unknown[]; unread: { reason: Reason; message: string }[] } {
  try {
    return { objects: new YamlReader(textOf(bytes)).read().flatMap(itemsOf), unread: [] };
  } catch (error) {
    if (!(error instanceof CasementError)) throw error;
    return { objects: [], unread: [{ reason: error.reason, message: error.message }] };
  }
}
