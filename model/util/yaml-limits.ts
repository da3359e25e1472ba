// Enforces the limits of docs/limits.md on a YAML file. The parser has no options for them.

import { isAlias, isCollection, isPair, isScalar, Lexer, Parser, type CST, type Document } from 'yaml';
import { inMiB, LIMITS } from '../api/limits.js';
import { CasementError } from './errors.js';

const SPLIT = 'Check that it is the right file, or split it';

const pastLimit = (what: string, remedy: string) =>
  new CasementError('LimitExceeded', `It ${what}, which is the limit. ${remedy}.`);

const nestedTooDeep = () =>
  pastLimit(`is nested more than ${LIMITS.nesting} levels deep`, 'Check its brackets and indents');

export function checkSize(bytes: Uint8Array): void {
  if (bytes.length > LIMITS.fileBytes) throw pastLimit(`is larger than ${inMiB(LIMITS.fileBytes)}`, SPLIT);
}

/**
 * Feeds the parser one token at a time, and stops at a limit or at a stray token.
 * `parseAllDocuments` cannot be stopped, and on very deep nesting its stack overflow can abort the process.
 */
export function* parseWithinLimits(text: string): Generator<CST.Token> {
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
export function checkExpansion(documents: Document[]): void {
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
