import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { temporalOptions } from '../../../../clients/temporal/connection.js';
import { createAuthority } from '../../../../lab/util/pki.js';

const API_KEY = 'key-that-no-message-may-hold';

function optionsWith(variables: Record<string, string>) {
  const real = process.env;
  process.env = { TEMPORAL_CONFIG_FILE: 'no-such-profiles.toml', ...variables };
  try {
    return temporalOptions({});
  } finally {
    process.env = real;
  }
}

function assertRefused(variables: Record<string, string>, message: RegExp) {
  assert.throws(() => optionsWith(variables), { reason: 'Usage', message });
}

describe("Temporal's settings", () => {
  let folder: string;
  const file = (name: string) => join(folder, `${name}.pem`);
  const pair = (cert: string, key: string) => ({
    TEMPORAL_TLS_CLIENT_CERT_PATH: file(cert),
    TEMPORAL_TLS_CLIENT_KEY_PATH: file(key),
  });

  before(async () => {
    folder = mkdtempSync(join(tmpdir(), 'casement-temporal-'));
    const authority = await createAuthority('ours');
    const client = await authority.issue({ commonName: 'casement' }, 'clientAuth');
    const other = await authority.issue({ commonName: 'other' }, 'clientAuth');
    for (const [name, text] of Object.entries({ ...client, otherKey: other.key })) writeFileSync(file(name), text);
  });

  after(() => rmSync(folder, { recursive: true }));

  it('refuse a URL as the address', () => {
    assertRefused({ TEMPORAL_ADDRESS: 'https://127.0.0.1:7233' }, /must be HOST:PORT/);
  });

  it('refuse a CA that is missing, or is not a certificate', () => {
    assertRefused({ TEMPORAL_TLS_SERVER_CA_CERT_PATH: file('absent') }, /absent\.pem/);
    assertRefused({ TEMPORAL_TLS_SERVER_CA_CERT_PATH: file('key') }, /the CA is not a PEM certificate/);
  });

  it('accept a client certificate only with its own key', () => {
    assert.ok(optionsWith(pair('cert', 'key')).connection.tls);
    assertRefused({ TEMPORAL_TLS_CLIENT_CERT_PATH: file('cert') }, /mTLS needs both/);
    assertRefused(pair('cert', 'cert'), /key is not a PEM key/);
    assertRefused(pair('cert', 'otherKey'), /key is not the certificate's/);
  });

  it('refuse an API key of two lines, and do not quote it', () => {
    assertRefused({ TEMPORAL_API_KEY: `${API_KEY}\nx` }, new RegExp(`^(?![^]*${API_KEY}).*API key has a space`));
  });
});
