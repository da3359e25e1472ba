// What both release commands do: check the folders and URLs that they are given, and write the release.

import { stat } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import { stringify } from 'yaml';
import { ObjectNameSchema } from '../../../model/api/fields.js';
import { ReleaseSpecSchema, type Artifact, type ReleaseSpec } from '../../../model/api/release.js';
import { API_VERSION } from '../../../model/contract/names.js';
import { jsonText } from '../../../model/util/json.js';
import { describeIssues } from '../../../model/util/schema-errors.js';
import { usageError } from '../../common/input.js';
import { say } from '../../common/output.js';

export interface ReleaseFlags {
  name?: string;
  output: string;
}

/** Returns the URL of a folder that must exist on this machine. */
export async function folderUrl(dir: string, errorMessage: string): Promise<string> {
  const stats = await stat(dir).catch(() => undefined);
  if (!stats?.isDirectory()) throw usageError(errorMessage);
  return pathToFileURL(dir).href;
}

/** Checks that a URL is safe to publish in a release. Returns `undefined` if it is no http, https or file URL. */
export function publicUrl(flag: string, text: string): string | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^(https?|file):$/.test(url.protocol) || (url.protocol === 'file:' && url.host)) return undefined;
  // No message repeats the URL, which may hold a password.
  if (url.username || url.password || url.search || url.hash) {
    throw usageError(
      `${flag} must have no user, password, "?" or "#", since anyone who may read the release sees it. ` +
        'Allow anonymous downloads, or use a folder that every worker can read.',
    );
  }
  return `${url.protocol}//${url.host}${url.pathname}`;
}

export const reportPinned = ({ name, url }: Artifact) => say(`✔ ${name}: ${url}`);

/** Checks the flags now, before the slow work, and returns a function that writes the release to stdout. */
export function releaseWriter({ name, output }: ReleaseFlags): (spec: ReleaseSpec, defaultName: string) => void {
  if (!['yaml', 'json'].includes(output)) throw usageError(`--output "${output}" is not a format. Use yaml or json.`);
  if (name !== undefined) checkedName(name);
  return (draft, defaultName) => {
    const { data: spec, error } = ReleaseSpecSchema.safeParse(draft);
    if (error) throw usageError(`The release would be refused: ${describeIssues(error, 'spec').join('; ')}.`);
    const metadata = { name: checkedName(name ?? defaultName) };
    const release = { apiVersion: API_VERSION, kind: 'WindowsRelease', metadata, spec };
    // kubectl reads YAML 1.1, where a bare name such as 2026-03-01 or "no" is not a string.
    process.stdout.write(output === 'json' ? jsonText(release) : stringify(release, { lineWidth: 0, version: '1.1' }));
  };
}

function checkedName(name: string): string {
  if (ObjectNameSchema.safeParse(name).success) return name;
  throw usageError(`"${name}" cannot name a release. Give --name lower-case letters and digits, joined by "-" or ".".`);
}
