export const ROOT = 'C:\\';
export const SYSTEM32 = 'C:\\Windows\\System32';

/** True for the folder itself too. Both are full Windows paths. */
export function isWithin(path: string, folder: string): boolean {
  return `${path}\\`.toLowerCase().startsWith(folder.toLowerCase().replace(/\\?$/, '\\'));
}
