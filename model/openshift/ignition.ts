// Reads the settings that a Windows kubelet shares with Linux workers from their Ignition configuration.

import { posix } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { parse } from 'yaml';
import { z } from 'zod';
import type { KubeObject } from '../kubernetes/objects.js';
import { jsonText } from '../util/json.js';
import { optional, readObject, unusable } from './objects.js';

const ECR_CONFIG = '/etc/kubernetes/credential-providers/ecr-credential-provider.yaml';
const MAX_FILE_BYTES = 2 ** 20;
const PERCENT_ESCAPE = /%([0-9a-f]{2})/gi;

const ContentsSchema = optional({ source: z.string().optional(), compression: z.string().nullish() });

const MachineConfigSchema = z.object({
  spec: z.object({
    config: z.object({
      storage: optional({ files: z.array(z.object({ path: z.string(), contents: ContentsSchema })).optional() }),
      systemd: z.object({ units: z.array(z.object({ name: z.string(), contents: z.string().optional() })) }),
    }),
  }),
});

/** Decodes an Ignition file's contents. Throws unless the source is a data URL. */
function decode({ source = '', compression }: { source?: string; compression?: string | null }): string {
  const [, type = '', data] = /^data:([^,]*),(.*)$/s.exec(source) ?? [];
  if (data === undefined) throw new Error('it is not a data URL');
  const decodeByte = (_: string, hex: string) => String.fromCharCode(parseInt(hex, 16));
  const unescaped = Buffer.from(data).toString('latin1').replace(PERCENT_ESCAPE, decodeByte);
  const bytes = Buffer.from(unescaped, type.endsWith(';base64') ? 'base64' : 'latin1');
  if (compression && compression !== 'gzip') throw new Error(`its compression is ${compression}`);
  const plain = compression ? gunzipSync(bytes, { maxOutputLength: MAX_FILE_BYTES }) : bytes;
  return plain.toString().replaceAll('\r\n', '\n');
}

const ProvidersSchema = z.looseObject({ providers: z.array(z.looseObject({ name: z.string() })).min(1) });

/** Appends `.exe` to each credential provider's name, because the name must match its executable. */
function forWindows(text: string): string {
  const config = ProvidersSchema.parse(parse(text, { logLevel: 'error' }));
  const providers = config.providers.map((one) => ({ ...one, name: one.name.replace(/(\.exe)?$/, '.exe') }));
  return jsonText({ ...config, providers });
}

function readFlag(unit: string, name: string): string | undefined {
  const uncommented = unit.replace(/^\s*[#;].*$/gm, '');
  return new RegExp(`\\s--${name}=["']?([^\\s"'\\\\]*)`).exec(uncommented)?.[1];
}

export function newestWorkerConfig<T extends KubeObject>(configs: T[]): T | undefined {
  const order = ({ metadata }: T) => `${metadata.creationTimestamp ?? ''} ${metadata.name}`;
  const rendered = configs.filter(({ metadata }) => /^rendered-worker-[0-9a-z]+$/.test(metadata.name));
  return rendered.sort((a, b) => order(a).localeCompare(order(b))).at(-1);
}

export function readIgnition(object: KubeObject | undefined) {
  const what = `MachineConfig ${object?.metadata.name ?? 'rendered-worker-*'}`;
  const { storage, systemd } = readObject(MachineConfigSchema, object, what).spec.config;
  const unit = systemd.units.find(({ name }) => name === 'kubelet.service')?.contents;
  if (!unit) throw unusable(what, 'has no kubelet.service');

  function file(path: string, convert = (text: string) => text): string | undefined {
    const contents = storage?.files?.find((one) => one.path === path)?.contents;
    try {
      return contents && convert(decode(contents));
    } catch {
      // A parser's message may quote the file, which may hold a cloud's password.
      throw unusable(what, `has a ${path} that cannot be read. It must be a data URL, plain or gzip, of a valid file`);
    }
  }

  const path = readFlag(unit, 'cloud-config');
  const text = path ? file(path) : undefined;
  if (path && text === undefined) throw unusable(what, `gives the kubelet ${path}, but has no such file`);
  return {
    /** Empty if there is no cloud provider. */
    cloudProvider: readFlag(unit, 'cloud-provider') ?? '',
    cloudConfig: path && text !== undefined ? { name: posix.basename(path), text } : undefined,
    credentialProviders: file(ECR_CONFIG, forWindows),
  };
}
