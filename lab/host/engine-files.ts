import { createHash } from 'node:crypto';
import fs from 'node:fs';
import { dirname, join } from 'node:path';
import { PACKAGE_ROOT } from '../paths.js';
import { CMDLETS } from './commands/index.js';
import { declareInCSharp } from './declarations.js';

const ASSEMBLY = 'engine.dll';

function readSources(): Record<string, string> {
  const folder = join(PACKAGE_ROOT, 'lab', 'host', 'engine');
  const written = fs.readdirSync(folder).map((name) => [name, fs.readFileSync(join(folder, name), 'utf8')] as const);
  return { ...Object.fromEntries(written), 'Declared.cs': declareInCSharp(CMDLETS) };
}

/**
 * Puts the engine's sources in `folder`, with the assembly if it has been compiled before.
 * Gives the function that saves the assembly for next time, which spares some seconds.
 */
export function placeEngine(folder: string, pwsh: string): () => void {
  const sources = readSources();
  const { size, mtimeMs } = fs.statSync(pwsh);
  const hash = createHash('sha256')
    .update(JSON.stringify([sources, size, mtimeMs]))
    .digest('hex');
  const cached = join(PACKAGE_ROOT, 'node_modules', '.cache', 'casement', `engine-${hash.slice(0, 16)}.dll`);

  for (const stale of fs.readdirSync(folder).filter((name) => /\.(cs|dll)$/.test(name))) fs.rmSync(join(folder, stale));
  const files: Record<string, string | Buffer> = { ...sources };
  if (fs.existsSync(cached)) files[ASSEMBLY] = fs.readFileSync(cached);
  for (const [name, content] of Object.entries(files)) {
    fs.writeFileSync(join(folder, name), content);
    fs.chmodSync(join(folder, name), 0o644);
  }

  return () => {
    if (ASSEMBLY in files) return;
    try {
      fs.mkdirSync(dirname(cached), { recursive: true });
      fs.copyFileSync(join(folder, ASSEMBLY), `${cached}.${process.pid}`);
      fs.renameSync(`${cached}.${process.pid}`, cached);
    } catch {
      // A read-only installation compiles every time.
    }
  };
}
