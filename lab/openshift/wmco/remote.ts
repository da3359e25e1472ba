import { text } from 'node:stream/consumers';
import ssh2 from 'ssh2';
import { LabError } from '../../errors.js';
import type { SimulatedHost } from '../../host/index.js';
import { until } from '../../util/waiting.js';

/** Runs PowerShell over SSH, as WMCO does, once the host accepts the key. */
export async function runOver({ address, port, username }: SimulatedHost, privateKey: string, script: string) {
  const connect = () =>
    new Promise<ssh2.Client | undefined>((resolve) => {
      const client = new ssh2.Client();
      client.on('ready', () => resolve(client)).on('error', () => resolve(undefined));
      client.connect({ host: address, port, username, privateKey });
    });
  const client = await until(`${address} accepts the SSH key`, connect);
  try {
    const encoded = Buffer.from(
      `$ErrorActionPreference = 'Stop'; $ProgressPreference = 'SilentlyContinue'\n${script}`,
      'utf16le',
    );
    const command = `powershell.exe -NonInteractive -ExecutionPolicy Bypass -EncodedCommand ${encoded.toString('base64')}`;
    const channel = await new Promise<ssh2.ClientChannel>((resolve, reject) => {
      client.exec(command, (error, opened) => (error ? reject(error) : resolve(opened)));
    });
    const closed = new Promise((resolve) => channel.on('close', resolve));
    const [code, output, errors] = await Promise.all([closed, text(channel), text(channel.stderr)]);
    if (code !== 0) throw new LabError('LabFailed', `A command failed on ${address}: ${output}${errors}`);
  } finally {
    client.end();
  }
}
