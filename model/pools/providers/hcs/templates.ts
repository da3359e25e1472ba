// How Huawei Cloud Stack's templates change when a pool is upgraded.

import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { jsonText, mergeJson, parseJson } from '../../../util/json.js';
import { MACHINE_SPEC } from '../../cluster-api.js';
import { listAt, nested, recordAt, textAt, without, type Json } from '../../fields.js';
import { TextSchema } from '../../scalars.js';
import {
  dataPathsOf,
  IDENTITY_FIELDS,
  KUBELET_PATCH,
  needsPullPolicy,
  PathSchema,
  PULL_POLICY,
  SizeSchema,
} from './rules.js';

export const TemplateChangesSchema = z.object({
  image: TextSchema.optional(),
  flavor: TextSchema.optional(),
  rootSize: SizeSchema.optional(),
  disks: z.array(z.strictObject({ mountPath: PathSchema, size: SizeSchema, type: TextSchema.optional() })).optional(),
});

export type TemplateChanges = z.infer<typeof TemplateChangesSchema>;

/** The template with these changes, and without any machine's identity. A disk at a new path is added. */
export function changedTemplate<T extends Json>(template: T, { image, flavor, rootSize, disks }: TemplateChanges): T {
  const present = recordAt(template, MACHINE_SPEC);
  const volumes = listAt(present, 'dataVolumes') as Json[];
  const added = (disks ?? []).filter(({ mountPath }) => !dataPathsOf(template).includes(mountPath));
  const dataVolumes = [
    ...volumes.map((volume) => ({ ...volume, ...disks?.find(({ mountPath }) => mountPath === volume.mountPath) })),
    ...added.map((disk) => ({ type: textAt(present, 'rootVolume.type'), format: 'xfs', ...disk })),
  ];
  const changes = {
    ...(image && { imageName: image }),
    ...(flavor && { flavorName: flavor }),
    ...(rootSize && { rootVolume: { size: rootSize } }),
    ...(disks && { dataVolumes }),
  };
  const anonymous = without(template, ...IDENTITY_FIELDS.map((name) => `${MACHINE_SPEC}.${name}`));
  return mergeJson(anonymous, nested(MACHINE_SPEC, changes)) as T;
}

/** The bootstrap template with its kubelet patch as this version needs it. */
export function bootstrapFor<T extends Json>(bootstrap: T, version: string | undefined): T {
  const files = (listAt(bootstrap, `${MACHINE_SPEC}.files`) as Json[]).map((file) => {
    const patch = file.path === KUBELET_PATCH && parseJson(z.record(z.string(), z.unknown()), textAt(file, 'content'));
    if (!patch) return file;
    const wanted = needsPullPolicy(version)
      ? { ...PULL_POLICY, ...patch }
      : without(patch, ...Object.keys(PULL_POLICY));
    return isDeepStrictEqual(wanted, patch) ? file : { ...file, content: jsonText(wanted) };
  });
  return files.length > 0 ? (mergeJson(bootstrap, nested(`${MACHINE_SPEC}.files`, files)) as T) : bootstrap;
}

export function diskWarning(template: unknown): string {
  const paths = dataPathsOf(template);
  const disks = paths.length > 0 ? `its data disks (${paths.join(', ')})` : 'its data disks';
  return `Each machine that goes takes ${disks} with it. Move or back up whatever must survive.`;
}
