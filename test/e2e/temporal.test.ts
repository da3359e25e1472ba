import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@temporalio/client';
import { connectTemporal } from '../../clients/temporal/connection.js';
import { ensureSearchAttributes } from '../../clients/temporal/search-attributes.js';
import { CASEMENT_BIN, tool } from '../../lab/paths.js';
import type { Child } from '../../lab/util/children.js';
import { createAuthority } from '../../lab/util/pki.js';
import { freePort } from '../../lab/util/ports.js';
import { run, temporal } from '../support/commands.js';
import { findNode, hostAt, MINUTES, recordOf, untilReason } from '../support/engine.js';
import { eventually, listHosts, patchFleet, untilServing, useLab } from '../support/lab.js';
import { midUpload } from '../support/moments.js';
import { startGateway } from '../support/temporal-gateway.js';
import { temporalClient } from '../support/temporal.js';

type Variables = Record<string, string | undefined>;

const API_KEY = 'key-that-no-log-may-hold';
const NAME = 'temporal.example.com';

/** The variables are read before the first wait, so that attempts can overlap. */
function connectWith(variables: Variables) {
  const real = process.env;
  process.env = { TEMPORAL_CONFIG_FILE: 'no-such-profiles.toml', ...variables };
  try {
    return connectTemporal({});
  } finally {
    process.env = real;
  }
}

describe('a production Temporal', function () {
  this.timeout(3 * MINUTES);
  const lab = useLab({ hosts: [{ containersInstalled: true }], engine: false });
  const file = (name: string) => join(lab.dir, `${name}.pem`);
  /** For namespace `windows`, behind mTLS and an API key. */
  let secured: Record<string, string>;
  let onlyTls: Record<string, string>;
  let direct: Client;
  let successor: Child;

  before(async () => {
    const [authority, stranger] = await Promise.all([createAuthority('ours'), createAuthority('theirs')]);
    const server = await authority.issue({ commonName: NAME, hosts: [NAME] }, 'serverAuth');
    const client = await authority.issue({ commonName: 'casement' }, 'clientAuth');
    const foreign = await stranger.issue({ commonName: 'casement' }, 'clientAuth');
    const files = { ca: authority.cert, ...client, foreignCert: foreign.cert, foreignKey: foreign.key };
    for (const [name, text] of Object.entries(files)) writeFileSync(file(name), text);

    const gateway = { upstream: lab.info.env.TEMPORAL_ADDRESS, server, signal: lab.signal };
    onlyTls = {
      TEMPORAL_ADDRESS: await startGateway(gateway),
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: file('ca'),
      TEMPORAL_TLS_SERVER_NAME: NAME,
    };
    secured = {
      ...onlyTls,
      TEMPORAL_ADDRESS: await startGateway({ ...gateway, clientCa: authority.cert, apiKey: API_KEY }),
      TEMPORAL_NAMESPACE: 'windows',
      TEMPORAL_TLS_CLIENT_CERT_PATH: file('cert'),
      TEMPORAL_TLS_CLIENT_KEY_PATH: file('key'),
      // As a Secret that was made from a file has it.
      TEMPORAL_API_KEY: `${API_KEY}\n`,
    };
    const { connection, workflowService } = temporalClient(lab);
    const workflowExecutionRetentionPeriod = { seconds: 86_400 as never };
    await workflowService.registerNamespace({ namespace: 'windows', workflowExecutionRetentionPeriod });
    direct = new Client({ connection, namespace: 'windows' });
    await eventually('the namespace serves', () => direct.workflow.count());
  });

  it('connects over TLS alone', async () => {
    const client = await connectWith(onlyTls);
    assert.equal((await client.workflow.count()).count, 0);
    await client.connection.close();
  });

  it('names the setting to correct, whichever is wrong', async () => {
    const plain = lab.info.env.TEMPORAL_ADDRESS;
    const pair = (cert?: string, key?: string) => ({
      ...secured,
      TEMPORAL_TLS_CLIENT_CERT_PATH: cert && file(cert),
      TEMPORAL_TLS_CLIENT_KEY_PATH: key && file(key),
    });
    const cases: [Variables, RegExp][] = [
      [{ TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` }, /^TemporalUnreachable: .* Check that it runs/],
      [{ TEMPORAL_ADDRESS: onlyTls.TEMPORAL_ADDRESS }, /If it needs TLS, set TEMPORAL_TLS=true/],
      [{ TEMPORAL_ADDRESS: plain, TEMPORAL_TLS: 'true', TEMPORAL_TLS_SERVER_NAME: NAME }, /does not speak TLS/],
      [{ ...onlyTls, TEMPORAL_TLS_SERVER_CA_CERT_PATH: undefined }, /CA is not trusted/],
      [{ ...onlyTls, TEMPORAL_TLS_SERVER_NAME: 'other.example.com' }, /is for another name/],
      [pair(), /If it needs mTLS/],
      [pair('foreignCert', 'foreignKey'), /If it needs mTLS/],
      [pair('cert'), /^Usage: .*mTLS needs both/],
      [{ ...secured, TEMPORAL_API_KEY: '' }, /^TemporalRefused: .*set TEMPORAL_API_KEY/],
      [{ ...secured, TEMPORAL_API_KEY: `${API_KEY}x` }, /^TemporalRefused: .*TEMPORAL_API_KEY is right/],
      [{ ...secured, TEMPORAL_NAMESPACE: 'linux' }, /no namespace "linux".* namespace create --namespace linux$/],
    ];
    const complaint = (variables: Variables) =>
      connectWith(variables).then(
        (client) => client.connection.close().then(() => 'It connected'),
        (error: unknown) => `${(error as { reason: string }).reason}: ${(error as Error).message}`,
      );
    const said = await Promise.all(cases.map(([variables]) => complaint(variables)));
    assert.deepEqual(
      said.filter((text, at) => !cases[at]?.[1].test(text) || text.includes(API_KEY)),
      [],
    );
  });

  it('registers whichever search attribute is missing', async () => {
    const attributes = (...args: string[]) => temporal(lab, 'operator', 'search-attribute', ...args);
    assert.equal((await attributes('create', '--name=CasementHost', '--type=Keyword')).code, 0);
    assert.equal(await ensureSearchAttributes(temporalClient(lab)), true);
    assert.match((await attributes('list')).stdout, /CasementCluster +Keyword/);
  });

  it('hands a join over at SIGTERM, through mTLS and an API key, with no search attributes', async () => {
    const host = hostAt(lab, 0);
    const first = await lab.startWorker({ env: secured });
    const [moment] = await Promise.all([midUpload([host]), listHosts(lab, [host])]);
    const { id = '', runId } = (await recordOf(lab, host))?.status.workflow ?? {};
    successor = await lab.startWorker({ env: secured, args: ['--log-level', 'debug'] });
    await first.stop();
    assert.equal(await first.exited, 0);
    moment.goOn();
    await untilServing(lab, [host]);

    const joining = direct.workflow.getHandle(id, runId);
    assert.equal((await joining.result()).outcome, 'joined');
    const { events } = await joining.fetchHistory();
    const failures = events?.flatMap((event) => event.activityTaskStartedEventAttributes?.lastFailure ?? []) ?? [];
    assert.ok(failures.length > 0, 'no step was handed over');
    assert.deepEqual(
      failures.filter(({ timeoutFailureInfo }) => timeoutFailureInfo),
      [],
    );
    assert.equal((await temporalClient(lab).workflow.count()).count, 0, 'it used the default namespace');
    for (const { log } of lab.workers) assert.ok(!readFileSync(log, 'utf8').includes(API_KEY));
  });

  it('has logged a command that registers them, after which runs can be searched', async () => {
    const command = /temporal (operator search-attribute create [^"]+)/.exec(readFileSync(successor.log, 'utf8'))?.[1];
    assert.ok(command, 'the log has no such command');
    const operator = { ...lab.info.env, TEMPORAL_NAMESPACE: 'windows' };
    assert.equal((await run(tool('temporal'), command.split(' '), operator)).code, 0);
    const uncordon = [CASEMENT_BIN, 'uncordon', hostAt(lab, 0).nodeName];
    const { code, stderr } = await run(process.execPath, uncordon, { ...lab.info.env, ...secured });
    assert.equal(code, 0, stderr);
    const query = 'WorkflowType = "uncordonNode" AND CasementCluster = "lab"';
    await eventually('the run is found', async () => (await direct.workflow.count(query)).count === 1);
  });

  describe('with a second cluster in the same namespace', () => {
    const other = useLab({ hosts: 0, engine: false });

    it("keeps each cluster's runs to its own workers, even for one address", async () => {
      const host = hostAt(lab, 0);
      await other.startWorker({ env: { ...secured, CASEMENT_CLUSTER: 'other' } });
      // The host accepts only the first cluster's key.
      await patchFleet(other, { ssh: { port: host.port, retryFor: '1s' } });
      await listHosts(other, [host]);
      await untilReason(other, host, 'KeyRefused');
      await untilReason(lab, host, 'Serving');
      assert.equal(await findNode(other, host), undefined);

      const queues = new Set<string>();
      for await (const { workflowId, taskQueue } of direct.workflow.list()) {
        queues.add(`${workflowId.split('/')[0]} on ${taskQueue}`);
      }
      assert.deepEqual([...queues].sort(), ['lab on casement-lab', 'other on casement-other']);
    });
  });
});
