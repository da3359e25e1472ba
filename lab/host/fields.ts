import { findIgnoringCase } from './text.js';

/** Loosely typed values that came from PowerShell, by case-insensitive name. */
export class Fields {
  readonly values: Record<string, unknown>;

  constructor(values: unknown) {
    this.values = typeof values === 'object' ? { ...values } : {};
  }

  raw(name: string): unknown {
    return findIgnoringCase(this.values, name) ?? undefined;
  }

  has(name: string): boolean {
    return this.raw(name) !== undefined;
  }

  flag(name: string): boolean {
    return this.raw(name) === true;
  }

  text(name: string): string | undefined {
    return this.has(name) ? asText(this.raw(name)) : undefined;
  }

  number(name: string): number | undefined {
    return this.has(name) ? Number(this.raw(name)) : undefined;
  }

  items(name: string): unknown[] {
    return this.has(name) ? [this.raw(name)].flat() : [];
  }

  list(name: string): string[] {
    return this.items(name).map(asText);
  }

  objects(name: string): Fields[] {
    return this.items(name).map((item) => new Fields(item));
  }
}

export function asText(value: unknown): string {
  if (typeof value === 'boolean') return value ? 'True' : 'False';
  if (Array.isArray(value)) return value.map(asText).join(' ');
  return typeof value === 'string' || typeof value === 'number' ? String(value) : '';
}
