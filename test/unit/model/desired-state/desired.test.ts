import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { chmodSync, copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { parse as parseToml } from 'smol-toml';
import { parseAllDocuments } from 'yaml';
import { tool } from '../../../../lab/paths.js';
import { customResourceDefinitions } from '../../../../model/api/crds.js';
import { containerdConfiguration } from '../../../../model/desired-state/components/containerd.js';
import { kubeletConfiguration } from '../../../../model/desired-state/components/kubelet.js';
import { desiredHost, resolveTarget } from '../../../../model/desired-state/desired.js';
import type { Observation } from '../../../../model/desired-state/observation.js';
import { highestCost, liveChanges, planChanges, previewChanges } from '../../../../model/desired-state/plan.js';
import { resourceKey, type Target } from '../../../../model/desired-state/resources.js';
import { sha256 } from '../../../../model/util/hash.js';
import { FACTS, desiredConfig } from '../../../support/fixtures.js';

const NODE = { nodeName: 'win-1', nodeIP: '127.0.0.1' };
const desired = (options = {}, facts = FACTS) => desiredHost({ ...desiredConfig(options), facts }, NODE);
const target = (options = {}, facts = FACTS) =>
  resolveTarget(desired(options, facts), ({ source }) => (source.includes('/') ? sha256(source) : source));

/** What a host reports when it has exactly this target, but for the given states. */
function observed(has: Target, differences = {}) {
  const states = has.resources.map((resource) => {
    const port = 'port' in resource ? String(resource.port) : undefined;
    const healthy = { exists: true, isProtected: true, keptRunning: true, running: true, port };
    return { ...resource, ...healthy, key: resourceKey(resource), ...differences[resourceKey(resource)] };
  });
  const installed = has.resources.map((resource) => ({ resource, existed: false }));
  return {
    facts: { bootTime: '2030-01-01T00:00:00Z' },
    manifest: { committed: has, installed },
    states,
  } as Observation;
}

const summaries = (changes) => changes.map(({ cost, summary }) => `${cost}: ${summary}`);

describe('planning', () => {
  it('finds nothing to change on a host that has its target, and needs no download to say so', () => {
    assert.deepEqual(planChanges(target(), observed(target())), []);
    assert.deepEqual(previewChanges(desired(), observed(target())), []);
  });

  it('changes only the files that differ between two releases', () => {
    assert.deepEqual(summaries(planChanges(target({ kubelet: 'd' }), observed(target()))), [
      'drain: replace C:\\k\\kubelet.exe',
    ]);
    assert.equal(previewChanges(desired({ archive: 'e' }), observed(target())).length, 2);
  });

  it('follows the cluster', () => {
    const moved = target({}, { ...FACTS, clusterDNS: ['10.0.0.10'] });
    assert.deepEqual(summaries(planChanges(moved, observed(target()))), ['drain: replace C:\\k\\kubelet.conf']);
    assert.notEqual(moved.fingerprint, target().fingerprint);
  });

  it('gives each drift its cost', () => {
    const drifted = observed(target(), {
      'directory:C:\\k': { isProtected: false },
      'feature:Containers': { exists: false },
      'defenderExclusion:C:\\k\\containerd\\containerd.exe': { exists: false, inapplicable: true },
      'service:containerd': { running: false },
      'firewallRule:Casement-kubelet': { port: '' },
      'service:kubelet': { dependsOn: [] },
    });
    const changes = planChanges(target(), drifted);
    assert.deepEqual(summaries(changes), [
      'live: tighten the ACL of C:\\k',
      'reboot: enable feature Containers',
      'live: start service containerd',
      'live: open TCP port 10250',
      'drain: redefine service kubelet',
    ]);
    assert.equal(highestCost(changes), 'reboot');
    assert.deepEqual(summaries(liveChanges(changes)), ['live: tighten the ACL of C:\\k', 'live: open TCP port 10250']);
  });

  it('removes what an earlier version installed and this one does not want', () => {
    const service = target().resources.find(({ kind }) => kind === 'service');
    const earlier = { ...target(), resources: [...target().resources, { ...service, name: 'old' }] } as Target;
    assert.deepEqual(summaries(planChanges(target(), observed(earlier))), ['drain: remove service:old']);
  });

  it('lists every folder after its parent', () => {
    const folders = target()
      .resources.filter(({ kind }) => kind === 'directory')
      .map(({ name }) => name);
    for (const [index, folder] of folders.entries()) {
      assert.ok(['C:', ...folders.slice(0, index)].includes(folder.replace(/\\[^\\]+$/, '')), folder);
    }
  });
});

describe('generated configuration', () => {
  const toml = (version) => JSON.parse(JSON.stringify(parseToml(containerdConfiguration(version))));
  const [bin, conf_dir] = ['C:\\opt\\cni\\bin', 'C:\\etc\\cni\\net.d'];

  it('gives each containerd its own format', () => {
    assert.deepEqual([toml('1.7.29').version, toml('v2.0.0').version, toml('2.1.0-rc.1').version], [2, 3, 3]);
    assert.deepEqual(toml('1.7.29').plugins['io.containerd.grpc.v1.cri'].cni, { bin_dir: bin, conf_dir });
    assert.deepEqual(toml('2.0.5').plugins['io.containerd.cri.v1.runtime'].cni, { bin_dir: bin, conf_dir });
    assert.deepEqual(toml('2.1.5').plugins['io.containerd.cri.v1.runtime'].cni, { bin_dirs: [bin], conf_dir });
  });

  /** A valid file gets as far as a lock file that cannot be made, before the kubelet touches anything. */
  function realKubeletOn(changes: object): string {
    const dir = mkdtempSync(join(tmpdir(), 'casement-kubelet-'));
    try {
      chmodSync(dir, 0o755);
      copyFileSync(tool('kubelet'), join(dir, 'kubelet'));
      writeFileSync(join(dir, 'ca.crt'), rootCertificates[0] ?? '');
      const config = { ...JSON.parse(kubeletConfiguration(FACTS)), ...changes };
      config.authentication.x509.clientCAFile = join(dir, 'ca.crt');
      writeFileSync(join(dir, 'config'), JSON.stringify(config));
      const args = [
        `--config=${dir}/config`,
        `--root-dir=${dir}/root`,
        `--cert-dir=${dir}/pki`,
        `--lock-file=${dir}/absent/lock`,
      ];
      const nobody = process.getuid?.() === 0 ? { uid: 65534, gid: 65534 } : {};
      return spawnSync(join(dir, 'kubelet'), args, { encoding: 'utf8', timeout: 20_000, ...nobody }).stderr;
    } finally {
      rmSync(dir, { recursive: true });
    }
  }

  it("passes the real kubelet's validation, which does refuse a wrong file", () => {
    const said = realKubeletOn({});
    assert.match(said, /unable to acquire file lock/);
    assert.doesNotMatch(said, /strict decoding error/);
    assert.match(realKubeletOn({ clusterDns: [] }), /strict decoding error/);
    assert.match(realKubeletOn({ enforceNodeAllocatable: ['pods'] }), /invalid configuration/);
  });

  it('ships the CRDs that the schemas give', () => {
    const shipped = parseAllDocuments(readFileSync(new URL('../../../../deploy/crds.yaml', import.meta.url), 'utf8'));
    assert.deepEqual(
      shipped.map((document) => document.toJS()),
      JSON.parse(JSON.stringify(customResourceDefinitions())),
    );
  });
});
