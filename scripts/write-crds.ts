import { writeFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { customResourceDefinitions } from '../model/api/crds.js';

const documents = customResourceDefinitions().map((definition) => stringify(definition, { lineWidth: 0 }));
const header = '# Generated from the schemas in model/ by `npm run crds`.\n';
// A chart can read only its own files.
for (const file of ['crds.yaml', 'chart/files/crds.yaml']) {
  writeFileSync(new URL(`../deploy/${file}`, import.meta.url), header + documents.join('---\n'));
}
