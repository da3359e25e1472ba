import type { Children } from '../children.js';
import { tool, type LabPaths } from '../paths.js';
import { freePort, LOOPBACK } from '../ports.js';

/** Starts Temporal's development server, with its history in memory and no search attributes registered. */
export async function startTemporal(children: Children, paths: LabPaths): Promise<{ address: string; uiUrl: string }> {
  const [port, uiPort, httpPort, metricsPort] = await Promise.all([freePort(), freePort(), freePort(), freePort()]);
  const ports = [`--port=${port}`, `--ui-port=${uiPort}`, `--http-port=${httpPort}`, `--metrics-port=${metricsPort}`];
  const server = children.start({
    name: 'temporal',
    program: tool('temporal'),
    args: ['server', 'start-dev', `--ip=${LOOPBACK}`, ...ports],
    env: { HOME: paths.cluster, TEMPORAL_VERSION_CHECK_DISABLED: '1' },
  });
  const uiUrl = `http://${LOOPBACK}:${uiPort}`;
  await children.untilReady(server, async () => {
    const reply = await fetch(`${uiUrl}/api/v1/namespaces/default/workflows`, { signal: AbortSignal.timeout(2000) });
    await reply.arrayBuffer();
    return reply.ok;
  });
  return { address: `${LOOPBACK}:${port}`, uiUrl };
}
