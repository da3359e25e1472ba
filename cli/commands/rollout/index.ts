import { Command } from 'commander';
import { rolloutControlCommands } from './control.js';
import { rolloutStatusCommand } from './status.js';

export function rolloutCommand(): Command {
  const rollout = new Command('rollout').description('show and control the rollout of a change to the fleet');
  for (const command of [rolloutStatusCommand(), ...rolloutControlCommands()]) rollout.addCommand(command);
  return rollout;
}
