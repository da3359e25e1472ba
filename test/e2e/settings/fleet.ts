import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { costOf } from '../../support/costs.js';
import { hostAt, stopTimers, untilIdle } from '../../support/engine.js';
import { listHosts, patchFleet, untilServing, useLab, type LabHost } from '../../support/lab.js';
import { recordPlaces } from '../../support/secrets.js';
import { temporalClient } from '../../support/temporal.js';

export const PASSWORDS = { proxy: 'proxy-pass-4f9a1c', inUrl: 'url-pass-77b2e0', mirror: 'mirror-pass-c41d8e' };

export function trusts(host: LabHost, { cert }) {
  const thumbprint = new X509Certificate(cert).fingerprint.replaceAll(':', '');
  return host.roots().some((root) => root.thumbprint === thumbprint);
}

export type Fleet = ReturnType<typeof useFleet>;

/** Call inside `describe`. Gives a lab with two serving nodes, and records where a secret could show. */
export function useFleet() {
  const lab = useLab({ hosts: [{ containersInstalled: true }, { containersInstalled: true, language: 'de' }] });
  const hosts: LabHost[] = [];
  let places: Awaited<ReturnType<typeof recordPlaces>> | undefined;

  before(async () => {
    places = await recordPlaces(lab, temporalClient(lab));
    hosts.push(...lab.hosts);
    await stopTimers(lab);
    await patchFleet(lab, { node: { settleFor: '1s' } });
    await listHosts(lab, hosts);
    await untilServing(lab, hosts);
    await untilIdle(lab);
  });
  after(() => places?.stop());

  return {
    lab,
    /** Those that are listed now. */
    hosts,
    first: () => hostAt(lab, 0),
    changing: (spec: object, shows) => costOf(lab, hosts, () => patchFleet(lab, spec), shows),
    /** A test adds those that it makes. */
    secrets: Object.values(PASSWORDS),
    readPlaces: () => places?.read() ?? assert.fail('the fleet did not start'),
  };
}
