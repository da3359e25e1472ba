import { isDeepStrictEqual } from 'node:util';

const MOST_REMEMBERED = 32;

/** For a pure function of a text that is read again for every decision. Callers must not change what it gives. */
export function remembering<T>(compute: (text: string) => T): (text: string) => T {
  const answers = new Map<string, T>();
  return (text) => {
    if (answers.size > MOST_REMEMBERED) answers.clear();
    if (!answers.has(text)) answers.set(text, compute(text));
    return answers.get(text) as T;
  };
}

/** For a pure function of an object that never changes, where a decision about one host asks about every other. */
export function derived<From extends object, T>(compute: (from: From) => T): (from: From) => T {
  const answers = new WeakMap<From, T>();
  return (from) => {
    if (!answers.has(from)) answers.set(from, compute(from));
    return answers.get(from) as T;
  };
}

/** For what is read at every step, is slow to make sense of, and seldom differs from the time before. */
export function rememberingLast<From, T>(compute: (from: From) => T): (from: From) => T {
  let last: { from: From; answer: T } | undefined;
  return (from) => {
    if (!last || !isDeepStrictEqual(last.from, from)) last = { from, answer: compute(from) };
    return last.answer;
  };
}
