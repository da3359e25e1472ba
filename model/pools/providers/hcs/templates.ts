// Reads and changes an HCSMachineTemplate, and the bootstrap template that goes with it.

import { isDeepStrictEqual } from 'node:util';
import semver from 'semver';
import { z } from 'zod';
import { jsonText, mergeJson, parseJson } from '../../../util/json.js';
import { MACHINE_SPEC } from '../../cluster-api/objects.js';
import { listAt, nested, recordAt, textAt, without, type Json } from '../../fields.js';
import type { TemplateChanges } from '../provider.js';

/** The provider sets these fields on each machine, so a template must not have them. */
export const IDENTITY_FIELDS = ['providerID', 'serverId', 'serverName', 'jobId'];

export const KUBELET_PATCH = '/etc/kubernetes/patches/kubeletconfiguration0+strategic.json';
/** The kubelet's patch must have this setting from Kubernetes 1.35 on, and must not have it before. */
export const PULL_POLICY = { imagePullCredentialsVerificationPolicy: 'NeverVerify' };
export const needsPullPolicy = (version?: string) => (semver.coerce(version)?.minor ?? 0) >= 35;

/** Reads a disk's mount path, without a trailing slash. */
export const mountPoint = (disk: unknown) => textAt(disk, 'mountPath')?.replace(/(.)\/+$/, '$1');

export const dataPaths = (template: unknown) =>
  listAt(template, `${MACHINE_SPEC}.dataVolumes`).flatMap((volume) => mountPoint(volume) ?? []);

export const describeTemplate = (template: unknown) => ({
  image: textAt(template, `${MACHINE_SPEC}.imageName`),
  flavor: textAt(template, `${MACHINE_SPEC}.flavorName`),
  dataPaths: dataPaths(template),
});

/** Applies the changes to a copy of the template. A disk at a new path is added. */
export function changeTemplate<T extends Json>(template: T, { image, flavor, rootSize, disks }: TemplateChanges): T {
  const present = recordAt(template, MACHINE_SPEC);
  const volumes = listAt(present, 'dataVolumes') as Json[];
  const added = (disks ?? []).filter(({ mountPath }) => !dataPaths(template).includes(mountPath));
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

/** Returns the bootstrap template with the kubelet patch that this Kubernetes version needs. */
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

export function upgradeBootstrap<T extends Json>(bootstrap: T, from: string | undefined, to: string | undefined): T {
  return needsPullPolicy(from) === needsPullPolicy(to) ? bootstrap : bootstrapFor(bootstrap, to);
}
