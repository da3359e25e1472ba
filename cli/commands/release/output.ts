import { stringify } from 'yaml';
import { ReleaseSpecSchema, type Artifact, type ReleaseSpec } from '../../../model/api/release.js';
import { API_VERSION } from '../../../model/contract/names.js';
import { jsonText } from '../../../model/util/json.js';
import { describeIssues } from '../../../model/util/schema-errors.js';
import { usageError } from '../../common/input.js';
import { say } from '../../common/output.js';

const OBJECT_NAME = /^(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$/;

const FORMATS = new Map<string, (value: object) => string>([
  // kubectl reads YAML 1.1, where a bare name such as 2026-03-01 or "no" is not a string.
  ['yaml', (value) => stringify(value, { lineWidth: 0, version: '1.1' })],
  ['json', jsonText],
]);

export interface OutputOptions {
  name?: string;
  output: string;
}

export const reportPinned = ({ name, url }: Artifact) => say(`✔ ${name}: ${url}`);

/** Checks the options now, before the slow work, and returns a function that writes the release to stdout. */
export function releaseWriter(options: OutputOptions): (spec: ReleaseSpec, defaultName: string) => void {
  const format = FORMATS.get(options.output);
  if (!format) throw usageError(`--output "${options.output}" is not a format. Use yaml or json.`);
  if (options.name !== undefined) checkedName(options.name);
  return (draft, defaultName) => {
    const spec = ReleaseSpecSchema.safeParse(draft);
    if (!spec.success)
      throw usageError(`The release would be refused: ${describeIssues(spec.error, 'spec').join('; ')}.`);
    const metadata = { name: checkedName(options.name ?? defaultName) };
    process.stdout.write(format({ apiVersion: API_VERSION, kind: 'WindowsRelease', metadata, spec: spec.data }));
  };
}

function checkedName(name: string): string {
  if (OBJECT_NAME.test(name)) return name;
  throw usageError(`"${name}" cannot name a release. Give --name lower-case letters and digits, joined by "-" or ".".`);
}
