import { createHash } from 'node:crypto';
import { WMCO_PREFIX } from './names.js';

interface Access {
  username: string;
  /** Both as OpenSSH lines. */
  hostKey: string;
  publicKey: string;
  privateKey: string;
}

export async function accessAnnotations({ username, hostKey, publicKey, privateKey }: Access) {
  const [type = '', key = ''] = hostKey.trim().split(' ');
  const line = publicKey.trim().split(' ').slice(0, 2).join(' ');
  return {
    [`${WMCO_PREFIX}/pub-key-hash`]: createHash('sha256').update(line).digest('hex'),
    [`${WMCO_PREFIX}/ssh-host-key`]: key,
    [`${WMCO_PREFIX}/ssh-host-key-type`]: type,
    [`${WMCO_PREFIX}/username`]: await encryptUsername(username, privateKey),
  };
}

/** With the defaults of Go's OpenPGP: AES-128, and armour of 64 columns with a checksum, less its first and last lines. */
async function encryptUsername(username: string, privateKey: string): Promise<string> {
  const { createMessage, encrypt, enums } = await import('openpgp');
  const message = await createMessage({ binary: new TextEncoder().encode(username) });
  const config = { preferredSymmetricAlgorithm: enums.symmetric.aes128, s2kIterationCountByte: 96 };
  const packets = Buffer.from(
    (await encrypt({ message, passwords: [privateKey], format: 'binary', config })) as Uint8Array,
  );
  const lines = packets.toString('base64').match(/.{1,64}/g) ?? [];
  return [...lines, `=${crc24(packets).toString('base64')}`].join('<wmcoMarker>');
}

/** RFC 4880, section 6.1. */
function crc24(bytes: Buffer): Buffer {
  let crc = 0xb704ce;
  for (const byte of bytes) {
    crc ^= byte << 16;
    for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc & 0x800000 ? 0x1864cfb : 0);
  }
  return Buffer.from([crc >> 16, crc >> 8, crc]);
}
