import type { KubeObject, Node, Pod } from '../kubernetes/objects.js';
import { listVolumeClaims, hasFinished } from '../kubernetes/pods.js';

export interface VolumeAttachment extends KubeObject {
  spec: { nodeName: string; source: { persistentVolumeName?: string } };
}

export interface PersistentVolume extends KubeObject {
  spec?: { claimRef?: { namespace?: string; name?: string } };
}

interface Attached {
  attachment: VolumeAttachment;
  volume?: PersistentVolume;
}

/** Names the volumes to wait for, by their claims if they have any. It skips those of pods that stay on the node. */
export function awaitedVolumes(node: Node, attached: Attached[], staying: Pod[]): string[] {
  const kept = staying.filter((pod) => !hasFinished(pod)).flatMap(listVolumeClaims);
  const names = attached.map(({ attachment: { metadata, spec }, volume }) => {
    const { namespace = '', name } = volume?.spec?.claimRef ?? {};
    return name ? `${namespace}/${name}` : (spec.source.persistentVolumeName ?? metadata.name);
  });
  // Volumes of in-tree plugins have no VolumeAttachment, and their names here do not tell whose they are.
  const listed = names.length + kept.length === 0 ? (node.status?.volumesAttached ?? []) : [];
  return [...names.filter((name) => !kept.includes(name)), ...listed.map(({ name }) => name)];
}
