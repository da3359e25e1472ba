// A node's files as an administrator would write them from the programs' documentation, with no help from Casement.

import { readFileSync } from 'node:fs';
import type { Machine } from '../../lab/host/program.js';
import type { SimulatedHost } from '../../lab/host/types.js';
import { programFile } from '../../lab/programs/program-file.js';
import type { ReleaseRecipe } from '../../lab/releases/releases.js';

export const CONTAINERD = 'C:\\k\\containerd\\containerd.exe';
export const SHIM = 'C:\\k\\containerd\\containerd-shim-runhcs-v1.exe';
export const CONTAINERD_CONFIG = 'C:\\k\\containerd\\config.toml';
export const CONTAINERD_LOG = 'C:\\var\\log\\containerd.log';
export const CONTAINERD_ARGS = ['--config', CONTAINERD_CONFIG, '--log-file', CONTAINERD_LOG, '--run-service'];

export const LOG_RUNNER = 'C:\\k\\kube-log-runner.exe';
export const KUBELET = 'C:\\k\\kubelet.exe';
export const KUBELET_CONFIG = 'C:\\k\\kubelet.conf';
export const KUBELET_LOG = 'C:\\var\\log\\kubelet.log';
export const KUBELET_ARGS = [`-log-file=${KUBELET_LOG}`, KUBELET, '--windows-service', `--config=${KUBELET_CONFIG}`];

export const WINDOWS_KUBELET_CONFIG = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  resolvConf: '',
  containerRuntimeEndpoint: 'npipe:////./pipe/containerd-containerd',
};

export const TOML_V2 = `version = 2
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = 'c:/opt/cni/bin'
conf_dir = 'c:/etc/cni/net.d'
`;

export const TOML_V3 = `version = 3
[plugins.'io.containerd.cri.v1.runtime'.cni]
bin_dirs = ['c:/opt/cni/bin']
conf_dir = 'c:/etc/cni/net.d'
`;

export function writeNodeFiles(machine: Machine, { kubernetes, containerd, kubeletDefect }: ReleaseRecipe): void {
  machine.writeFile(CONTAINERD, programFile({ name: 'containerd', version: containerd }));
  machine.writeFile(SHIM, programFile({ name: 'containerd-shim-runhcs-v1', version: containerd }));
  machine.writeFile(LOG_RUNNER, programFile({ name: 'kube-log-runner', version: kubernetes }));
  machine.writeFile(KUBELET, programFile({ name: 'kubelet', version: kubernetes, defect: kubeletDefect }));
  machine.writeFile(CONTAINERD_CONFIG, containerd.startsWith('1.') ? TOML_V2 : TOML_V3);
  machine.writeFile(KUBELET_CONFIG, JSON.stringify(WINDOWS_KUBELET_CONFIG));
  machine.writeFile(KUBELET_LOG, '');
}

export function createNodeServices(host: SimulatedHost, kubeletFlags: string[]): void {
  host.createService({ name: 'containerd', commandLine: [CONTAINERD, ...CONTAINERD_ARGS].join(' ') });
  const commandLine = [LOG_RUNNER, ...KUBELET_ARGS, ...kubeletFlags].join(' ');
  host.createService({ name: 'kubelet', commandLine, dependencies: ['containerd'] });
}

export function readText(machine: Machine, windowsPath: string): string {
  return readFileSync(machine.realPath(windowsPath), 'utf8');
}
