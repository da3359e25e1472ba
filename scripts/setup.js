// Runs before `npm ci`, so it and setup/ use only Node's own modules.

const [major = 0, minor = 0] = process.versions.node.split('.').map(Number);
// Mocha needs require() of ES modules, which the 20 and 22 lines each got late and 21 never did.
const nodeIsSupported = major > 22 || (major === 22 && minor >= 12) || (major === 20 && minor >= 19);

try {
  if (!nodeIsSupported) {
    throw new Error(`this is Node ${process.versions.node}. Install Node 20.19, or 22.12 or later.`);
  }
  // Loaded late, so that an old Node gets the line above and not a stack trace.
  const { ensureBuild, ensurePackages } = await import('./setup/project.js');
  const { ensureTools } = await import('./setup/tools.js');
  ensurePackages();
  ensureBuild();
  await ensureTools();
} catch (error) {
  console.error(`✗ Set-up failed: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
}
