import { once } from 'node:events';
import { Command } from 'commander';
import { numberBetween, withCluster, type ClusterFlags } from '../common/options.js';
import { print, say } from '../common/output.js';

async function showUi(flags: ClusterFlags & { port: number }): Promise<void> {
  const { Kube } = await import('../../clients/kube/client.js');
  const { BuiltInTemporal } = await import('../../clients/temporal/built-in.js');
  const { serveUi } = await import('../../clients/temporal/ui.js');
  const kube = Kube.load(flags.kubeconfig, flags.context);
  try {
    const temporal = new BuiltInTemporal(kube, flags.namespace);
    const { url, close } = await serveUi(temporal, flags.port);
    const stopped = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
    say(`► Serving the Temporal UI of ${temporal.place}, until Ctrl-C`);
    print([url]);
    await stopped;
    close();
  } finally {
    kube.close();
  }
}

export function uiCommand(): Command {
  return withCluster(new Command('ui').description("serve the built-in Temporal's UI on this machine's loopback"))
    .option('--port <number>', 'the port to listen on; 0 picks a free one', numberBetween(0, 65535), 8233)
    .action(showUi);
}
