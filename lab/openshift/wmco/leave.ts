// A host and its Node as WMCO leaves them.

import { rmSync } from 'node:fs';
import type { Kube } from '../../../clients/kube/client.js';
import { CertificateSigningRequests, Nodes } from '../../../clients/kube/resources.js';
import type { Platform } from '../../cloud/platforms.js';
import type { LabHost } from '../../hosts.js';
import { isServing } from '../../judges/judge.js';
import { kubeProxyState } from '../../programs/overlay/kube-proxy.js';
import { certificatesIn } from '../../programs/pem.js';
import { RELEASES } from '../../releases/releases.js';
import { until } from '../../util/waiting.js';
import { parseRequest, decide, isDecided } from '../controllers/requests.js';
import { hostOfMachine, listMachines, readPlatform } from '../machines.js';
import type { ProxySettings } from '../resources.js';
import { accessAnnotations } from './annotations.js';
import { clusterAccess, prepareCluster } from './cluster.js';
import { WMCO_FOLDERS, wmcoFiles } from './files.js';
import { PATHS, WICD, WMCO_NAMESPACE, WMCO_PREFIX, WMCO_VERSION } from './names.js';
import { runOver } from './remote.js';
import { serviceDefinition, wicdServices } from './services.js';
import { administrations } from './wicd.js';

export interface WmcoOptions {
  /** Becomes the machine's variables. */
  proxy?: ProxySettings;
  /** PEM, which is imported into the machine's roots. */
  trustedCa?: string;
}

interface Surroundings {
  kube: Kube;
  hosts: readonly LabHost[];
  privateKey: string;
  publicKey: string;
}

/** Resolves once the Node serves. The host may be a Machine's; otherwise it is marked as BYOH. */
export async function leaveAsWmco(lab: Surroundings, host: LabHost, options: WmcoOptions = {}): Promise<void> {
  const { kube } = lab;
  const { trustedCa = '' } = options;
  const platform = await readPlatform(lab);
  const { endpoint, vxlanPort } = await clusterAccess(kube);
  const facts = { platform, vxlanPort, server: endpoint.server };
  const credentials = await prepareCluster(kube, WMCO_NAMESPACE, facts);
  const machineName = (await listMachines(lab)).find((machine) => hostOfMachine(lab, machine) === host)?.metadata.name;

  writeFiles(host, wmcoFiles({ platform, release: RELEASES.current, endpoint, trustedCa, ...credentials }));
  const needsBoot = trust(host, options);
  installWicd(host);
  await prepareWindows(lab, host, { needsBoot, rename: renaming(platform, machineName) });
  for (const service of wicdServices(facts).filter(({ bootstrap }) => bootstrap)) {
    host.createService(serviceDefinition(service, { name: host.nodeName, address: host.address }));
  }
  await host.startService('kubelet');
  await host.startService(WICD);
  await bringIntoService(lab, host, machineName === undefined);
}

const renaming = (platform: Platform, machineName: string | undefined) =>
  platform === 'vsphere' || platform === 'nutanix' ? machineName : undefined;

function writeFiles({ machine }: LabHost, files: Record<string, string | Buffer>): void {
  for (const [path, content] of Object.entries(files)) machine.writeFile(path, content);
  for (const placeholder of WMCO_FOLDERS.map((folder) => `${folder}\\placeholder`)) {
    machine.writeFile(placeholder, '');
    rmSync(machine.realPath(placeholder));
  }
}

/** Gives whether services need a boot to see the change. */
function trust(host: LabHost, { proxy, trustedCa }: WmcoOptions): boolean {
  if (trustedCa) host.machine.writeFile(PATHS.importedCerts, trustedCa);
  for (const root of certificatesIn(trustedCa ?? '')) host.addRoot(String(root));
  if (!proxy) return false;
  const variables = { HTTP_PROXY: proxy.httpProxy, HTTPS_PROXY: proxy.httpsProxy, NO_PROXY: proxy.noProxy };
  for (const [name, value] of Object.entries(variables)) host.setMachineVariable(name, value);
  return true;
}

function installWicd(host: LabHost): void {
  administrations.set(host.machine, host);
  const commandLine = [
    `${PATHS.wicd} controller --windows-service --log-dir C:\\var\\log\\wicd --namespace ${WMCO_NAMESPACE}`,
    `--kubeconfig ${PATHS.wicdKubeconfig} --cert-dir C:\\k\\wicd-certs --cert-duration 1h --ca-bundle ${PATHS.caBundle}`,
  ].join(' ');
  host.createService({ name: WICD, commandLine, description: `OpenShift managed ${WICD}` });
}

async function prepareWindows(
  lab: Surroundings,
  host: LabHost,
  { needsBoot, rename }: { needsBoot: boolean; rename?: string },
) {
  const { machine, profile } = host;
  const lacksFeature = !machine.hasFeature('Containers');
  const steps = [
    lacksFeature && 'Install-WindowsFeature -Name Containers',
    rename && `Rename-Computer -NewName '${rename}' -Force`,
    profile.defender === 'running' && "Add-MpPreference -ExclusionProcess 'C:\\k\\containerd\\containerd.exe'",
    // A BYOH host's owner does this, as WMCO's manual asks.
    !machine.allowsInbound(10250) &&
      'New-NetFirewallRule -DisplayName ContainerLogsPort -Protocol TCP -LocalPort 10250',
    `sc.exe failure ${WICD} reset= 300 actions= restart/10000/restart/30000/restart/60000/restart/120000`,
  ];
  await host.userDataRun();
  await runOver(host, lab.privateKey, steps.filter(Boolean).join('\n'));
  if (needsBoot || lacksFeature || rename) await host.reboot();
}

async function bringIntoService(lab: Surroundings, host: LabHost, isByoh: boolean): Promise<void> {
  const { nodeName, username, hostKey } = host;
  const nodes = lab.kube.of(Nodes);
  const certified = async (signerName: string) => {
    const requests = await lab.kube
      .of(CertificateSigningRequests)
      .list({ fieldSelector: `spec.signerName=${signerName}` });
    const own = requests.filter((request) => parseRequest(request).commonName === `system:node:${nodeName}`);
    for (const request of isByoh ? own.filter((one) => !isDecided(one)) : []) {
      await decide(lab.kube, request, { type: 'Approved', reason: 'WMCOApprove' });
    }
    return own.some(({ status }) => status?.certificate);
  };
  await until(`${nodeName} has a client certificate`, () => certified('kubernetes.io/kube-apiserver-client-kubelet'));
  await until(`${nodeName} is registered`, () => nodes.get(nodeName));

  const labels = { 'node-role.kubernetes.io/worker': '', ...(isByoh && { [`${WMCO_PREFIX}/byoh`]: 'true' }) };
  const access = await accessAnnotations({ username, hostKey, publicKey: lab.publicKey, privateKey: lab.privateKey });
  const annotations = { ...access, [`${WMCO_PREFIX}/desired-version`]: WMCO_VERSION };
  await nodes.patch(nodeName, { metadata: { labels, annotations } });

  await until(`${nodeName} has a serving certificate`, () => certified('kubernetes.io/kubelet-serving'));
  await until(`${nodeName} serves`, async () => {
    const node = await nodes.get(nodeName);
    const isConfigured = node?.metadata.annotations?.[`${WMCO_PREFIX}/version`] === WMCO_VERSION;
    const onlyOwnTaint = node?.spec?.taints?.every(({ key }) => !key.includes('kubernetes.io/'));
    return isConfigured && onlyOwnTaint && isServing(node) && kubeProxyState(host).serving;
  });
}
