import type { ProgramLoader } from '../host/program.js';
import { containerd } from './containerd.js';
import { kubelet } from './kubelet/kubelet.js';
import { logRunner } from './log-runner.js';
import { asProgram } from './process.js';
import { identify } from './program-file.js';
import { shim } from './shim.js';

const MAINS = { kubelet, 'kube-log-runner': logRunner, containerd, 'containerd-shim-runhcs-v1': shim };

/** A file is the program that its bytes say, whatever it is called. */
export const loadProgram: ProgramLoader = (content) => {
  const identity = identify(content);
  return identity && asProgram(MAINS[identity.name], identity);
};
