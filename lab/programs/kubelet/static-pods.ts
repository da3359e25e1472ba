import { createHash } from 'node:crypto';
import { win32 } from 'node:path';
import { parse } from 'yaml';
import { z } from 'zod';
import { errorMessage } from '../../errors.js';
import type { Process } from '../process.js';
import type { KubeletPod } from './pod-status.js';

export const MIRROR_ANNOTATION = 'kubernetes.io/config.mirror';

const strings = z.record(z.string(), z.string()).default({});

const ManifestSchema = z.object({
  kind: z.literal('Pod'),
  metadata: z.object({
    name: z.string(),
    namespace: z.string().default('default'),
    labels: strings,
    annotations: strings,
  }),
  spec: z.looseObject({ containers: z.array(z.looseObject({ name: z.string(), image: z.string() })).min(1) }),
});

/** The mirror pod of each manifest in the folder. */
export function readStaticPods(self: Process, folder: string, node: { name: string; uid: string }): KubeletPod[] {
  const files = folder ? self.disk.files(folder).filter((file) => !win32.basename(file).startsWith('.')) : [];
  return files.flatMap((file) => {
    try {
      return [mirrorPod(self.disk.read(file), node)];
    } catch (error) {
      self.complain(`Could not process manifest file ${file}`, errorMessage(error));
      return [];
    }
  });
}

function mirrorPod(text: string, node: { name: string; uid: string }): KubeletPod {
  const { metadata, spec } = ManifestSchema.parse(parse(text));
  const hash = createHash('sha256').update(node.name).update(text).digest('hex').slice(0, 32);
  const marks = { [MIRROR_ANNOTATION]: hash, 'kubernetes.io/config.hash': hash, 'kubernetes.io/config.source': 'file' };
  const boundSpec = { ...spec, nodeName: node.name, tolerations: [{ operator: 'Exists', effect: 'NoExecute' }] };
  return {
    metadata: {
      ...metadata,
      name: `${metadata.name}-${node.name}`,
      annotations: { ...metadata.annotations, ...marks },
      ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name: node.name, uid: node.uid, controller: true }],
    },
    spec: boundSpec,
  };
}
