export const MEDIA_TYPE = 'application/vnd.oci.image.manifest.v1+json';

/** Returns an image's manifest. It depends only on the tag and the repository's last part, so a mirror has the same. */
export function imageManifest(repository: string, tag: string): string {
  const annotations = { name: `${repository.replace(/.*\//, '')}:${tag}` };
  return JSON.stringify({ schemaVersion: 2, mediaType: MEDIA_TYPE, layers: [], annotations });
}
