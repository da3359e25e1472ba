// Reads and changes an HCSMachineTemplate, and the bootstrap template that goes with it.

import semver from 'semver';
import { z } from 'zod';
import { jsonText, parseJson } from '../../../util/json.js';
import { MACHINE_SPEC } from '../../cluster-api/objects.js';
import { listAt, textAt, withField, without, type Json, type Manifest } from '../../fields.js';
import type { TemplateChanges } from '../provider.js';

/** The provider sets these fields on each machine, so a template must not have them. */
export const IDENTITY_FIELDS = ['providerID', 'serverId', 'serverName', 'jobId'].map((key) => `${MACHINE_SPEC}.${key}`);
export const DATA_VOLUMES = `${MACHINE_SPEC}.dataVolumes`;

export const KUBELET_PATCH = '/etc/kubernetes/patches/kubeletconfiguration0+strategic.json';
/** The kubelet's patch must have this setting from Kubernetes 1.35 on, and must not have it before. */
export const PULL_POLICY = 'imagePullCredentialsVerificationPolicy';
export const needsPullPolicy = (version?: string) => (semver.coerce(version)?.minor ?? 0) >= 35;

/** Reads a disk's mount path, without a trailing slash. */
export const mountPoint = (disk: unknown) => textAt(disk, 'mountPath')?.replace(/(.)\/+$/, '$1');
const dataPaths = (template: unknown) => listAt(template, DATA_VOLUMES).flatMap((disk) => mountPoint(disk) ?? []);

export const describeTemplate = (template: unknown) => ({
  image: textAt(template, `${MACHINE_SPEC}.imageName`),
  flavor: textAt(template, `${MACHINE_SPEC}.flavorName`),
  dataPaths: dataPaths(template),
});

/** Applies the changes to a copy of the template. A disk at a new path is added. */
export function changeTemplate(template: Manifest, { image, flavor, rootSize, disks }: TemplateChanges): Manifest {
  const volumes = listAt(template, DATA_VOLUMES) as Json[];
  const added = (disks ?? []).filter(({ mountPath }) => !dataPaths(template).includes(mountPath));
  const dataVolumes = [
    ...volumes.map((volume) => ({ ...volume, ...disks?.find(({ mountPath }) => mountPath === volume.mountPath) })),
    ...added.map((disk) => ({ type: textAt(template, `${MACHINE_SPEC}.rootVolume.type`), format: 'xfs', ...disk })),
  ];
  return withField(without(template, ...IDENTITY_FIELDS), MACHINE_SPEC, {
    ...(image && { imageName: image }),
    ...(flavor && { flavorName: flavor }),
    ...(rootSize && { rootVolume: { size: rootSize } }),
    ...(disks && { dataVolumes }),
  });
}

/** Returns the bootstrap template with the kubelet patch that this Kubernetes version needs. */
export function bootstrapFor(bootstrap: Manifest, version: string | undefined): Manifest {
  const files = (listAt(bootstrap, `${MACHINE_SPEC}.files`) as Json[]).map((file) => {
    const patch = file.path === KUBELET_PATCH && parseJson(z.record(z.string(), z.unknown()), textAt(file, 'content'));
    if (!patch || PULL_POLICY in patch === needsPullPolicy(version)) return file;
    const wanted = needsPullPolicy(version) ? { [PULL_POLICY]: 'NeverVerify', ...patch } : without(patch, PULL_POLICY);
    return { ...file, content: jsonText(wanted) };
  });
  return files.length > 0 ? withField(bootstrap, `${MACHINE_SPEC}.files`, files) : bootstrap;
}

export const upgradeBootstrap = (bootstrap: Manifest, from: string | undefined, to: string | undefined) =>
  needsPullPolicy(from) === needsPullPolicy(to) ? bootstrap : bootstrapFor(bootstrap, to);
