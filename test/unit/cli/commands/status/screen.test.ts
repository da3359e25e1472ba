import assert from 'node:assert/strict';
import { readStatus } from '../../../../../cli/commands/status/report.js';
import { formatScreen } from '../../../../../cli/commands/status/screen.js';
import { failedStatus } from '../../../../../model/reconcile/failures.js';
import { redact, secretsIn } from '../../../../../model/util/redaction.js';
import { desiredConfig, joinedHost, listing, nodeFor, buildSnapshot } from '../../../../support/fixtures.js';

const HOUR_MS = 3600_000;

describe('the status screen', () => {
  it('fits 150 hosts in mid-rollout, with the longest trouble first', async () => {
    const failing = joinedHost(150);
    const fault = { reason: 'HostUnreachable', message: 'Cannot reach it' } as const;
    for (const now of [0, 2 * HOUR_MS])
      Object.assign(failing.status, failedStatus(failing, 'upgrade', fault, { inputs: '', now }));
    const since = new Date(2.5 * HOUR_MS).toISOString();
    const workflow = { id: 'run', runId: '1', type: 'upgradeNode' };
    const queued = Array.from({ length: 149 }, (_, at) =>
      joinedHost(at + 1, { status: { phase: 'Upgrading', reason: 'WaitingForSlot', since, workflow } }),
    );
    const report = await readStatus(
      { name: 'prod', snapshot: () => Promise.resolve(buildSnapshot([...queued, failing])) },
      { workflowsUrl: 'http://ui' },
    );
    const lines = formatScreen(report, 3 * HOUR_MS).split('\n');
    assert.ok(lines.length < 24);
    assert.deepEqual(
      lines.filter((line) => /^[✗►]/.test(line)),
      [
        '✗ win-150: HostUnreachable for 3 hours',
        '► win-1, win-10, win-100 and 146 more: WaitingForSlot for 30 minutes',
      ],
    );
    assert.ok(
      lines.includes(`    http://ui?query=${encodeURIComponent('CasementCluster="prod" AND CasementHost="win-150"')}`),
    );
  });

  it('shows a Node that went down, a new entry and a pause, although no worker has written them down', async () => {
    const [down, unseen] = [joinedHost(1, { status: { reason: 'Serving' } }), joinedHost(2)];
    const snapshot = buildSnapshot([down], {
      desired: desiredConfig({}, { paused: true }),
      nodes: [nodeFor(down, { ready: 'Unknown' })],
      instances: listing(down, unseen),
    });
    const screen = formatScreen(await readStatus({ name: 'prod', snapshot: () => Promise.resolve(snapshot) }), 0);
    assert.match(screen, /^Release any, rollout paused; 2 hosts: 1 NotReady, 1 Pending\n/);
    assert.match(screen, /✗ win-1: NodeNotReady/);
  });
});

describe('redaction', () => {
  const base64 = (text: string) => Buffer.from(text).toString('base64');

  it("finds a registry's password alone, encoded or in its login, and spares a user name", () => {
    const config = JSON.stringify({ auths: { 'r.example': { auth: base64('someone:p@ss word') } } });
    const secrets = secretsIn([{ '.dockerconfigjson': base64(config), username: base64('someone') }], []);
    const text = `someone, p@ss word, p%40ss%20word, Basic ${base64('someone:p@ss word')}`;
    assert.equal(redact(text, secrets), 'someone, [secret], [secret], Basic [secret]');
  });

  it("takes out a URL's signature, an Authorization header, and a Secret's value under any key", () => {
    const text = `"https://files.example/kubelet.exe?sv=1&sig=abc" Basic ${base64('someone:hunter2')} correct-horse`;
    assert.equal(
      redact(text, secretsIn([{ pass: base64('correct-horse') }], [])),
      '"https://files.example/kubelet.exe?[query]" Basic [secret] [secret]',
    );
  });
});
