/** Takes the program off a command line. Its name knows quotes, but no escapes. */
export function splitProgram(commandLine: string): [program: string, rest: string] {
  const [, quoted, bare, rest = ''] = /^[ \t]*(?:"([^"]*)"?|([^ \t]*))[ \t]*(.*)$/s.exec(commandLine) ?? [];
  return [quoted ?? bare ?? '', rest];
}

/** Splits what follows the program's name by the rules of CommandLineToArgvW. */
export function splitArguments(text: string): string[] {
  const args: string[] = [];
  let current: string | undefined;
  let quoted = false;
  for (const [token, slashes = '', quotes] of text.matchAll(/(\\*)("+)|./gs)) {
    if (quotes !== undefined) {
      const escaped = slashes.length % 2;
      // Of the quotes in a row, counting an open one, every third is literal.
      const count: number = quotes.length - escaped + Number(quoted);
      current = (current ?? '') + '\\'.repeat(slashes.length >> 1) + '"'.repeat(escaped + Math.floor(count / 3));
      quoted = count % 3 === 1;
    } else if (quoted || !/[ \t]/.test(token)) {
      current = (current ?? '') + token;
    } else if (current !== undefined) {
      args.push(current);
      current = undefined;
    }
  }
  return current === undefined ? args : [...args, current];
}

/** Joins arguments so that `splitArguments` gives them back. */
export function joinArguments(args: readonly string[]): string {
  const quote = (arg: string) => `"${arg.replace(/(\\*)"/g, '$1$1\\"').replace(/(\\+)$/, '$1$1')}"`;
  return args.map((arg) => (/^[^\s"]+$/.test(arg) ? arg : quote(arg))).join(' ');
}

/** Joins arguments as PowerShell 5.1 does: it escapes no quote, and drops empty ones. */
export function joinLikePowerShell(args: readonly string[]): string {
  const hasBareSpace = (arg: string) => arg.split('"').some((part, index) => index % 2 === 0 && /\s/.test(part));
  return args.map((arg) => (hasBareSpace(arg) ? `"${arg}"` : arg)).join(' ');
}
