// Reads YAML and JSON as kubectl does, within the limits. No message quotes a value: the file may hold a Secret.

import { Composer, isMap, isScalar, visit } from 'yaml';
import type { Document, ErrorCode, Node, Tags, YAMLError, YAMLMap } from 'yaml';
import type { Reason } from '../contract/reasons/index.js';
import { CasementError } from './errors.js';
import { isRecord } from './json.js';
import { decodeText, isMisdecoded, isNotText, NOT_TEXT } from './text.js';
import { checkExpansion, checkSize, parseWithinLimits } from './yaml-limits.js';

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
  const seen = new Set<string>();
  for (const { key } of items) {
    if (!isScalar(key) || key.source === '<<') continue;
    const written = key.source ?? '';
    if (written.includes('\u00A0')) throw invalid(text, key, NO_BREAK_SPACE);
    if (seen.has(written)) {
      const name = /^[\w./-]{1,253}$/.test(written) ? written : 'it';
      throw invalid(text, key, `${name} is a duplicate key; keep one, or put a line with "---" between two objects`);
    }
    seen.add(written);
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
  checkSize(bytes);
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
