import { Nodes, WindowsHosts } from '../../clients/kube/resources.js';
import { isReady, type CustomObject, type KubeObject, type Node } from '../../model/kubernetes/objects.js';
import { follow } from '../judges/follow.js';
import type { Lab } from '../lab.js';
import { NAMESPACE } from '../names.js';

export type Say = (line: string) => void;

/** Prints a line whenever a WindowsHost or a Node changes in a way that a person would notice. */
export async function showProgress(lab: Lab, say: Say): Promise<() => Promise<void>> {
  const started = Date.now();
  const line = (host: string, text: string) => {
    const seconds = ((Date.now() - started) / 1000).toFixed(0);
    say(`  ${seconds.padStart(3)}s  ${host.padEnd(6)} ${text}`);
  };
  const getHostName = ({ metadata, spec }: CustomObject) => {
    const wanted = (spec as { address?: string } | undefined)?.address;
    return lab.hosts.find(({ address }) => address === wanted)?.nodeName ?? metadata.name;
  };
  const getNodeName = (node: Node) => node.metadata.name;
  const followers = [
    await follow(lab.kube.of(WindowsHosts, NAMESPACE), {}, changes(getHostName, describeHost, line)),
    await follow(lab.kube.of(Nodes), {}, changes(getNodeName, describeNode, line)),
  ];
  return async () => {
    await Promise.all(followers.map((follower) => follower.stop()));
  };
}

function changes<T extends KubeObject>(
  getName: (object: T) => string,
  describe: (object: T | undefined) => string,
  line: (host: string, text: string) => void,
) {
  let before = new Map<string, string>();
  return {
    observe(objects: T[]) {
      const now = new Map(objects.map((object) => [getName(object), describe(object)]));
      for (const name of new Set([...before.keys(), ...now.keys()])) {
        const text = now.get(name) ?? describe(undefined);
        if (text !== '' && text !== before.get(name)) line(name, text);
      }
      before = now;
    },
  };
}

function describeHost(host: CustomObject | undefined): string {
  const { phase, message } = (host?.status ?? {}) as { phase?: string; message?: string };
  return [phase, message].filter(Boolean).join(': ');
}

function describeNode(node: Node | undefined): string {
  if (!node) return 'Node deleted';
  const cordon = node.spec?.unschedulable ? ', cordoned' : '';
  return `Node ${isReady(node) ? 'Ready' : 'not Ready'}${cordon}, kubelet ${node.status?.nodeInfo?.kubeletVersion ?? '?'}`;
}
