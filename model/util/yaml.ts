// Reads YAML and JSON as kubectl does, within the limits. No message quotes a value: the file may hold a Secret.

import { Composer, isAlias, isCollection, isMap, isPair, isScalar, Lexer, Parser, visit } from 'yaml';
import type { CST, Document, ErrorCode, Node, Tags, YAMLError, YAMLMap } from 'yaml';
import { inMiB, LIMITS } from '../api/limits.js';
import type { Reason } from '../contract/reasons/index.js';
import { CasementError } from './errors.js';
import { isRecord } from './json.js';
import { decodeText, isMisdecoded, isNotText, NOT_TEXT } from './text.js';

const ADVICE: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: 'it is indented with a tab; use spaces',
  BAD_INDENT: 'it is indented unlike the lines around it, or a bracket is left open',
  BAD_DQ_ESCAPE: 'a backslash between double quotes must be doubled',
  BLOCK_AS_IMPLICIT_KEY: 'the next line is indented too far, or a value with ": " in it needs quotes',
  MULTILINE_IMPLICIT_KEY: 'it is indented unlike the lines around it, or its key lacks ": "',
  MISSING_CHAR: 'a quote, bracket, comma or ": " is missing, or it is indented unlike the lines around it',
};

const NO_BREAK_SPACE = 'it has a no-break space, as text from a web page may; type a plain one';

/** Signs of pasted text, for which the parser's own error would be misleading. */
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

const lineAt = (text: string, offset: number) => text.slice(0, offset).split('\n').length;

function invalid(text: string, at: number | Node, why: string): CasementError {
  const line = lineAt(text, typeof at === 'number' ? at : (at.range?.[0] ?? 0));
  return new CasementError('InvalidObject', `It is not valid YAML at line ${line}: ${why}.`);
}

/** Says where a syntax error is and how to correct it. The parser's own message would quote the line. */
export function explainSyntaxError(text: string, { code, pos: [offset] }: YAMLError): string {
  const line = lineAt(text, offset);
  const written = text.split('\n')[line - 1] ?? '';
  const pasted = PASTED.find(([sign]) => sign.test(written))?.[1];
  return `line ${line}: ${pasted ?? ADVICE[code] ?? code.toLowerCase().replaceAll('_', ' ')}`;
}

function checkKeys(text: string, { items }: YAMLMap): void {
  const keys = new Set<string>();
  for (const { key } of items) {
    if (!isScalar(key) || key.source === '<<') continue;
    const written = key.source ?? '';
    if (written.includes('\u00A0')) throw invalid(text, key, NO_BREAK_SPACE);
    if (keys.has(written)) {
      const name = /^[\w./-]{1,253}$/.test(written) ? written : 'it';
      throw invalid(text, key, `${name} is a duplicate key; keep one, or put a line with "---" between two objects`);
    }
    keys.add(written);
  }
}

/** Finds the mistakes that the parser accepts, or reports without their line. */
function checkNodes(text: string, document: Document): void {
  const anchors = new Map<string, Node>();
  visit(document, {
    Value(_key, node) {
      if (node.anchor) anchors.set(node.anchor, node);
      if (isMap(node)) checkKeys(text, node);
      if (isScalar(node) && isMisdecoded(node.source ?? '')) {
        throw invalid(text, node, 'a letter is in a Windows code page; save the file as UTF-8');
      }
    },
    Alias(_key, alias, ancestors) {
      const anchor = anchors.get(alias.source);
      if (!anchor)
        throw invalid(text, alias, 'an alias has no anchor before it; a value that starts with "*" needs quotes');
      if (ancestors.includes(anchor)) throw invalid(text, alias, 'an alias stands inside its own anchor');
    },
  });
}

// The parser has no options for the limits of docs/limits.md, so the functions below enforce them.
const SPLIT = 'Check that it is the right file, or split it';

const pastLimit = (what: string, remedy: string) =>
  new CasementError('LimitExceeded', `It ${what}, which is the limit. ${remedy}.`);

const nestedTooDeep = () =>
  pastLimit(`is nested more than ${LIMITS.nesting} levels deep`, 'Check its brackets and indents');

/**
 * Feeds the parser one token at a time, and stops at a limit or at a stray token.
 * `parseAllDocuments` cannot be stopped, and on very deep nesting its stack overflow can abort the process.
 */
function* parseWithinLimits(text: string): Generator<CST.Token> {
  const parser = new Parser();
  let tokens = 0;
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      yield token;
      if (token.type === 'error') return;
    }
    if (++tokens > LIMITS.yamlTokens) throw pastLimit(`has more than ${LIMITS.yamlTokens} YAML tokens`, SPLIT);
    // The stack also holds the document and a scalar.
    if (parser.stack.length > LIMITS.nesting + 2) throw nestedTooDeep();
  }
  yield* parser.end();
}

/** The characters and the levels of a node, with its aliases written out. */
interface Extent {
  size: number;
  depth: number;
}

const EMPTY: Extent = { size: 0, depth: 0 };
const add = (a: Extent, b: Extent): Extent => ({ size: a.size + b.size, depth: Math.max(a.depth, b.depth) });

/** Measures the documents before they become values, because merging their aliases could take any amount of time. */
function checkExpansion(documents: Document[]): void {
  const anchors = new Map<string, { extent: Extent }>();
  let anchorsAndAliases = 0;

  function measure(node: unknown): Extent {
    if (isPair(node)) return add(measure(node.key), measure(node.value));
    if (isAlias(node)) {
      anchorsAndAliases++;
      return anchors.get(node.source)?.extent ?? EMPTY;
    }
    if (!isScalar(node) && !isCollection(node)) return EMPTY;
    // An anchor counts from where its node starts, so that one of the same name further in replaces it.
    const result = { extent: EMPTY };
    if (node.anchor) {
      anchorsAndAliases++;
      anchors.set(node.anchor, result);
    }
    result.extent = isScalar(node)
      ? { size: Math.max(node.source?.length ?? 0, 1), depth: 0 }
      : measureItems(node.items);
    return result.extent;
  }

  function measureItems(items: unknown[]): Extent {
    const { size, depth } = items.map(measure).reduce(add, EMPTY);
    return { size: size + 1, depth: depth + 1 };
  }

  const { size, depth } = documents.map(({ contents }) => measure(contents)).reduce(add, EMPTY);
  if (anchorsAndAliases > LIMITS.aliases) {
    throw pastLimit(`has more than ${LIMITS.aliases} YAML anchors and aliases`, 'Write the values out');
  }
  if (depth > LIMITS.nesting) throw nestedTooDeep();
  if (size > LIMITS.fileBytes) {
    throw pastLimit(`has aliases that expand it to more than ${inMiB(LIMITS.fileBytes)}`, 'Use fewer of them');
  }
}

function toValue(text: string, document: Document.Parsed): unknown {
  checkNodes(text, document);
  try {
    return document.toJS({ maxAliasCount: -1 });
  } catch {
    throw invalid(text, document.range[0], 'in the document that starts there, "<<" merges what is not a map');
  }
}

function parse(text: string): unknown[] {
  const documents = [...new Composer(OPTIONS).compose(parseWithinLimits(text), true)];
  const [error] = documents.flatMap(({ errors }) => errors);
  if (error) throw new CasementError('InvalidObject', `It is not valid YAML at ${explainSyntaxError(text, error)}.`);
  checkExpansion(documents);
  return documents.map((document) => toValue(text, document));
}

function decodeFile(bytes: Uint8Array): string {
  if (bytes.length > LIMITS.fileBytes) throw pastLimit(`is larger than ${inMiB(LIMITS.fileBytes)}`, SPLIT);
  // Files that were joined keep their byte-order marks.
  const text = decodeText(bytes).replace(/^\uFEFF/gm, '');
  if (isNotText(text)) throw new CasementError('InvalidObject', `It ${NOT_TEXT}.`);
  // kubectl takes one JSON object after another, as jq prints them.
  return /^\s*\{/.test(text) ? text.replace(/\}(\s*\n)\{/g, '}$1--- {') : text;
}

function flattenLists(value: unknown): unknown[] {
  if (value === null) return [];
  if (!isRecord(value) || typeof value.kind !== 'string' || !value.kind.endsWith('List')) return [value];
  const { apiVersion, kind, items } = value;
  if (items === null) return [];
  if (!Array.isArray(items)) return [value];
  // The API's own lists, such as ConfigMapList, state the type once.
  const type = kind === 'List' ? {} : { apiVersion, kind: kind.replace(/List$/, '') };
  return items.flatMap((item: unknown) => flattenLists(isRecord(item) ? { ...type, ...item } : item));
}

/** Returns each document and each item of a List, without the empty ones. `unread` says why a file cannot be read. */
export function readObjects(bytes: Uint8Array): { objects: unknown[]; unread: { reason: Reason; message: string }[] } {
  try {
    return { objects: parse(decodeFile(bytes)).flatMap(flattenLists), unread: [] };
  } catch (error) {
    if (!(error instanceof CasementError)) throw error;
    return { objects: [], unread: [{ reason: error.reason, message: error.message }] };
  }
}
