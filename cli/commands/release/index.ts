import { Command } from 'commander';
import { releaseBuildCommand } from './build.js';
import { releaseImportCommand } from './import.js';

export function releaseCommand(): Command {
  return new Command('release')
    .description('create a WindowsRelease, which lists the programs that nodes run')
    .addCommand(releaseBuildCommand())
    .addCommand(releaseImportCommand());
}
