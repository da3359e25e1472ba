import { existsSync, readFileSync } from 'node:fs';
import { Command } from 'commander';
import { adoptCommand } from './adopt.js';
import { checkCommand } from './check.js';
import { addExamples } from './examples.js';
import { hostCommands } from './host-run.js';
import { hostSetupCommand } from './host-setup.js';
import { labCommand } from './lab.js';
import { logsCommand } from './logs.js';
import { planCommand } from './plan.js';
import { withManagement } from './pool-options.js';
import { poolCommand } from './pool.js';
import { releaseCommand } from './release.js';
import { repinCommand } from './repin.js';
import { rolloutCommand } from './rollout.js';
import { selftestCommand } from './selftest.js';
import { statusCommand } from './status.js';
import { supportBundleCommand } from './support-bundle.js';
import { uiCommand } from './ui.js';
import { validateCommand } from './validate.js';
import { bridgeCommand, workerCommand } from './worker.js';

/** From `dist/` it is one folder further up. */
const PACKAGE =
  ['../package.json', '../../package.json'].map((path) => new URL(path, import.meta.url)).find(existsSync) ?? '';

const { version } = JSON.parse(readFileSync(PACKAGE, 'utf8')) as {
  version: string;
};

function throwInsteadOfExit(command: Command): void {
  command.exitOverride().showHelpAfterError('(add --help for usage)');
  command.commands.forEach(throwInsteadOfExit);
}

export function buildProgram(): Command {
  const program = new Command('casement')
    .description('Turns Windows hosts into Kubernetes nodes over SSH.')
    .version(version);
  const reports = [
    statusCommand(),
    planCommand(),
    checkCommand(),
    validateCommand(),
    logsCommand(),
    supportBundleCommand(),
    uiCommand(),
  ];
  const others = [
    adoptCommand(),
    rolloutCommand(),
    poolCommand(),
    repinCommand(),
    hostSetupCommand(),
    selftestCommand(),
    releaseCommand(),
    withManagement(workerCommand()),
    bridgeCommand(),
    labCommand(),
  ];
  for (const command of [...reports, ...hostCommands(), ...others]) program.addCommand(command);
  throwInsteadOfExit(program);
  addExamples(program);
  return program;
}
