import { Command } from 'commander';
import { releaseBuildCommand } from './release-build.js';
import { releaseImportCommand } from './release-import.js';

export function releaseCommand(): Command {
  return new Command('release')
    .description('make the releases that nodes run')
    .addCommand(releaseBuildCommand())
    .addCommand(releaseImportCommand());
}
