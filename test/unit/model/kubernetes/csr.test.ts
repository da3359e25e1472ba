import assert from 'node:assert/strict';
import type { Engine } from '../../../../activities/common/activity.js';
import { approveFor } from '../../../../activities/node/certificates.js';
import { KubeError } from '../../../../clients/kube/errors.js';
import { readNodeRequest, whyNotApprovable, type NodeRequest } from '../../../../model/kubernetes/csr.js';
import { certificateRequest, CLIENT, SERVING } from '../../../support/csr.js';
import { joinedHost } from '../../../support/fixtures.js';

const HOST = joinedHost(1, { status: { bootstrapTokenIds: ['ours'] } });
const SUBJECT = 'O=system:nodes, CN=system:node:win-1';
const NODE = { username: 'system:node:win-1', groups: ['system:nodes'] };
const token = (id, namespace = 'casement') => ({
  username: `system:serviceaccount:${namespace}:casement-bootstrap`,
  extra: { 'authentication.kubernetes.io/credential-id': [`JTI=${id}`] },
});
const dns = (value) => ({ type: 'dns', value });
const OWN = [dns('win-1'), { type: 'ip', value: '127.0.0.1' }];

async function csr({ subject = SUBJECT, names = [], ...spec }) {
  return {
    metadata: { name: 'csr' },
    spec: { ...CLIENT, ...NODE, request: await certificateRequest(subject, names), ...spec },
  };
}

async function isApproved(options) {
  const request = readNodeRequest(await csr(options));
  return request !== undefined && whyNotApprovable(request, HOST, 'casement') === undefined;
}

describe('certificate requests', () => {
  const APPROVED = {
    'a first request with the token that the host was given': token('ours'),
    'a renewal by the node': {},
    'a serving request for its own name and address': { ...SERVING, names: OWN },
  };
  for (const [name, options] of Object.entries(APPROVED))
    it(`approves ${name}`, async () => assert.ok(await isApproved(options)));

  const REFUSED = {
    "another host's token": token('theirs'),
    'a namesake of the account in another namespace': token('ours', 'other'),
    'another node': { username: 'system:node:win-2' },
    'a user outside system:nodes': { groups: [] },
    'a longer name': { subject: 'O=system:nodes, CN=system:node:win-10', username: 'system:node:win-10' },
    'a name in capitals': { subject: 'O=system:nodes, CN=system:node:WIN-1' },
    'a second organisation': { subject: `O=system:masters, ${SUBJECT}` },
    'a second organisation in the same part': { subject: `O=system:masters+${SUBJECT}` },
    'a second common name': { subject: `${SUBJECT}, CN=admin` },
    'no organisation': { subject: 'CN=system:node:win-1' },
    'a client certificate with a name': { names: [dns('win-1')] },
    'a further usage': { usages: ['client auth', 'server auth'] },
    'another signer': { signerName: 'kubernetes.io/kube-apiserver-client' },
    'a serving request by the token': { ...SERVING, ...token('ours'), names: OWN },
    'a serving request with no name': SERVING,
    'a serving request with a foreign name': { ...SERVING, names: [...OWN, dns('kubernetes.default')] },
    'a serving request with a foreign address': { ...SERVING, names: [{ type: 'ip', value: '127.0.0.2' }] },
    'a serving request with an e-mail address': {
      ...SERVING,
      names: [...OWN, { type: 'email', value: 'a@example.com' }],
    },
    'something that is no request': { request: 'bm8=' },
  };
  for (const [name, options] of Object.entries(REFUSED))
    it(`refuses ${name}`, async () => assert.ok(!(await isApproved(options))));

  describe('when another approver comes between reading and writing', () => {
    /** A real API server cannot be made to lose this race, so its two answers are scripted. */
    async function writesAfterConflict(conditions) {
      const first = await csr({});
      const reads = [first, { ...first, status: { conditions } }];
      const written: string[][] = [];
      const replace = ({ status }) => {
        if (reads.length > 0) return Promise.reject(new KubeError(409, {}, 'PUT'));
        return Promise.resolve(written.push(status.conditions.map(({ type }) => type)));
      };
      const kube = { of: () => ({ get: () => Promise.resolve(reads.shift()), replace }) };
      await approveFor(
        { cluster: { kube, namespace: 'casement' } } as unknown as Engine,
        HOST,
        readNodeRequest(first) as NodeRequest,
      );
      return written;
    }

    for (const type of ['Approved', 'Denied']) {
      it(`leaves a request alone that is ${type} by then`, async () =>
        assert.deepEqual(await writesAfterConflict([{ type }]), []));
    }
    it('approves one that was only edited, as it is now', async () => {
      assert.deepEqual(await writesAfterConflict([{ type: 'Noted' }]), [['Noted', 'Approved']]);
    });
  });
});
