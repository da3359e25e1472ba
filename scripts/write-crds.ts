import { writeFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { customResourceDefinitions } from '../model/crds.js';

const documents = customResourceDefinitions().map((definition) => stringify(definition, { lineWidth: 0 }));
const header = '# Generated from the schemas in model/ by `npm run crds`.\n';
writeFileSync(new URL('../deploy/crds.yaml', import.meta.url), header + documents.join('---\n'));
