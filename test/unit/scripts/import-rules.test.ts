// dependency-cruiser passes over a language that it cannot parse, so this shows that the rules still see our source.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { writeFiles } from '../../support/downloads.js';

/** Each file's content, and the rule that it breaks. */
const FILES: Record<string, [string, string?]> = {
  'model/schema.ts': ["import { createHash } from 'node:crypto';"],
  'model/contract/names.ts': ["import type { Host } from '../schema.js';"],
  'clients/ssh.ts': ["import { host } from '../model/schema.js';"],
  'clients/kube/client.ts': [''],
  'activities/index.ts': ["import { connect } from '../clients/ssh.js';"],
  'workflows/good.ts': ["import type { All } from '../activities/index.js'; import '../model/contract/names.js';"],
  'lab/lab.ts': ["import { Kube } from '../clients/kube/client.js';"],
  'cli/good.ts': ["const lab: typeof import('../lab/lab.js') = await import('../lab/lab.js');"],
  'model/pools/providers/index.ts': ["import { hcs } from './hcs/index.js';"],
  'model/pools/providers/hcs/index.ts': ["import { rules } from './rules.js';"],
  'model/pools/providers/hcs/rules.ts': [''],
  'test/support.ts': [''],
  'node_modules/zod/index.js': [''],

  'model/a.ts': ["import type { B } from './b.js';", 'no-cycles'],
  'model/b.ts': ["export type { A } from './a.js';"],
  'lab/a.ts': ["await import('./b.js');", 'no-cycles'],
  'lab/b.ts': ["type A = import('./a.js').A;"],
  'model/lost.ts': ["import './absent.js';", 'no-missing-files'],
  'model/upward.ts': ["import type { Ssh } from '../clients/ssh.js';", 'layer-model'],
  'clients/upward.ts': ["await import('../activities/index.js');", 'layer-clients'],
  'activities/tested.ts': ["import '../test/support.js';", 'layer-activities'],
  'model/io.ts': ["import { readFile } from 'node:fs/promises';", 'model-does-no-io'],
  'workflows/activity.ts': ["import { drain } from '../activities/index.js';", 'small-workflow-bundle'],
  'workflows/schema.ts': ["import { type Host, host } from '../model/schema.js';", 'small-workflow-bundle'],
  'model/contract/zod.ts': ["import { z } from 'zod';", 'small-workflow-bundle'],
  'model/pools/report.ts': ["import type { Entry } from './providers/hcs/rules.js';", 'provider-behind-its-interface'],
  'cli/eager.ts': ["import { startLab } from '../lab/lab.js';", 'lab-loads-on-demand'],
  'lab/borrowing.ts': ["import { host } from '../model/schema.js';", 'lab-is-independent'],
};

describe('the rules on imports', () => {
  let dir: string;
  before(() => (dir = realpathSync(mkdtempSync(join(tmpdir(), 'casement-imports-')))));
  after(() => rmSync(dir, { recursive: true }));

  it('refuse each cycle and each breach of the layers, by types and dynamic imports too, and nothing else', () => {
    const files = Object.entries(FILES);
    writeFiles(dir, Object.fromEntries(files.map(([file, [content]]) => [file, content])));

    const args = ['--config', resolve('.dependency-cruiser.js'), '.'];
    const { status, stdout, stderr } = spawnSync(resolve('node_modules/.bin/depcruise'), args, {
      cwd: dir,
      encoding: 'utf8',
      env: { PATH: process.env.PATH },
    });

    const found = [...stdout.matchAll(/error (\S+): (\S+)/g)].map(([, rule, file]) => `${file} ${rule}`);
    const expected = files.flatMap(([file, [, rule]]) => (rule ? `${file} ${rule}` : []));
    assert.deepEqual(found.sort(), expected.sort(), stdout + stderr);
    assert.notEqual(status, 0);
  });
});
