import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { Command } from 'commander';
import { checkFile } from '../model/documents.js';
import { CasementError, messageOf } from '../model/errors.js';
import { count } from '../model/text.js';
import { printJson, withOutput, type OutputFlags } from './options.js';

async function check(file: string) {
  const bytes = await (file === '-' ? buffer(process.stdin) : readFile(file)).catch((error: unknown) => {
    throw new CasementError('Usage', `Cannot read ${file}: ${messageOf(error)}`);
  });
  const { hosts, problems } = checkFile(bytes);
  return { file, hosts, problems: problems.map((problem) => ({ ...problem, file })) };
}

function format({ file, hosts, problems }: Awaited<ReturnType<typeof check>>): string[] {
  if (problems.length > 0) return problems.map(({ message }) => `✗ ${file}: ${message}\n`);
  return [`✔ ${file}: valid${hosts.length > 0 ? `, with ${count(hosts.length, 'host')}` : ''}\n`];
}

export function validateCommand(): Command {
  const command = new Command('validate')
    .description('check windows-instances, WindowsFleet and WindowsRelease files, with no connection')
    .argument('<file...>', 'YAML or JSON; - is standard input');
  return withOutput(command).action(async (files: string[], flags: OutputFlags) => {
    const results = await Promise.all(files.map(check));
    const problems = results.flatMap((result) => result.problems);
    if (flags.output === 'json') printJson({ hosts: results.flatMap(({ hosts }) => hosts), problems });
    else process.stdout.write(results.flatMap(format).join(''));
    if (problems.length > 0) process.exitCode = 1;
  });
}
