import { Command } from 'commander';
import { checkFile } from '../../model/checks/documents.js';
import { checkPoolFile, type FileProblem } from '../../model/pools/file/read.js';
import { count } from '../../model/util/text.js';
import { readInput } from '../common/input.js';
import { withOutput, type OutputFlags } from '../common/options.js';
import { printReport } from '../common/output.js';

async function check(file: string) {
  const bytes = await readInput(file);
  const pool = checkPoolFile(bytes);
  const holdsPool = Object.keys(pool.parts).length > 0;
  const own = checkFile(bytes, { holdsPool });
  const inFile = (problem: FileProblem) => ({ ...problem, file });
  const problems = [...own.problems, ...(holdsPool ? pool.problems : [])];
  return { file, hosts: own.hosts, problems: problems.map(inFile), warnings: pool.warnings.map(inFile) };
}

function format({ file, hosts, problems, warnings }: Awaited<ReturnType<typeof check>>): string[] {
  const cautions = warnings.map(({ message }) => `⚠ ${file}: ${message}`);
  if (problems.length > 0) return [...problems.map(({ message }) => `✗ ${file}: ${message}`), ...cautions];
  return [...cautions, `✔ ${file}: valid${hosts.length > 0 ? `, with ${count(hosts.length, 'host')}` : ''}`];
}

export function validateCommand(): Command {
  const command = new Command('validate')
    .description(
      'check windows-instances, WindowsFleet, WindowsRelease and pool files, without connecting to a cluster',
    )
    .argument('<file...>', 'YAML or JSON files, or - for standard input');
  return withOutput(command).action(async (files: string[], flags: OutputFlags) => {
    const results = await Promise.all(files.map(check));
    const problems = results.flatMap((one) => one.problems);
    const warnings = results.flatMap((one) => one.warnings);
    const report = { hosts: results.flatMap(({ hosts }) => hosts), problems, ...(warnings.length > 0 && { warnings }) };
    printReport(flags, report, results.flatMap(format));
    if (problems.length > 0) process.exitCode = 1;
  });
}
