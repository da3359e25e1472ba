import { MINUTES } from '../support/engine.js';
import { addOnsTests } from './settings/add-ons.js';
import { auditTests } from './settings/audit.js';
import { daemonTests } from './settings/daemon.js';
import { endTests } from './settings/end.js';
import { useFleet } from './settings/fleet.js';
import { kubeletTests } from './settings/kubelet.js';
import { proxyTests } from './settings/proxy.js';
import { registriesTests } from './settings/registries.js';
import { trustTests } from './settings/trust.js';

// One file for Mocha, so that the parts share one lab. Each starts from what the one before left.
describe('nodes that follow the cluster', function () {
  this.timeout(4 * MINUTES);
  const fleet = useFleet();

  describe('trust', () => trustTests(fleet));
  describe('registries', () => registriesTests(fleet));
  describe('CSI Proxy and the exporter', () => addOnsTests(fleet));
  describe('the proxy', () => proxyTests(fleet));
  describe('the kubelet and the runtime', () => kubeletTests(fleet));
  describe('the audit', () => auditTests(fleet));
  describe('the config daemon', () => daemonTests(fleet));
  describe('in the end', () => endTests(fleet));
});
