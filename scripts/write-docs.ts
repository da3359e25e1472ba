import { writeFileSync } from 'node:fs';
import { renderPages } from './docs/pages.js';

for (const { file, text } of renderPages()) writeFileSync(file, text);
