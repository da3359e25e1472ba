import { Command } from 'commander';
import { rolloutStatusCommand } from './status.js';
import { rolloutSteerCommands } from './steer.js';

export function rolloutCommand(): Command {
  const rollout = new Command('rollout').description('follow and steer the change of the fleet');
  for (const command of [rolloutStatusCommand(), ...rolloutSteerCommands()]) rollout.addCommand(command);
  return rollout;
}
