// Reads a Windows executable's integrity and version from its bytes.

const PE_OFFSET_AT = 0x3c;
const PE_HEADER_SIZE = 24;
const SECTION_HEADER_SIZE = 40;

/** Returns why the bytes are not a complete Windows executable, as far as that shows without a checksum. */
export function programFault(content: Buffer): string | undefined {
  if (content.length === 0) return 'is empty';
  if (content.toString('latin1', 0, 2) !== 'MZ') return 'is not a Windows program';
  return content.length < declaredSize(content) ? 'is cut short' : undefined;
}

/** Returns the offset at which the PE headers say that the last section ends, or 0 if there are no headers. */
function declaredSize(content: Buffer): number {
  if (content.length < PE_OFFSET_AT + 4) return 0;
  const header = content.readUInt32LE(PE_OFFSET_AT);
  if (content.toString('latin1', header, header + 4) !== 'PE\0\0') return 0;
  if (content.length < header + PE_HEADER_SIZE) return Infinity;
  const table = header + PE_HEADER_SIZE + content.readUInt16LE(header + 20);
  const sections = Array.from({ length: content.readUInt16LE(header + 6) }, (_, n) => table + n * SECTION_HEADER_SIZE);
  if (content.length < table + sections.length * SECTION_HEADER_SIZE) return Infinity;
  return sections.reduce((end, at) => Math.max(end, content.readUInt32LE(at + 16) + content.readUInt32LE(at + 20)), 0);
}

/**
 * Kubernetes is built with -trimpath, which keeps -ldflags out of Go's build info. But the linker stores each -X value
 * with a NUL after it, unlike the program's own strings, and the build sets the version twice: for client-go and
 * for component-base.
 */
export function kubernetesVersionIn(program: Buffer): string | undefined {
  const stamped = matchesIn(program, /(v1\.\d+\.\d+(?:[-+][0-9A-Za-z.+-]{1,64})?)\0/g);
  return theOnly(stamped.filter((version, index) => stamped.indexOf(version) !== index));
}

/** containerd's Makefile passes the version in -ldflags, which Go's build info repeats. */
export function containerdVersionIn(program: Buffer): string | undefined {
  const flag = /\nbuild\t-ldflags=[^\n]*?containerd(?:\/v\d+)?\/version\.Version=(v?\d+\.\d+\.\d+[0-9A-Za-z.+-]*)/g;
  return theOnly(matchesIn(program, flag));
}

function matchesIn(program: Buffer, pattern: RegExp): string[] {
  return Array.from(program.toString('latin1').matchAll(pattern), ([, value = '']) => value);
}

function theOnly(values: string[]): string | undefined {
  return new Set(values).size === 1 ? values[0] : undefined;
}
