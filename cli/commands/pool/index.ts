import { Command } from 'commander';
import { poolControlCommands } from './control.js';
import { poolInitCommand } from './init.js';
import { poolRunCommands } from './run.js';
import { poolStatusCommand } from './status.js';

export function poolCommand(): Command {
  const pool = new Command('pool').description("create, scale and upgrade Cluster API's machine pools");
  for (const command of [poolInitCommand(), poolStatusCommand(), ...poolRunCommands(), ...poolControlCommands()])
    pool.addCommand(command);
  return pool;
}
