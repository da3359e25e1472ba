import { Command } from 'commander';
import { parseInput } from '../model/inputs.js';
import { HOST_WORKFLOWS, type HostAction } from '../model/names.js';
import { printJson, withOutput, withTemporal, type EngineFlags, type OutputFlags } from './options.js';

interface RunFlags extends EngineFlags, OutputFlags {
  detach?: boolean;
  username?: string;
  port?: number;
  ignorePause?: boolean;
  ignoreHalt?: boolean;
  drainTimeout?: string;
  gracePeriod?: string;
  evictUnmanaged?: boolean;
  ignoreBudgets?: boolean;
}

const DESCRIPTIONS: Record<HostAction, string> = {
  provision: 'make a host a node',
  upgrade: 'bring a node to its desired state, whatever differs',
  drain: 'empty a node, and leave it cordoned',
  uncordon: 'return a drained node to service',
  deconfigure: 'drain a node, clean its host, and delete the Node',
};

function addOverrides(command: Command, action: HostAction): void {
  if (action === 'uncordon') return;
  command
    .option('--drain-timeout <duration>', 'give up the drain after this long, such as 10m')
    .option('--grace-period <duration>', "instead of each pod's own termination grace period")
    .option('--evict-unmanaged', 'also evict pods that no controller would recreate')
    .option('--ignore-budgets', 'delete pods whose disruption budget refuses the eviction')
    .option('--ignore-pause', 'go ahead although the rollout is paused');
  if (action === 'provision' || action === 'upgrade')
    command.option('--ignore-halt', 'go ahead although the rollout is halted');
  if (action !== 'provision') return;
  command
    .option('--username <name>', 'for a host that is not listed (default: Administrator)')
    .option('--port <number>', "for a host that is not listed (default: the fleet's)", Number);
}

/** The same one object that a person would type into the Temporal UI. */
function inputOf(action: HostAction, host: string, flags: RunFlags) {
  const {
    drainTimeout: timeout,
    gracePeriod,
    evictUnmanaged,
    ignoreBudgets,
    username,
    port,
    ignorePause,
    ignoreHalt,
  } = flags;
  const given = (fields: object) =>
    Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
  const drain = given({ timeout, gracePeriod, evictUnmanaged, ignoreBudgets });
  const options = given({ username, port, ignorePause, ignoreHalt });
  return parseInput(action, { host, ...options, ...(Object.keys(drain).length > 0 && { drain }) });
}

function hostCommand(action: HostAction): Command {
  const command = new Command(action).description(DESCRIPTIONS[action]).argument('<host>', 'a node name or an address');
  addOverrides(command, action);
  command.option('--detach', 'start the workflow, and do not follow it');
  return withOutput(withTemporal(command)).action(async (host: string, flags: RunFlags) => {
    const input = inputOf(action, host, flags);
    const [{ connectTemporal }, { follow, startByHand }] = await Promise.all([
      import('../clients/temporal/connection.js'),
      import('./follow.js'),
    ]);
    const client = await connectTemporal(flags);
    try {
      const handle = await startByHand(client, flags.cluster, action, input);
      const ids = { workflowId: handle.workflowId, runId: handle.firstExecutionRunId };
      const result = flags.detach ? undefined : await follow(client, handle, flags.cluster);
      if (flags.output === 'json') printJson({ ...result, ...ids });
      else process.stdout.write(result ? `✔ ${result.message}\n` : `${ids.workflowId}\n`);
    } finally {
      await client.connection.close();
    }
  });
}

export function hostCommands(): Command[] {
  return (Object.keys(HOST_WORKFLOWS) as HostAction[]).map(hostCommand);
}
