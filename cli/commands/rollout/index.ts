import { Command } from 'commander';
import { rolloutStatusCommand } from './status.js';
import { rolloutSteerCommands } from './steer.js';

export function rolloutCommand(): Command {
  const rollout = new Command('rollout').description('show and control the rollout of a change to the fleet');
  for (const command of [rolloutStatusCommand(), ...rolloutSteerCommands()]) rollout.addCommand(command);
  return rollout;
}
