import assert from 'node:assert/strict';
import { imagesToPull, lostPulls, pullResult } from '../../../../model/verification/pulls.js';
import { live } from '../../../support/fixtures.js';

const PAUSE = 'registry.k8s.io/pause:3';
const ABSENT = 'mirrored.test:5000/casement/probe:absent';
const PRESENT = 'mirrored.test:5000/app@sha256:1';
const URL = 'https://mirrored.test:401/v2/app/manifests/1';
const TOKEN = 'failed to authorize: failed to fetch anonymous token:';
const DENIED = 'pull access denied, repository does not exist or may require authorization:';

/** The errors of containerd's resolver and authorizer, in remotes/docker. */
const ERRORS = {
  NotFound: [`${PRESENT}: not found`],
  Denied: [
    `unexpected status from HEAD request to ${URL}: 401 Unauthorized`,
    `unexpected status from HEAD request to ${URL}: 403 Forbidden`,
    `${DENIED} authorization failed: no basic auth credentials`,
    `${DENIED} server message: insufficient_scope: authorization failed`,
    `${TOKEN} unexpected status from GET request to ${URL}: 403 Forbidden`,
  ],
  LoginRefused: [
    `${TOKEN} unexpected status: 401 Unauthorized`,
    `${TOKEN} unexpected status from GET request to ${URL}: 401 Unauthorized`,
  ],
  Unreachable: [
    `failed to do request: Head "${URL}": dial tcp 127.0.0.1:401: connectex: No connection could be made`,
    `failed to do request: Head "${URL}": tls: failed to verify certificate: x509: certificate signed by unknown authority`,
    `failed to do request: Head "${URL}": Proxy Authentication Required`,
    `${TOKEN} Get "${URL}": dial tcp 127.0.0.1:401: i/o timeout`,
    `unexpected status from HEAD request to ${URL}: 503 Service Unavailable`,
  ],
};

function resultOf(image: string, cause: string) {
  const message = `failed to pull and unpack image "${image}": failed to resolve reference "${image}": ${cause}`;
  const containerStatuses = [{ state: { waiting: { reason: 'ErrImagePull', message } } }];
  return pullResult(image, { metadata: { name: 'a' }, status: { phase: 'Pending', containerStatuses } });
}

const withMirror = (rule = {}) => {
  const rules = [{ source: 'mirrored.test:5000', mirrors: ['m.test'], ...rule }];
  return live({ registries: { rules, hosts: [], logins: {} } }).resources;
};

describe('a check of pulls', () => {
  function loss(image: string, before: string, after: string, settings = withMirror()) {
    const pull = (outcome) => (outcome === 'Pulled' ? { image, outcome } : resultOf(image, ERRORS[outcome][0]));
    return lostPulls([pull(before) ?? assert.fail()], [pull(after) ?? assert.fail()], settings);
  }

  it('covers the pause image, each registry of the settings, and each that the node has used', () => {
    const images = [['quay.io/a@sha256:1', 'quay.io/a:1'], ['quay.io/b:1'], ['registry.k8s.io/c:1'], ['sha256:2']];
    const node = { metadata: { name: 'a' }, status: { images: images.map((names) => ({ names })) } };
    assert.deepEqual(imagesToPull(node, PAUSE, withMirror()), [PAUSE, ABSENT, 'quay.io/a@sha256:1']);
  });

  it("tells containerd's errors apart", () => {
    for (const [outcome, causes] of Object.entries(ERRORS))
      for (const cause of causes) assert.equal(resultOf(PRESENT, cause)?.outcome, outcome, cause);
    assert.equal(pullResult(PAUSE, { metadata: { name: 'a' }, status: { phase: 'Pending' } }), undefined);
  });

  it('holds against a change only what went better before it', () => {
    assert.ok(loss(PAUSE, 'Pulled', 'Denied') && loss(PAUSE, 'Pulled', 'NotFound'));
    assert.ok(loss(ABSENT, 'Denied', 'Unreachable'));
    assert.equal(loss(ABSENT, 'Pulled', 'NotFound'), undefined);
    assert.equal(loss(PAUSE, 'Unreachable', 'Unreachable'), undefined);
  });

  it('finds a wrong login with no image of its registry, and passes its correction', () => {
    assert.ok(loss(ABSENT, 'NotFound', 'Denied'));
    assert.ok(loss(ABSENT, 'Denied', 'LoginRefused'));
    assert.equal(loss(ABSENT, 'Denied', 'NotFound', withMirror({ neverContactSource: true })), undefined);
  });

  it('finds a mirror that lacks an image for which pods bring the login, unless the source is still asked', () => {
    for (const before of ['Denied', 'LoginRefused']) {
      assert.ok(loss(PRESENT, before, 'NotFound', withMirror({ neverContactSource: true })));
      assert.ok(loss(PRESENT, before, 'NotFound', withMirror({ source: '*.other.test', neverContactSource: true })));
      assert.equal(loss(PRESENT, before, 'NotFound'), undefined);
    }
  });
});
